// SPDX-License-Identifier: MIT
/* Mistakes that one end shows by itself, and datagrams. */
#include "stories.h"

static void sends_in_rtr(bool wrong)
{
	make_pair(IBV_QPT_RC);
	set_up(there);
	move(here, IBV_QPS_INIT);
	move(here, IBV_QPS_RTR);
	if (!wrong)
		move(here, IBV_QPS_RTS);

	struct work write = posted(here, IBV_WR_RDMA_WRITE, 64);

	if (wrong)
		refuse(here, &write, 1, EINVAL);
}

/* Adapters take such a post without a word. */
static void receives_in_reset(bool wrong)
{
	make_pair(IBV_QPT_RC);
	if (!wrong)
		move(here, IBV_QPS_INIT);
	posted(here, RECEIVE_OPCODE, 64);
}

static void too_much_inline(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64 + wrong);

	write.flags |= IBV_SEND_INLINE;
	post(here, &write);
	if (wrong)
		refuse(here, &write, 1, ENOMEM);
}

static void too_many_sges_in_chain(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	posted(here, RECEIVE_OPCODE, 64);

	struct work receive = work_of(here, RECEIVE_OPCODE, 64);

	receive.sges[1] = receive.sges[2] = receive.sges[0];
	receive.num_sge = 2 + wrong;
	post(here, &receive);
	posted(here, RECEIVE_OPCODE, 64);
	if (wrong)
		refuse(here, &receive, 2, EINVAL);
}

static void reads_on_uc(bool wrong)
{
	connect_pair(IBV_QPT_UC);
	carry_out(work_of(here, wrong ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 64),
		  status_if(wrong, IBV_WC_LOC_QP_OP_ERR));
}

static void misaligned_atomic(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work receive = posted(there, RECEIVE_OPCODE, 64);
	struct work atomic = work_of(here, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);

	atomic.remote_addr += wrong ? 4 : 8;
	post(here, &atomic);
	if (wrong)
		complete(there, &receive, IBV_WC_WR_FLUSH_ERR);
	complete(here, &atomic, status_if(wrong, IBV_WC_REM_INV_REQ_ERR));
}

static void stale_lkey(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	if (wrong)
		deregister(client, here->memory);
	carry_out(write, status_if(wrong, IBV_WC_LOC_PROT_ERR));
}

static void lkey_of_other_domain(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	uint32_t first = client->pd;

	client->pd = next_serial(client, KIND_PD);
	if (wrong)
		CALLS(client, ibv_alloc_pd, .context = client->context, .pd = client->pd);
	else
		CALLS(client, ibv_alloc_parent_domain, .context = client->context,
		      .protection_domain = first, .pd = client->pd);
	here->memory = register_memory(client, 0);
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 64), status_if(wrong, IBV_WC_WR_FLUSH_ERR));
}

/* Soft-RoCE only flushes it, and then the rest of the chain. */
static void second_sge_overruns(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	write.sges[1] = write.sges[0];
	write.sges[1].addr += REGION_SIZE - 64 + wrong;
	write.num_sge = 2;
	write.flags = 0;
	post(here, &write);

	struct work last = posted(here, IBV_WR_RDMA_WRITE, 64);

	if (wrong)
		complete(here, &write, IBV_WC_WR_FLUSH_ERR);
	complete(here, &last, status_if(wrong, IBV_WC_WR_FLUSH_ERR));
}

static void reads_into_read_only(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	here->memory = register_memory(client, 0);
	carry_out(work_of(here, wrong ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 64),
		  status_if(wrong, IBV_WC_LOC_PROT_ERR));
}

static void frees_posted_receive(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work receive = posted(there, RECEIVE_OPCODE, 64);

	deregister(server, there->memory);
	if (!wrong)
		return;
	carry_out(work_of(here, IBV_WR_SEND, 64), IBV_WC_REM_OP_ERR);
	complete(there, &receive, IBV_WC_LOC_PROT_ERR);
}

static void frees_address_handle(bool wrong)
{
	connect_pair(IBV_QPT_UD);

	struct work send = posted(here, IBV_WR_SEND, 64);

	if (!wrong)
		succeed(here, &send);
	CALLS(client, ibv_destroy_ah, .ah = here->ah);
}

