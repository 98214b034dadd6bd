// SPDX-License-Identifier: MIT
/* The messages about requests that no mistake's story gives. */
#include <byteswap.h>

#include "ibvtrace/segment.h"
#include "stories.h"

static const struct gid group = { { 0xff, 0x0e, [15] = 1 } };

enum {
	KEY_OF_OTHER_DEVICE,
	RKEY_AS_LKEY,
	SWAPPED_ADDRESS,
	LONG_ATOMIC
};

static void posts_with(int fault)
{
	connect_pair(IBV_QPT_RC);

	struct work work = work_of(
		here, fault == LONG_ATOMIC ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_RDMA_WRITE, 16);

	if (fault == KEY_OF_OTHER_DEVICE) {
		open_device(client, "dev1", 9);

		struct memory other = register_memory(client, ALL_ACCESS);

		work.sges[0] = (struct sge){ other.addr, 16, other.lkey };
	}
	if (fault == RKEY_AS_LKEY)
		work.sges[0].lkey = here->memory.rkey;
	if (fault == SWAPPED_ADDRESS)
		work.remote_addr = bswap_64(work.remote_addr);
	carry_out(work, fault == SWAPPED_ADDRESS ? IBV_WC_REM_ACCESS_ERR : IBV_WC_LOC_PROT_ERR);
}

enum {
	NONE_HERE,
	NONE_THERE,
	FEWER_THERE
};

static void reads_with_depth(int fault)
{
	make_pair(IBV_QPT_RC);
	here->attributes->max_rd_atomic = fault == NONE_HERE ? 0 : 4;
	there->attributes->max_dest_rd_atomic = fault == NONE_THERE ? 0 : 2;
	set_up_pair();
	exchange(here, 64);

	struct work read = posted(here, IBV_WR_RDMA_READ, 64);

	if (fault != NONE_HERE)
		complete(here, &read, IBV_WC_REM_INV_REQ_ERR);
}

static void receives_beside_srq(int variant)
{
	scene.shape.srq = true;
	connect_pair(IBV_QPT_RC);
	here->srq = 0;
	posted(here, RECEIVE_OPCODE, 64);
}

static void is_refused(int variant)
{
	connect_pair(IBV_QPT_RC);

	struct work write = posted(here, IBV_WR_RDMA_WRITE, 64);

	refuse(here, &write, 1, EINVAL);
}

/* rdma_cm's default of min_rnr_timer 0 makes one miss cost 655 ms. */
static void receive_comes_late(int variant)
{
	make_pair(IBV_QPT_RC);
	there->attributes->min_rnr_timer = 0;
	set_up_pair();
	exchange(here, 64);

	struct work send = posted(here, IBV_WR_SEND, 64);

	posted(there, RECEIVE_OPCODE, 64);
	spin(here, 700);
	succeed(here, &send);
}

enum {
	ELSEWHERE,
	HAS_FAILED,
	READY_LATE
};

static void peer_does_not_answer(int fault)
{
	make_pair(IBV_QPT_RC);
	here->attributes->ah_dgid.raw[15] += 50 * (fault == ELSEWHERE);
	set_up(here);
	if (fault == READY_LATE)
		move(there, IBV_QPS_INIT);
	else
		set_up(there);
	/* After a loss a flush is not reported, as the program may have asked for it. */
	if (fault == HAS_FAILED) {
		FACT(server, lost, .reason = LOSS_HISTORY);
		complete(there, &(struct work){ RECEIVE_OPCODE }, IBV_WC_WR_FLUSH_ERR);
	}

	struct work write = posted(here, IBV_WR_RDMA_WRITE, 64);

	spin(here, 400);
	if (fault == READY_LATE)
		move(there, IBV_QPS_RTR);
	complete(here, &write, IBV_WC_RETRY_EXC_ERR);
}

static void sends_to_group(int qp_num)
{
	scene.shape.cm = true;
	make_pair(IBV_QPT_UD);
	here->attributes->ah_dgid = group;
	set_up_pair();
	posted(there, RECEIVE_OPCODE, 128);
	CALLS(server, rdma_get_cm_event, WITH(HAS_DATAGRAM | HAS_GRH), .cm_channel = 1,
	      .cm_id = there->cm_id, .event_type = RDMA_CM_EVENT_MULTICAST_JOIN, .ah_dgid = group,
	      .qkey = 0x1111);

	struct work send = work_of(here, IBV_WR_SEND, 64);

	send.remote_qpn = qp_num;
	carry_out(send, IBV_WC_SUCCESS);
}

