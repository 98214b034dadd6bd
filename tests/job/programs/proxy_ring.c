// SPDX-License-Identifier: MIT
/*
 * proxy_ring DIRECTORY TROUBLE RANK STEPS COMPUTE_MS: one rank of an all-reduce over a ring, with
 * the requests that NCCL's IB transport makes. RANK and WORLD_SIZE come from the environment, and
 * the ranks find each other through files in DIRECTORY.
 *
 * The main thread stands for the GPU, and a proxy thread makes all verbs calls. A receiver posts a
 * receive and writes the buffer's place into the sender's FIFO. The sender answers with an
 * unsignaled write of the data, and an empty one with immediate data. The proxy polls only while it
 * has a request under way, and sleeps between operations.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stddef.h>

#include "rig.h"
#include "trouble.h"

#define SLOTS 8
#define CHUNK 4096

struct shared {
	_Atomic uint64_t fifo[SLOTS]; /* the count of chunks that the next rank has room for */
	char out[SLOTS][CHUNK];
	char in[SLOTS][CHUNK];
};

struct card {
	struct ibv_ah_attr address;
	uint32_t sender;
	uint32_t receiver;
	uint32_t rkey;
	uint64_t memory;
};

static struct rig rig;
static struct shared *memory;
static struct ibv_mr *region;
static struct ibv_qp *sender, *receiver;
static struct card next, previous;
static const char *directory;
static int rank, size;

static sem_t launched;
static atomic_bool quitting;
/* Counts of chunks. */
static _Atomic uint64_t wanted, produced, consumed, sent, received;

static void pause_briefly(void)
{
	usleep(100);
}

static void publish(const char *name, const void *data, size_t length)
{
	char *draft, *path;

	must(asprintf(&draft, "%s/draft.%d", directory, rank) > 0);
	must(asprintf(&path, "%s/%s.%d", directory, name, rank) > 0);

	FILE *file = must(fopen(draft, "w"));

	must(fwrite(data, length, 1, file));
	must_succeed(fclose(file));
	must_succeed(rename(draft, path));
	free(draft);
	free(path);
}

static void await(const char *name, int other, void *data, size_t length)
{
	char *path;
	FILE *file;

	must(asprintf(&path, "%s/%s.%d", directory, name, (other + size) % size) > 0);
	while (!(file = fopen(path, "r")))
		usleep(5000);
	must(fread(data, length, 1, file));
	fclose(file);
	free(path);
}

static void meet(const char *name)
{
	char byte = 0;

	publish(name, &byte, 1);
	for (int other = 0; other < size; other++)
		await(name, other, &byte, 1);
}

static void connect_to(struct ibv_qp *qp, const struct card *card, uint32_t number)
{
	struct rig towards = rig;

	towards.address = card->address;
	rig_connect(&towards, qp, number);
}

static void set_up(void)
{
	rig = rig_open(getenv("DEVICE"));
	memory = must(calloc(1, sizeof(*memory)));
	region = must(ibv_reg_mr(rig.pd, memory, sizeof(*memory), RIG_ACCESS));

	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, 8 * SLOTS);

	sender = must(ibv_create_qp_ex(rig.context, &attr));
	receiver = must(ibv_create_qp_ex(rig.context, &attr));
	publish("card",
		&(struct card){ rig.address, sender->qp_num, receiver->qp_num, region->rkey,
				(uintptr_t)memory },
		sizeof(struct card));
	await("card", rank + 1, &next, sizeof(next));
	await("card", rank - 1, &previous, sizeof(previous));
	connect_to(sender, &next, next.receiver);
	connect_to(receiver, &previous, previous.sender);
	meet("connected");
}

static void offer_room(uint64_t chunk)
{
	uint64_t count = chunk + 1;
	struct ibv_sge sge = { (uintptr_t)&count, sizeof(count) };
	struct ibv_send_wr write = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_INLINE | (chunk % SLOTS ? 0 : IBV_SEND_SIGNALED),
		.wr.rdma = { previous.memory + chunk % SLOTS * sizeof(count), previous.rkey },
	};
	struct ibv_send_wr *bad_write;
	struct ibv_recv_wr *bad_receive;

	must_succeed(ibv_post_recv(receiver, &(struct ibv_recv_wr){ chunk }, &bad_receive));
	must_succeed(ibv_post_send(receiver, &write, &bad_write));
}

static void send_chunk(uint64_t chunk)
{
	struct ibv_sge sge = { (uintptr_t)memory->out[chunk % SLOTS], CHUNK, region->lkey };
	uint64_t place = next.memory + offsetof(struct shared, in) + chunk % SLOTS * CHUNK;
	struct ibv_send_wr last = {
		.wr_id = chunk,
		.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = CHUNK,
		.wr.rdma = { place, next.rkey },
	};
	struct ibv_send_wr data = {
		chunk, &last, &sge, 1, IBV_WR_RDMA_WRITE, .wr.rdma = { place, next.rkey }
	};
	struct ibv_send_wr *bad;

	must_succeed(ibv_post_send(sender, &data, &bad));
}

/* Like NCCL, it leaves the process running after an error. */
static bool take_completion(void)
{
	struct ibv_wc wc;

	if (ibv_poll_cq(rig.cq, 1, &wc) < 1)
		return false;
	if (wc.status)
		load_next_batch();
	if (wc.opcode == IBV_WC_RECV_RDMA_WITH_IMM)
		received++;
	else if (wc.qp_num == sender->qp_num)
		sent++;
	return true;
}

static void *proxy(void *unused)
{
	uint64_t offered = 0;
	uint64_t posted = 0;

	while (!sem_wait(&launched) && !quitting) {
		while (sent < wanted || received < wanted) {
			if (offered < wanted && offered < consumed + SLOTS)
				offer_room(offered++);
			else if (posted < produced && memory->fifo[posted % SLOTS] > posted)
				send_chunk(posted++);
			else if ((offered == received && posted == sent) || !take_completion())
				pause_briefly();
		}
	}
	return NULL;
}

static void await_count(const _Atomic uint64_t *count, uint64_t least)
{
	while (*count < least)
		pause_briefly();
}

/* Each chunk but the first is made of the one that came before it. */
static void all_reduce(bool kernel_hangs)
{
	uint64_t first = wanted;

	wanted += 2 * (size - 1);
	sem_post(&launched);
	if (kernel_hangs)
		load_next_batch();
	for (uint64_t chunk = first; chunk < wanted; chunk++) {
		await_count(&sent, chunk < SLOTS ? 0 : chunk - SLOTS + 1);
		produced++;
		await_count(&received, chunk + 1);
		consumed++;
	}
	await_count(&sent, wanted);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 6 || !getenv("RANK") || !getenv("WORLD_SIZE"))
		errx(2,
		     "usage: RANK=N WORLD_SIZE=N proxy_ring DIRECTORY TROUBLE RANK STEPS COMPUTE_MS");

	struct trouble trouble = trouble_from(argv + 2);

	directory = argv[1];
	rank = atoi(getenv("RANK"));
	size = atoi(getenv("WORLD_SIZE"));
	set_up();
	sem_init(&launched, 0, 0);
	must_succeed(pthread_create(&thread, NULL, proxy, NULL));
	for (int step = 0; has_step(&trouble, step); step++)
		all_reduce(!compute(&trouble, rank, step));
	meet("finished");
	quitting = true;
	sem_post(&launched);
	pthread_join(thread, NULL);
	must_succeed(ibv_destroy_qp(sender));
	must_succeed(ibv_destroy_qp(receiver));
	must_succeed(ibv_dereg_mr(region));
	rig_close(&rig);
	free(memory);
	return 0;
}
