// SPDX-License-Identifier: MIT
/*
 * synthetic_job DIRECTORY RANKS STORY: writes the snapshots of a job that is too large to run here,
 * or that needs hosts and rails. Each host has 8 ranks, which use its two NICs in turn.
 *
 *   ring        a ring in which the middle rank polls but no longer sends
 *   steps       a healthy ring, whose first rank ends each step first and so begins the next
 *   all-to-all  each rank has exchanged a message with every other, and the job is idle
 *   nic         then requests fail at the second host's first NIC
 *   host, rail  or at that host, or on that rail
 *   unanswered  then the middle rank's request to the next one never completes
 *   tcp         the ranks have opened their NICs, and talk over TCP
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "ibvtrace/schema.h"
#include "sources/snapshot/snapshot.h"

#define PER_HOST 8
#define RING_PAGES 512
#define RING_STEPS 500
#define START (1000 * SECOND)
#define TRAFFIC (START + SECOND)
#define STEP MILLISECOND
#define LOOK (TRAFFIC + 5 * SECOND)
#define NUMBERED (HAS_NUMBER | HAS_LENGTH)

static const char *story;
static int ranks, rank;
static uint64_t now, records;
static struct ring *ring;
static struct snapshot snapshot;

static bool story_is(const char *name)
{
	return !strcmp(story, name);
}

static void fill(union record_buffer *buffer, enum event_id id, enum phase phase,
		 const void *fields)
{
	struct record *record = record_init(buffer, id, phase);

	memcpy(record + 1, (const struct record *)fields + 1,
	       event_info(id)->size - sizeof(*record));
	record->present = ((const struct record *)fields)->present;
	record->pid = record->tid = snapshot.pid;
	record->time = now += 100;
	record->caller = event_info(id)->classes & CLASS_FACT ? 0 : 0x1000;
}

/* Each page of a ring starts with the count of the records before it. */
static void put(enum event_id id, enum phase phase, const void *fields)
{
	union record_buffer buffer;

	fill(&buffer, id, phase, fields);
	if (ring->head % RING_PAGE + buffer.record.size > RING_PAGE)
		ring->head += RING_PAGE - ring->head % RING_PAGE;
	if (ring->head >= (uint64_t)RING_PAGES * RING_PAGE)
		errx(1, "too many ranks for this story");
	if (!(ring->head % RING_PAGE)) {
		memcpy(ring->data + ring->head, &records, sizeof(records));
		ring->head += sizeof(records);
	}
	memcpy(ring->data + ring->head, &buffer, buffer.record.size);
	ring->head += buffer.record.size;
	records++;
}

static void sample(enum event_id id, const void *fields)
{
	union record_buffer buffer;

	fill(&buffer, id, PHASE_ONCE, fields);
	snapshot_add(&snapshot, &buffer.record, now);
}