/* Where the completion has a stack, that is what leads to the program's own line. */
static void polls_inside_library(int variant)
{
	union record_buffer buffer;
	completion_event *event = (void *)record_init(&buffer, EVENT_completion, PHASE_ONCE);

	connect_to_stranger();
	event->wr_id = posted(here, IBV_WR_RDMA_WRITE, 64).wr_id;
	event->cq = here->cq;
	event->qp = here->qp;
	event->status = IBV_WC_REM_ACCESS_ERR;
	event->head.pid = event->head.tid = client->pid;
	event->head.time = scene.now;
	event->head.caller = 0x4321;
	event->head.caller_up = STACK_MARK;
	scene_feed(client->host, &event->head);
}

static void kernel_drops(int reason)
{
	FACT(server, rxe_drop, .reason = reason, .dest_qp = 77, .qkey = 1, .expected_qkey = 2);
}

/*
 * An extended CQ names no QP, and both of its QPs have a request with that wr_id. Neither may be
 * taken for completed, nor later be called stalled.
 */
static void completion_fits_two_qps(int variant)
{
	connect_pair(IBV_QPT_RC);

	struct end first = *here;
	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	post(&first, &write);
	make_qp(here, false);
	here->attributes->dest_qp_num = 999;
	set_up(here);
	post(here, &write);
	FACT(client, completion, .cq = here->cq, .wr_id = write.wr_id,
	     .status = IBV_WC_REM_ACCESS_ERR);
	spin(here, 5000);
}

const struct wording request_wordings[] = {
	{ posts_with, KEY_OF_OTHER_DEVICE, RULE_LKEY_UNKNOWN, "on dev1, and the QP is on dev0" },
	{ posts_with, RKEY_AS_LKEY, RULE_LKEY_UNKNOWN,
	  "has a region's rkey where its lkey belongs" },
	{ posts_with, SWAPPED_ADDRESS, RULE_RKEY_BOUNDS,
	  "remote_addr of RDMA_WRITE is byte-swapped" },
	{ posts_with, LONG_ATOMIC, RULE_WR_INVALID, "returns 8 bytes, but its SGEs hold 16" },
	{ reads_with_depth, NONE_HERE, RULE_WR_INVALID, "a QP whose max_rd_atomic is 0" },
	{ reads_with_depth, NONE_THERE, RULE_PEER_QP_ACCESS,
	  "max_dest_rd_atomic 1 or more, and it has 0" },
	{ reads_with_depth, FEWER_THERE, RULE_PEER_QP_ACCESS, "but its peer takes 2" },
	{ receives_beside_srq, 0, RULE_WR_INVALID, "takes its receives from srq1" },
	{ is_refused, 0, RULE_CALL_FAILED, "the driver refused the RDMA_WRITE" },
	{ receive_comes_late, 0, RULE_RECV_MISSING, "as the peer posted its receive late" },
	{ peer_does_not_answer, ELSEWHERE, RULE_PEER_QPN_MISMATCH, "is not at that address" },
	{ peer_does_not_answer, HAS_FAILED, RULE_PEER_GONE, "the peer QP had failed" },
	{ peer_does_not_answer, READY_LATE, RULE_PEER_NOT_READY, "reached RTR only 400 ms after" },
	{ sends_to_group, 17, RULE_MCAST_BAD_GROUP, "but multicast needs 0xffffff" },
	{ sends_to_group, 0xffffff, RULE_MCAST_BAD_GROUP,
	  "has joined, but the QP is not attached" },
	{ kernel_drops, DROP_WRONG_QKEY, RULE_UD_QKEY_MISMATCH, "Q_Key 0x1, but qp 77 has 0x2" },
	{ kernel_drops, DROP_RECEIVE_TOO_SMALL, RULE_RECV_TOO_SMALL, "the next receive of qp 77" },
	{ kernel_drops, DROP_NO_RECEIVE_POSTED, RULE_RECV_MISSING, "no receive posted at qp 77" },
	{ polls_inside_library, 0, RULE_WC_ERROR, "polled by 0x432" },
	{ completion_fits_two_qps, 0, RULE_WC_ERROR, "names no QP that is in the trace" },
	{ 0 },
};