static void never_signals(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	for (int i = 0; i < DEPTH + wrong; i++) {
		struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

		write.flags = 0;
		post(here, &write);
	}
}

static void too_many_receives(bool wrong)
{
	struct work last;

	connect_pair(IBV_QPT_RC);
	for (int i = 0; i < DEPTH + wrong; i++)
		last = posted(here, RECEIVE_OPCODE, 64);
	if (wrong)
		refuse(here, &last, 1, ENOMEM);
}

static void no_room_for_grh(bool wrong)
{
	connect_pair(IBV_QPT_UD);
	posted(there, RECEIVE_OPCODE, 140 - wrong);
	carry_out(work_of(here, IBV_WR_SEND, 100), IBV_WC_SUCCESS);
}

static void other_qkey(bool wrong)
{
	connect_pair(IBV_QPT_UD);

	struct work send = work_of(here, IBV_WR_SEND, 100);

	/* The top bit stands for the sender's own, which is the same. */
	send.remote_qkey = wrong ? 0x2222 : 0x80002222;
	carry_out(send, IBV_WC_SUCCESS);
}

static void long_datagram(bool wrong)
{
	connect_pair(IBV_QPT_UD);
	carry_out(work_of(here, IBV_WR_SEND, 1024 + wrong), status_if(wrong, IBV_WC_LOC_LEN_ERR));
}

static void stranger_refuses(bool wrong)
{
	connect_to_stranger();
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 2 * REGION_SIZE / 3),
		  status_if(wrong, IBV_WC_REM_ACCESS_ERR));
}

static void receive_refused(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work receive = posted(there, RECEIVE_OPCODE, 64);

	if (wrong)
		complete(there, &receive, IBV_WC_REM_INV_REQ_ERR);
}

static void flushed_out_of_the_blue(bool wrong)
{
	connect_to_stranger();

	struct work receive = posted(here, RECEIVE_OPCODE, 64);

	if (!wrong)
		move(here, IBV_QPS_ERR);
	complete(here, &receive, IBV_WC_WR_FLUSH_ERR);
}

const struct mistake request_mistakes[] = {
	MISTAKE(sends_in_rtr, POST_WRONG_STATE, "to a QP in RTR, but sends need RTS"),
	MISTAKE(receives_in_reset, POST_WRONG_STATE, "to a QP in RESET", has_no_srq),
	MISTAKE(too_much_inline, WR_INVALID, "65 bytes of inline data"),
	MISTAKE(too_many_sges_in_chain, WR_INVALID, "has 3 SGEs, but the queue takes 2"),
	MISTAKE(reads_on_uc, WR_INVALID, "UC QPs cannot do RDMA_READ"),
	MISTAKE(misaligned_atomic, ATOMIC_MISALIGNED, "is not a multiple of 8"),
	MISTAKE(stale_lkey, LKEY_UNKNOWN, "uses a stale lkey"),
	MISTAKE(lkey_of_other_domain, LKEY_UNKNOWN, "belongs to pd2, but the queue is in pd1"),
	MISTAKE(second_sge_overruns, LKEY_BOUNDS, "SGE 1 of RDMA_WRITE ends 1 byte past"),
	MISTAKE(reads_into_read_only, LKEY_ACCESS, "needs LOCAL_WRITE"),
	MISTAKE(frees_posted_receive, FREED_IN_FLIGHT, "of a receive was deregistered"),
	MISTAKE(frees_address_handle, FREED_IN_FLIGHT, "with 1 send still posted"),
	MISTAKE(never_signals, SQ_OVERFLOW, "none of them is signaled"),
	MISTAKE(too_many_receives, RQ_OVERFLOW, "holds 32 requests, and 32 were outstanding"),
	MISTAKE(no_room_for_grh, UD_GRH_ROOM, "post 140 bytes or more"),
	MISTAKE(other_qkey, UD_QKEY_MISMATCH, "carries Q_Key 0x2222"),
	MISTAKE(long_datagram, UD_OVER_MTU, "1025 bytes"),
	MISTAKE(stranger_refuses, WC_ERROR, "trace the peer too"),
	MISTAKE(receive_refused, WC_ERROR, "this QP refused its peer's message"),
	MISTAKE(flushed_out_of_the_blue, WC_ERROR, "a receive failed with WR_FLUSH_ERR"),
	{ 0 },
};
