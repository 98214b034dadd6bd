// SPDX-License-Identifier: MIT
/* Correct programs, and traces with holes, that must get no error and no warning. */
#include "stories.h"

#define BINDING (HAS_NUMBER | HAS_BIND | HAS_RKEY)

/* It succeeds at once, but nothing will ever say so. */
static void write_unsignaled(void)
{
	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	write.flags = 0;
	post(here, &write);
}

static void write_and_poll(void)
{
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 64), IBV_WC_SUCCESS);
}

static void inline_and_empty_requests(void)
{
	connect_pair(IBV_QPT_RC);
	here->memory.lkey = 0;

	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	write.flags |= IBV_SEND_INLINE;
	carry_out(write, IBV_WC_SUCCESS);
	there->memory = (struct memory){ 0 };
	write = posted(here, IBV_WR_RDMA_WRITE, 0);
	write.num_sge = 0;
	post(here, &write);
}

static void drains_on_purpose(void)
{
	connect_pair(IBV_QPT_RC);

	struct work receive = posted(here, RECEIVE_OPCODE, 64);
	struct work marker = work_of(here, IBV_WR_SEND, 64);

	/* Another thread sees the first flush before the call returns. */
	ENTERS(client, ibv_modify_qp, WITH(IBV_QP_STATE), .qp = here->qp, .qp_state = IBV_QPS_ERR);
	complete(here, &receive, IBV_WC_WR_FLUSH_ERR);
	RETURNS(client, ibv_modify_qp, 0, WITH(IBV_QP_STATE), .qp = here->qp,
		.qp_state = IBV_QPS_ERR);
	marker.sges[0].lkey = 0;
	carry_out(marker, IBV_WC_WR_FLUSH_ERR);
}

static void disconnects(void)
{
	connect_pair(IBV_QPT_RC);

	struct work ours = posted(here, RECEIVE_OPCODE, 64);
	struct work theirs = posted(there, RECEIVE_OPCODE, 64);

	CALLS(client, rdma_disconnect, .cm_id = here->cm_id);
	complete(here, &ours, IBV_WC_WR_FLUSH_ERR);
	cm_event(there, RDMA_CM_EVENT_DISCONNECTED, 0);
	complete(there, &theirs, IBV_WC_WR_FLUSH_ERR);
}

static void deregisters_before_destroying(void)
{
	connect_pair(IBV_QPT_RC);
	posted(here, RECEIVE_OPCODE, 64);
	write_unsignaled();
	deregister(client, here->memory);
	deregister(server, there->memory);
	CALLS(client, ibv_destroy_qp, .qp = here->qp);
}

/* Soft-RoCE leaves a QP's completions in the CQ when it is reset. */
static void polls_flushes_after_reuse(void)
{
	connect_pair(IBV_QPT_RC);

	struct work receive = posted(here, RECEIVE_OPCODE, 64);

	move(here, IBV_QPS_ERR);
	move(here, IBV_QPS_RESET);
	move(there, IBV_QPS_RESET);
	here->attributes->sq_psn = there->attributes->rq_psn = 77;
	set_up_pair();
	complete(here, &receive, IBV_WC_WR_FLUSH_ERR);
	exchange(here, 64);
}

static void peer_moves_on(void)
{
	connect_pair(IBV_QPT_RC);
	write_unsignaled();
	move(there, IBV_QPS_RESET);
	there->attributes->dest_qp_num += 1000;
	set_up(there);
}

static void leaves_old_peer_behind(void)
{
	connect_pair(IBV_QPT_RC);
	move(here, IBV_QPS_RESET);
	here->attributes->ah_dgid.raw[15] = here->attributes->ah_dlid = 99;
	set_up(here);
	write_unsignaled();
}

static void one_end_resumes(void)
{
	make_pair(IBV_QPT_RC);
	set_up_pair();
	write_unsignaled();
	move(there, IBV_QPS_RESET);
	there->attributes->rq_psn++;
	set_up(there);
	write_and_poll();
}

static void peer_withdraws_access(void)
{
	connect_pair(IBV_QPT_RC);
	write_unsignaled();
	there->attributes->qp_access_flags = 0;
	modify(there, IBV_QPS_RTS, IBV_QP_ACCESS_FLAGS, 0);
}

static void repeats_wr_ids_out_of_order(void)
{
	connect_pair(IBV_QPT_RC);

	struct work first = posted(there, RECEIVE_OPCODE, 64);
	struct work second = first;

	post(there, &second);
	carry_out(work_of(here, IBV_WR_SEND, 64), IBV_WC_SUCCESS);
	carry_out(work_of(here, IBV_WR_SEND, 64), IBV_WC_SUCCESS);
	succeed(there, &second);
	succeed(there, &first);
	spin(there, 1000);
}

