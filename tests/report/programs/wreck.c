// SPDX-License-Identifier: MIT
/*
 * wreck STEP...: takes each step in turn on the first device, so that a test can leave a
 * process in whatever state it wants to find in a core file.
 */
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "rig.h"

/* Enough to wrap a ring some twenty times. */
#define MANY 30000
#define STEP static __attribute__((noinline)) void

static struct rig rig;
static struct ibv_qp *main_qp;

/* A QP with a CQ of its own, which traffic on the main one leaves alone. */
static struct ibv_qp *side_qp(struct ibv_comp_channel *channel, uint32_t depth)
{
	struct rig side = rig;

	side.cq = must(ibv_create_cq(rig.context, 64, NULL, channel, 0));
	return rig_loop(&side, depth);
}

static struct ibv_qp *waking_qp(void)
{
	return side_qp(must(ibv_create_comp_channel(rig.context)), 4);
}

static void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}

static void drain(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	/* This has the lab's adapter execute what was posted. */
	sched_yield();
	while (ibv_poll_cq(cq, 1, &wc) > 0)
		continue;
}

STEP few(void)
{
	rig_traffic(&rig, main_qp, 1, 3);
}

STEP wrap(void)
{
	rig_traffic(&rig, main_qp, 1, MANY);
}

/* With a window of receives, so that each wrap parts some posts from their completions. */
STEP messages(void)
{
	struct ibv_qp *qp = side_qp(NULL, 16);

	for (int i = 0; i < 8; i++)
		must_succeed(rig_receive(&rig, qp, 0));
	for (int i = 0; i < MANY / 4; i++) {
		must_succeed(rig_send(&rig, qp, 0));
		drain(qp->send_cq);
		must_succeed(rig_receive(&rig, qp, 0));
	}
}

/* To another QP: three writes of three packets each, of which only the last is signaled. */
STEP burst(void)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, 4);
	struct ibv_qp *qp = must(ibv_create_qp_ex(rig.context, &attr));
	struct ibv_qp *peer = must(ibv_create_qp_ex(rig.context, &attr));
	struct ibv_sge sge = rig_sge(&rig, 3000);
	struct ibv_send_wr *bad;

	rig_connect(&rig, qp, peer->qp_num);
	rig_connect(&rig, peer, qp->qp_num);
	for (uint64_t wr_id = 1; wr_id <= 3; wr_id++) {
		struct ibv_send_wr wr = { wr_id, NULL, &sge, 1, IBV_WR_RDMA_WRITE };

		wr.send_flags = wr_id == 3 ? IBV_SEND_SIGNALED : 0;
		wr.wr.rdma.remote_addr = sge.addr;
		wr.wr.rdma.rkey = rig.mr->rkey;
		must_succeed(ibv_post_send(qp, &wr, &bad));
	}
	drain(rig.cq);
}

STEP chat(void)
{
	for (uint64_t wr_id = 1; wr_id <= 4; wr_id++) {
		must_succeed(rig_receive(&rig, main_qp, wr_id));
		must_succeed(rig_send(&rig, main_qp, wr_id));
		drain(rig.cq);
	}
}

STEP leave_requests(void)
{
	struct ibv_qp *qp = side_qp(NULL, 16);

	for (int i = 0; i < 5; i++)
		must_succeed(rig_receive(&rig, qp, 0x100 + i));
	must_succeed(rig_write(&rig, qp, 0x200));
}

STEP bad_key(void)
{
	struct ibv_qp *qp = side_qp(NULL, 4);
	struct ibv_sge sge = { (uintptr_t)rig.buffer, 8, 0xbad };
	struct ibv_send_wr wr = { 0x300, NULL, &sge, 1, IBV_WR_SEND, IBV_SEND_SIGNALED };
	struct ibv_send_wr *bad;

	must_succeed(ibv_post_send(qp, &wr, &bad));
	drain(qp->send_cq);
}

STEP busy_channel(void)
{
	must(ibv_destroy_comp_channel(waking_qp()->send_cq->channel));
}