#define EMIT(name, ...) put(EVENT_##name, PHASE_ONCE, &(name##_event){ __VA_ARGS__ })
#define SAMPLE(name, ...) sample(EVENT_##name, &(name##_event){ __VA_ARGS__ })
#define CALLS(name, ...)                                                 \
	(put(EVENT_##name, PHASE_ENTER, &(name##_event){ __VA_ARGS__ }), \
	 put(EVENT_##name, PHASE_RETURN, &(name##_event){ __VA_ARGS__ }))

static uint16_t lid_of(int owner)
{
	return 1 + owner / PER_HOST * 2 + owner % 2;
}

/* As on real hosts, each NIC counts from the same number. */
static uint32_t number_of(int owner, uint32_t qp)
{
	return 100 + owner % PER_HOST * ranks + qp;
}

static void open_device(void)
{
	device_event device = { .context = 1, .name = "mlx5_0" };

	device.name[5] += rank % 2;
	EMIT(process, .head.present = HAS_RANK, .comm = "synthetic", .rank = rank, .ranks = ranks);
	CALLS(ibv_open_device, .context = 1);
	put(EVENT_device, PHASE_ONCE, &device);
	EMIT(port, .context = 1, .port_num = 1, .state = IBV_PORT_ACTIVE,
	     .link_layer = IBV_LINK_LAYER_INFINIBAND, .active_mtu = IBV_MTU_4096, .pkey_tbl_len = 1,
	     .lid = lid_of(rank), .gids_complete = true);
	CALLS(ibv_alloc_pd, .context = 1, .pd = 1);
	CALLS(ibv_create_cq, .head.record.present = HAS_ATTRIBUTES, .context = 1, .cq = 1,
	      .granted_cqe = 65535);
}

static void move(uint32_t qp, int peer, uint32_t peer_qp, enum ibv_qp_state state, uint32_t mask)
{
	CALLS(ibv_modify_qp, .head.record.present = mask | IBV_QP_STATE, .qp = qp,
	      .attr_mask = mask | IBV_QP_STATE, .qp_state = state, .port_num = 1,
	      .path_mtu = IBV_MTU_4096, .dest_qp_num = number_of(peer, peer_qp),
	      .ah_dlid = lid_of(peer), .ah_port_num = 1, .timeout = 20, .retry_cnt = 7,
	      .rnr_retry = 7);
}

static void create_qp(uint32_t qp)
{
	CALLS(ibv_create_qp, .head.record.present = HAS_ATTRIBUTES, .pd = 1, .qp_type = IBV_QPT_RC,
	      .send_cq = 1, .recv_cq = 1, .qp = qp, .qp_num = number_of(rank, qp),
	      .granted_send_wr = 64, .granted_recv_wr = 4096);
	move(qp, 0, 0, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

static void connect_qp(uint32_t qp, int peer, uint32_t peer_qp)
{
	move(qp, peer, peer_qp, IBV_QPS_RTR,
	     IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	move(qp, peer, peer_qp, IBV_QPS_RTS,
	     IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
		     IBV_QP_MAX_QP_RD_ATOMIC);
}

static void post_receive(uint32_t qp, uint32_t number)
{
	EMIT(ibv_post_recv, .head.present = NUMBERED, .qp = qp, .number = number, .wr_id = number,
	     .length = 4096);
}

static void post_send(uint32_t qp, uint32_t number)
{
	EMIT(ibv_post_send, .head.present = NUMBERED, .qp = qp, .number = number, .wr_id = number,
	     .opcode = IBV_WR_SEND, .length = 4096, .send_flags = IBV_SEND_SIGNALED);
}

static void complete(uint32_t qp, enum queue_side side, uint32_t number, enum ibv_wc_status status)
{
	EMIT(completion, .head.present = HAS_NUMBER | HAS_QP_NUM | HAS_BYTE_LEN, .cq = 1, .qp = qp,
	     .wr_id = number, .status = status, .byte_len = 4096, .qp_num = number_of(rank, qp),
	     .queue = side, .number = number);
}

/* A rank can be one message further than the one before it, and the middle one stops first. */
static uint32_t sends_of(int sender)
{
	return RING_STEPS + (sender + ranks - ranks / 2) % ranks / (ranks / 8 + 1) +
	       (sender != ranks / 2);
}

/* Returns the rank that sends to this one. */
static int join_ring(void)
{
	int previous = (rank + ranks - 1) % ranks;

	create_qp(1);
	create_qp(2);
	now = START + SECOND / 2;
	connect_qp(1, (rank + 1) % ranks, 2);
	connect_qp(2, previous, 1);
	post_receive(2, 1);
	return previous;
}

static void take_message(uint32_t step)
{
	post_receive(2, step + 1);
	complete(2, QUEUE_RECV, step, IBV_WC_SUCCESS);
}

/* As in NCCL, a receiver writes to its sender's FIFO before the job's first message. */
static void run_steps(void)
{
	const uint64_t hop = 20 * MILLISECOND;

	join_ring();
	now = TRAFFIC;
	if (rank == 1) {
		EMIT(ibv_post_send, .head.present = NUMBERED, .qp = 2, .number = 1, .wr_id = 1,
		     .opcode = IBV_WR_RDMA_WRITE, .length = 8, .send_flags = IBV_SEND_SIGNALED);
		complete(2, QUEUE_SEND, 1, IBV_WC_SUCCESS);
	}
	for (uint32_t step = 1; step <= 12; step++) {
		now = TRAFFIC + step * (ranks + 10) * hop + rank * hop;
		if (rank)
			take_message(step);
		post_send(1, step);
		complete(1, QUEUE_SEND, step, IBV_WC_SUCCESS);
		now += ranks * hop;
		if (!rank)
			take_message(step);
	}
}

static void run_ring(void)
{
	int previous = join_ring();

	for (uint32_t step = 1; step <= sends_of(rank) || step <= sends_of(previous); step++) {
		now = TRAFFIC + step * STEP;
		if (step <= sends_of(rank)) {
			post_send(1, step);
			complete(1, QUEUE_SEND, step, IBV_WC_SUCCESS);
		}
		now += STEP / 10;
		if (step < sends_of(rank) || (rank == ranks / 2 && step <= sends_of(previous)))
			take_message(step);
	}
}

static bool is_broken(int owner)
{
	return (story_is("nic") && lid_of(owner) == lid_of(PER_HOST)) ||
	       (story_is("host") && owner / PER_HOST == 1);
}

static bool fails_towards(int peer)
{
	if (story_is("rail"))
		return rank % 2 && peer % 2 && peer == (rank + PER_HOST) % ranks;
	return is_broken(peer) && !is_broken(rank) &&
	       peer == PER_HOST + (story_is("host") ? rank % PER_HOST : 0);
}

#define for_each_peer(peer)                      \
	for (int peer = 0; peer < ranks; peer++) \
		if (peer != rank)

static void run_all_to_all(void)
{
	for_each_peer(peer)
	{
		create_qp(peer + 1);
		post_receive(peer + 1, 1);
		post_receive(peer + 1, 2);
	}
	now = START + SECOND / 2;
	for_each_peer(peer) connect_qp(peer + 1, peer, rank + 1);
	now = TRAFFIC;
	for_each_peer(peer) post_send(peer + 1, 1);
	now += STEP;
	for_each_peer(peer)
	{
		complete(peer + 1, QUEUE_SEND, 1, IBV_WC_SUCCESS);
		complete(peer + 1, QUEUE_RECV, 1, IBV_WC_SUCCESS);
	}
	if (story_is("unanswered") && rank == ranks / 2)
		post_send(rank + 2, 2);
	for_each_peer(peer)
	{
		if (!fails_towards(peer))
			continue;
		post_send(peer + 1, 2);
		now += SECOND;
		complete(peer + 1, QUEUE_SEND, 2, IBV_WC_RETRY_EXC_ERR);
	}
}

static void look(void)
{
	for (uint64_t i = 1; i <= 2; i++) {
		now = LOOK + i * 200 * MILLISECOND;
		SAMPLE(process_state, .cpu_ns = now - START, .empty_polls = i * 1000000);
		if (!story_is("tcp"))
			SAMPLE(empty_polls, .cq = 1, .total = i * 1000000);
	}
	if (story_is("tcp"))
		SAMPLE(tcp_traffic, .connections = 2, .sent = 64 << 20, .received = 64 << 20);
	if (is_broken(rank) && !(rank % 2))
		SAMPLE(port_counter, .device = "mlx5_0", .port_num = 1, .name = "link_downed",
		       .kind = "error", .change = 1, .interval_ns = SECOND);
	snapshot.taken_at = now;
}

static void write_rank(const char *directory)
{
	size_t ring_size = sizeof(*ring) + (size_t)RING_PAGES * RING_PAGE;
	struct segment_header *header = aligned_alloc(SEGMENT_ALIGN, sizeof(*header) + ring_size);

	memset(header, 0, sizeof(*header) + ring_size);
	snapshot = (struct snapshot){ 5000000 + rank, ENDING_RUNNING };
	*header = (struct segment_header){ .version = SEGMENT_VERSION,
					   .lists[BLOCK_RING] = sizeof(*header),
					   .pid = snapshot.pid,
					   .clock = { START, START, 1 } };
	memcpy(header->magic, SEGMENT_MAGIC, sizeof(header->magic));
	snprintf(header->host, sizeof(header->host), "node%d", rank / PER_HOST);
	ring = (struct ring *)(header + 1);
	now = START;
	records = 0;
	open_device();
	if (story_is("ring"))
		run_ring();
	else if (story_is("steps"))
		run_steps();
	else if (!story_is("tcp"))
		run_all_to_all();
	look();

	for (ring->pages = 1; (uint64_t)ring->pages * RING_PAGE < ring->head;)
		ring->pages *= 2;
	ring->block =
		(struct block){ .size = sizeof(*ring) + ring->pages * RING_PAGE, .generation = 1 };
	header->used = sizeof(*header) + ring->block.size;
	snapshot.segment = (struct segment_view){ header, header->used };
	if (!snapshot_save(&snapshot, directory))
		exit(1);
	buf_free(&snapshot.samples);
	free(header);
}

int main(int argc, char **argv)
{
	if (argc != 4 || (ranks = atoi(argv[2])) < 2)
		errx(2, "usage: synthetic_job DIRECTORY RANKS STORY");
	story = argv[3];
	for (rank = 0; rank < ranks; rank++)
		write_rank(argv[1]);
	return 0;
}