static void shares_queues_and_signals_all(void)
{
	connect_pair(IBV_QPT_RC);
	for (int i = 0; i < 2 * DEPTH; i++) {
		make_qp(here, true);
		make_qp(there, true);
		aim(here, there);
		aim(there, here);
		set_up_pair();

		struct work receive = posted(there, RECEIVE_OPCODE, 64);
		struct work send = work_of(here, IBV_WR_SEND, 64);

		send.flags = 0;
		carry_out(send, IBV_WC_SUCCESS);
		succeed(there, &receive);
	}
	spin(here, 5000);
}

/* The completions go with their QPs, and their receives leave the SRQ unseen. */
static void destroys_qps_with_unpolled_receives(void)
{
	connect_pair(IBV_QPT_RC);
	for (int i = 0; i < 2 * DEPTH; i++) {
		posted(there, RECEIVE_OPCODE, 64);
		carry_out(work_of(here, IBV_WR_SEND, 64), IBV_WC_SUCCESS);
		CALLS(server, ibv_destroy_qp, .qp = there->qp);
		make_qp(there, false);
		move(here, IBV_QPS_RESET);
		aim(here, there);
		set_up_pair();
	}
}

static void unusual_regions(void)
{
	const uint32_t known = HAS_ADDR | HAS_ATTRIBUTES | HAS_ACCESS;

	connect_pair(IBV_QPT_RC);
	CALLS(server, ibv_reg_mr_iova, WITH(known | HAS_IOVA), .pd = server->pd, .addr = 0x9000,
	      .iova = 0x100, .length = 64, .access = ALL_ACCESS, .mr = 50, .lkey = 1, .rkey = 1);
	CALLS(server, ibv_reg_mr, WITH(known), .pd = server->pd, .addr = 0x9000, .length = 64,
	      .access = ALL_ACCESS | IBV_ACCESS_ZERO_BASED, .mr = 51, .lkey = 2, .rkey = 2);
	CALLS(client, ibv_reg_mr, WITH(known), .pd = client->pd, .length = SIZE_MAX,
	      .access = IBV_ACCESS_ON_DEMAND, .mr = 52, .lkey = 3, .rkey = 3);
	CALLS(client, ibv_alloc_null_mr, .pd = client->pd, .mr = 53, .lkey = 4);
	here->memory.lkey = 3;
	there->memory = (struct memory){ .addr = 0x100, .rkey = 1 };
	write_unsignaled();
	here->memory.lkey = 4;
	there->memory = (struct memory){ .addr = 0, .rkey = 2 };
	write_unsignaled();
}

static void rebinds_window(void)
{
	connect_pair(IBV_QPT_RC);
	CALLS(server, ibv_alloc_mw, .pd = server->pd, .type = 2, .mw = 1, .rkey = 0x500);
	for (uint32_t rkey = 0x501; rkey < 0x504; rkey++) {
		FACT(server, ibv_post_send, .head.present = BINDING, .qp = there->qp,
		     .number = ++there->posted[true], .opcode = IBV_WR_BIND_MW, .rkey = rkey,
		     .mw = 1, .mr = there->memory.mr, .bind_addr = there->memory.addr,
		     .bind_length = 64, .bind_access = IBV_ACCESS_REMOTE_WRITE);
		there->memory.rkey = rkey;
		write_unsignaled();
	}
}

static void peer_reuses_key(void)
{
	connect_pair(IBV_QPT_RC);
	write_unsignaled();
	deregister(server, there->memory);
	CALLS(server, ibv_reg_mr, WITH(HAS_ADDR | HAS_ATTRIBUTES | HAS_ACCESS), .pd = server->pd,
	      .addr = 0x9000, .length = 64, .mr = 50, .lkey = 1, .rkey = there->memory.rkey);
}

static void peer_registers_thousands_more(void)
{
	connect_pair(IBV_QPT_RC);
	write_unsignaled();
	deregister(server, there->memory);
	for (int i = 0; i < 5000; i++)
		deregister(server, register_memory(server, 0));
}

static void vendor_key(void)
{
	connect_pair(IBV_QPT_RC);
	CALLS(client, mlx5dv_create_mkey, .pd = client->pd, .lkey = 9);
	here->memory.lkey = 9;
	write_unsignaled();
}

static void unseen_key_works(void)
{
	connect_pair(IBV_QPT_RC);
	here->memory.lkey = 9;
	for (int i = 0; i < 5; i++)
		write_unsignaled();
	write_and_poll();
}

static void same_number_on_two_devices(void)
{
	connect_pair(IBV_QPT_RC);

	struct end *other = scene_allocate(sizeof(*other));

	*other = *there;
	open_device(server, "dev1", 7);
	other->qp = next_serial(server, KIND_QP);
	CALLS(server, ibv_create_qp, .pd = server->pd, .qp_type = IBV_QPT_RC, .qp = other->qp,
	      .qp_num = there->number);
	move(other, IBV_QPS_INIT);
	write_unsignaled();
}