STEP overflow(void)
{
	/* libmlx5 rounds this up to 6. */
	struct ibv_qp *qp = side_qp(NULL, 4);

	for (uint64_t wr_id = 0x400; !rig_write(&rig, qp, wr_id); wr_id++)
		continue;
}

STEP overflow_and_recover(void)
{
	for (uint64_t wr_id = 0x400; !rig_write(&rig, main_qp, wr_id); wr_id++)
		continue;
	drain(rig.cq);
}

STEP hoard(void)
{
	for (int i = 0; i < 20000; i++)
		must(ibv_reg_mr(rig.pd, rig.buffer, RIG_BUFFER, RIG_ACCESS));
}

/* More regions than are remembered, each used by requests and then destroyed. */
STEP churn(void)
{
	for (int i = 0; i < 3000; i++) {
		struct rig brief = rig;

		brief.mr = must(ibv_reg_mr(rig.pd, rig.buffer, RIG_BUFFER, RIG_ACCESS));
		rig_traffic(&brief, main_qp, 1, 2);
		must_succeed(ibv_dereg_mr(brief.mr));
	}
}

STEP reset(void)
{
	rig_move(main_qp, IBV_QPS_RESET);
	rig_connect(&rig, main_qp, main_qp->qp_num);
}

static void *await_event(void *argument)
{
	struct ibv_qp *qp = waking_qp();
	struct ibv_cq *cq;
	void *context;

	must_succeed(rig_write(&rig, qp, 0x500));
	drain(qp->send_cq);
	must_succeed(ibv_req_notify_cq(qp->send_cq, 0));
	drain(qp->send_cq);
	must_succeed(rig_receive(&rig, qp, 0x510));
	*(volatile pid_t *)argument = gettid();
	ibv_get_cq_event(qp->send_cq->channel, &cq, &context);
	return NULL;
}

static bool is_asleep(pid_t tid)
{
	char path[64];
	char state = 0;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);

	FILE *file = must(fopen(path, "re"));

	must(fscanf(file, "%*d %*s %c", &state));
	fclose(file);
	return state == 'S';
}

/* A second thread, which stays in a call for ever. */
STEP waiter(void)
{
	static volatile pid_t tid;
	pthread_t thread;

	must_succeed(pthread_create(&thread, NULL, await_event, (void *)&tid));
	while (!tid || !is_asleep(tid))
		usleep(1000);
}

STEP daemonize(void)
{
	closefrom(3);
}

STEP crash(void)
{
	abort();
}

STEP idle(void)
{
	say_ready();
	pause();
}

/* Sleeps on the channel of a CQ that it never armed. */
STEP oversleep(void)
{
	struct ibv_qp *qp = waking_qp();

	must_succeed(rig_write(&rig, qp, 0x600));
	say_ready();
	poll(&(struct pollfd){ qp->send_cq->channel->fd, POLLIN }, 1, -1);
}

STEP spin(void)
{
	say_ready();
	rig_wait(rig.cq);
}

STEP run(void)
{
	say_ready();
	for (;;)
		wrap();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*take)(void);
	} steps[] = {
		{ "few", few },
		{ "recover", overflow_and_recover },
		{ "hoard", hoard },
		{ "burst", burst },
		{ "chat", chat },
		{ "wrap", wrap },
		{ "messages", messages },
		{ "leave", leave_requests },
		{ "bad-key", bad_key },
		{ "busy", busy_channel },
		{ "overflow", overflow },
		{ "churn", churn },
		{ "reset", reset },
		{ "waiter", waiter },
		{ "daemonize", daemonize },
		{ "crash", crash },
		{ "idle", idle },
		{ "oversleep", oversleep },
		{ "run", run },
		{ "spin", spin },
	};

	rig = rig_open(NULL);
	main_qp = rig_loop(&rig, 16);
	for (int i = 1; i < argc; i++) {
		size_t step = 0;

		while (strcmp(steps[step].name, argv[i]) != 0)
			must(++step < sizeof(steps) / sizeof(*steps));
		steps[step].take();
	}
	return 0;
}
