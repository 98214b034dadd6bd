// SPDX-License-Identifier: MIT
/* Mistakes about what outlives its time: events, completions, ids, and the process itself. */
#include <signal.h>

#include "stories.h"

#define EVENT_ADDRESS 0x55550000

static void acknowledges_twice(bool wrong)
{
	make_pair(IBV_QPT_RC);
	for (int i = 0; i < 2; i++) {
		/* malloc() gives the next event the same address. */
		if (!i || !wrong)
			CALLS(client, rdma_get_cm_event, .cm_channel = 1, .cm_id = here->cm_id,
			      .event_type = RDMA_CM_EVENT_ADDR_RESOLVED,
			      .event_address = EVENT_ADDRESS);
		CALLS(client, rdma_ack_cm_event, .cm_id = here->cm_id,
		      .event_address = EVENT_ADDRESS);
	}
}

static void reconnect(void)
{
	move(here, IBV_QPS_RESET);
	move(there, IBV_QPS_RESET);
	set_up_pair();
}

static void polls_old_flush(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work old = posted(here, IBV_WR_RDMA_WRITE, 64);

	move(here, IBV_QPS_ERR);
	reconnect();
	if (wrong)
		posted(here, IBV_WR_RDMA_WRITE, 64);
	complete(here, &old, IBV_WC_WR_FLUSH_ERR);
}

static void polls_old_success(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work old = posted(here, IBV_WR_RDMA_WRITE, 64);

	reconnect();
	if (wrong)
		posted(here, IBV_WR_RDMA_WRITE, 64);
	complete(here, &old, IBV_WC_SUCCESS);
}

static void forgets_receives_at_reset(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	for (int i = 0; i < 3; i++)
		posted(there, RECEIVE_OPCODE, 64);
	reconnect();
	if (!wrong)
		posted(there, RECEIVE_OPCODE, 64);
	carry_out(work_of(here, IBV_WR_SEND, 64), status_if(wrong, IBV_WC_RNR_RETRY_EXC_ERR));
}

static void reads_inline(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work read = work_of(here, IBV_WR_RDMA_READ, 32);

	read.flags |= wrong ? IBV_SEND_INLINE : 0;
	carry_out(read, status_if(wrong, IBV_WC_LOC_QP_OP_ERR));
}

static const struct net_address client_address = { AF_INET, 40000, { 192, 0, 2, 1 } };

/* Returns the id that came with the request. */
static uint32_t reject_request(void)
{
	uint32_t id = next_serial(server, KIND_CM_ID);

	CALLS(server, rdma_get_cm_event, WITH(HAS_ADDR | HAS_LISTENER), .cm_channel = 1,
	      .cm_id = id, .event_type = RDMA_CM_EVENT_CONNECT_REQUEST, .listen_id = there->cm_id,
	      .dst_addr = client_address);
	CALLS(server, rdma_reject, .cm_id = id);
	return id;
}

/* The server has not ended when the finding must be there. */
static void keeps_rejected_ids(bool wrong)
{
	make_pair(IBV_QPT_RC);
	for (int i = 0; i < 5; i++) {
		uint32_t id = reject_request();

		idle(10);
		if (!wrong)
			CALLS(server, rdma_destroy_id, .cm_id = id);
	}
	idle(4000);
	if (scene.found[RULE_LEAK] != wrong)
		abort();
}

static void gives_up_after_reject(bool wrong)
{
	make_pair(IBV_QPT_RC);
	if (!wrong)
		return;
	CALLS(server, rdma_destroy_id, .cm_id = reject_request());
	CALLS(client, rdma_get_cm_event, WITH(HAS_ADDR), .cm_channel = 1, .cm_id = here->cm_id,
	      .event_type = RDMA_CM_EVENT_REJECTED, .status = 28, .src_addr = client_address);
	end_program(client, ENDING_EXIT, 1);
}

static void sends_long_greeting(bool wrong)
{
	static const uint8_t greeting[72] = "hello";
	const rdma_connect_event connect = { .cm_id = (make_pair(IBV_QPT_RC), here->cm_id) };
	const size_t length = wrong ? sizeof(greeting) : 56;

	play(client, EVENT_rdma_connect, PHASE_ENTER, 0, &connect, greeting, length);
	play(client, EVENT_rdma_connect, PHASE_RETURN, wrong ? EINVAL : 0, &connect, greeting,
	     length);
}

static void crashes_in_call(bool wrong)
{
	make_pair(IBV_QPT_RC);
	ENTERS(client, ibv_modify_qp, .qp = here->qp);
	if (!wrong)
		RETURNS(client, ibv_modify_qp, 0, .qp = here->qp);
	end_program(client, ENDING_SIGNAL, SIGSEGV);
}

static void loses_child(bool wrong)
{
	struct memory memory = register_memory(client, ALL_ACCESS);

	if (!wrong)
		deregister(client, memory);
	FACT(client, child_crashed, .child = 4242, .page_size = 4 * REGION_SIZE);
}

const struct mistake lifetime_mistakes[] = {
	MISTAKE(acknowledges_twice, OBJECT_INVALID, "which was acknowledged", has_cm),
	MISTAKE(polls_old_flush, STALE_COMPLETION, "WR_FLUSH_ERR for wr_id"),
	MISTAKE(polls_old_success, STALE_COMPLETION, "from before its QP was reset"),
	MISTAKE(forgets_receives_at_reset, RECV_MISSING, "discarded 3 posted receives", has_no_srq),
	MISTAKE(reads_inline, WR_INVALID, "RDMA_READ cannot be inline"),
	MISTAKE(keeps_rejected_ids, LEAK, "ids of rejected connections", has_cm),
	MISTAKE(gives_up_after_reject, CM_REJECTED, "with rdma_reject(), in pid", has_cm),
	MISTAKE(sends_long_greeting, OVER_DEVICE_LIMIT, "72 bytes of private data", has_cm),
	MISTAKE(crashes_in_call, DIED_IN_CALL, "SIGSEGV inside ibv_modify_qp"),
	MISTAKE(loses_child, FORK_HAZARD, "shares a page with other data"),
	{ 0 },
};