static void rdma_cm_defaults(void)
{
	make_pair(IBV_QPT_RC);
	there->attributes->min_rnr_timer = 0;
	set_up_pair();
	exchange(here, 64);
	posted(there, RECEIVE_OPCODE, 64);
	spin(there, 5000);
}

static void kernel_moves_iwarp_qp(void)
{
	scene.shape.iwarp = scene.shape.cm = true;
	open_device(client, "siw0", 8);
	here = make_end(client, IBV_QPT_RC);
	set_up(here);
	write_and_poll();
	carry_out(work_of(here, RECEIVE_OPCODE, 64), IBV_WC_WR_FLUSH_ERR);
}

static void probes_limits(void)
{
	for (int size = 1 << 20; size > 1 << 13; size /= 2)
		FAILS(client, ibv_create_cq, size > 32767 ? EINVAL : 0, WITH(HAS_ATTRIBUTES),
		      .context = client->context, .cqe = size, .cq = 9);
	end_program(client, ENDING_EXIT, 1);
}

static void retries_until_server_is_up(void)
{
	make_pair(IBV_QPT_RC);
	cm_event(here, RDMA_CM_EVENT_REJECTED, 8);
	idle(5000);
	set_up_pair();
}

static void waits_for_slow_reply(void)
{
	connect_pair(IBV_QPT_RC);

	/* Sends complete on a second CQ of the channel, which is polled after the reply. */
	CALLS(client, ibv_create_cq, .context = client->context, .channel = here->channel, .cq = 9);
	CALLS(client, ibv_req_notify_cq, .cq = 9);

	struct work write = posted(here, IBV_WR_RDMA_WRITE, 64);

	ENTERS(client, ibv_get_cq_event, .channel = here->channel);
	idle(3000);
	RETURNS(client, ibv_get_cq_event, 0, .channel = here->channel, .cq = 9);
	succeed(here, &write);
}

/* The event that it takes is from the first arming, and the second still stands. */
static void takes_old_event(void)
{
	connect_pair(IBV_QPT_RC);
	arm(here, true);
	write_and_poll();
	arm(here, true);
	CALLS(client, ibv_get_cq_event, .channel = here->channel, .cq = here->cq);
	ENTERS(client, ibv_get_cq_event, .channel = here->channel);
}

static void child_takes_over(void)
{
	struct program child;

	connect_pair(IBV_QPT_RC);
	start_program(&child, server->host, server->gid.raw[15]);
	CALLS(&child, adopted_qp, .pd = child.pd, .qp_type = IBV_QPT_RC, .qp = 1,
	      .qp_num = there->number);
	posted(here, IBV_WR_SEND, 64);
}

static void loads_providers_slowly(void)
{
	ENTERS(client, ibv_get_device_list, );
	idle(30000);
	RETURNS(client, ibv_get_device_list, 0, .num_devices = 1);
}

static void polls_cq_directly(void)
{
	connect_pair(IBV_QPT_RC);
	CALLS(client, mlx5dv_init_obj, .cq = here->cq);
	for (int i = 0; i < 2 * DEPTH; i++)
		posted(here, IBV_WR_RDMA_WRITE, 64);
	spin(here, 5000);
}

const struct legal legal_stories[] = {
	LEGAL(inline_and_empty_requests),
	LEGAL(drains_on_purpose),
	LEGAL(disconnects, has_cm),
	LEGAL(deregisters_before_destroying),
	LEGAL(polls_flushes_after_reuse, has_no_srq),
	LEGAL(peer_moves_on),
	LEGAL(leaves_old_peer_behind),
	LEGAL(one_end_resumes),
	LEGAL(peer_withdraws_access),
	LEGAL(repeats_wr_ids_out_of_order, has_srq),
	LEGAL(shares_queues_and_signals_all),
	LEGAL(destroys_qps_with_unpolled_receives, has_srq),
	LEGAL(unusual_regions),
	LEGAL(rebinds_window),
	LEGAL(peer_reuses_key),
	LEGAL(peer_registers_thousands_more),
	LEGAL(vendor_key),
	LEGAL(unseen_key_works),
	LEGAL(same_number_on_two_devices),
	LEGAL(rdma_cm_defaults),
	LEGAL(kernel_moves_iwarp_qp, on_roce),
	LEGAL(probes_limits),
	LEGAL(retries_until_server_is_up, has_cm),
	LEGAL(waits_for_slow_reply),
	LEGAL(takes_old_event),
	LEGAL(child_takes_over),
	LEGAL(loads_providers_slowly),
	LEGAL(polls_cq_directly),
	{ 0 },
};
