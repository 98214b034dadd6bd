// SPDX-License-Identifier: MIT
/* Control calls that fail. In the near miss the call succeeds, or fails for another reason. */
#include "stories.h"

#define REGISTRATION WITH(HAS_ADDR | HAS_ATTRIBUTES | HAS_ACCESS), .pd = client->pd, .addr = 0x10000

static void give_up_if(bool wrong)
{
	end_program(client, ENDING_EXIT, wrong);
}

static void no_provider(bool wrong)
{
	ENTERS(client, ibv_get_device_list, );
	if (wrong)
		FACT(client, subsystem, .core_loaded = 1, .uverbs_loaded = 1, .kernel_devices = 2);
	RETURNS(client, ibv_get_device_list, 0, .num_devices = wrong ? 0 : 2);
	give_up_if(wrong);
}

static void link_goes_down(bool wrong)
{
	CALLS(client, ibv_get_async_event, WITH(HAS_PORT), .context = client->context,
	      .event_type = wrong ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE, .port_num = 1);
}

static void skips_rtr(bool wrong)
{
	make_pair(IBV_QPT_RC);
	move(here, IBV_QPS_INIT);
	if (!wrong)
		move(here, IBV_QPS_RTR);
	modify(here, IBV_QPS_RTS, RTS_MASK, wrong ? EINVAL : 0);
}

static void revives_failed_qp(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	if (wrong)
		move(here, IBV_QPS_ERR);
	modify(here, IBV_QPS_RTS, IBV_QP_STATE, wrong ? EINVAL : 0);
}

static void mask_lacks_timer(bool wrong)
{
	make_pair(wrong ? IBV_QPT_RC : IBV_QPT_UC);
	move(here, IBV_QPS_INIT);
	modify(here, IBV_QPS_RTR, RTR_MASK & ~(IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_DEST_RD_ATOMIC),
	       wrong ? EINVAL : 0);
}

static void mask_has_access_flags(bool wrong)
{
	make_pair(wrong ? IBV_QPT_UD : IBV_QPT_RC);
	modify(here, IBV_QPS_INIT, INIT_MASK | (wrong ? IBV_QP_QKEY : 0), wrong ? EINVAL : 0);
}

static void cq_too_large(bool wrong)
{
	FAILS(client, ibv_create_cq, EINVAL, WITH(HAS_ATTRIBUTES), .context = client->context,
	      .cqe = 32767 + wrong);
	give_up_if(wrong);
}

static void try_rtr(int error)
{
	move(here, IBV_QPS_INIT);
	modify(here, IBV_QPS_RTR, RTR_MASK, error);
}

static void too_many_reads(bool wrong)
{
	make_pair(IBV_QPT_RC);
	here->attributes->max_dest_rd_atomic = 16 + wrong;
	/* This one is not in the mask, so it can hold anything. */
	here->attributes->max_rd_atomic = 200;
	try_rtr(EINVAL);
	give_up_if(wrong);
}

static void mtu_above_port(bool wrong)
{
	make_pair(IBV_QPT_RC);
	here->attributes->path_mtu = wrong ? IBV_MTU_2048 : IBV_MTU_1024;
	try_rtr(0);
}

static void lid_on_roce(bool wrong)
{
	make_pair(IBV_QPT_RC);
	here->attributes->ah_is_global = !wrong;
	try_rtr(EINVAL);
}

static void empty_gid(bool wrong)
{
	make_pair(IBV_QPT_RC);
	here->attributes->ah_is_global = true;
	here->attributes->ah_sgid_index = 1 + wrong;
	try_rtr(ENODATA);
}

static void no_route(bool wrong)
{
	make_pair(IBV_QPT_RC);
	try_rtr(wrong ? ENETUNREACH : ENOMEM);
}

static void remote_write_alone(bool wrong)
{
	FAILS(client, ibv_reg_mr, EINVAL, REGISTRATION, .length = 4096,
	      .access = wrong ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ);
}

static void fail_to_register(const memory_event *memory, uint32_t access, int error)
{
	ENTERS(client, ibv_reg_mr, REGISTRATION, .length = 8192, .access = access);
	play(client, EVENT_memory, PHASE_ONCE, 0, memory, NULL, 0);
	RETURNS(client, ibv_reg_mr, error, REGISTRATION, .length = 8192, .access = access);
}

static void read_only_mapping(bool wrong)
{
	fail_to_register(&(memory_event){ .head.present = HAS_READ_ONLY, .read_only_at = 0x10000 },
			 wrong ? IBV_ACCESS_LOCAL_WRITE : 0, EFAULT);
	give_up_if(wrong);
}

static void hole_in_range(bool wrong)
{
	fail_to_register(&(memory_event){ .head.present = HAS_UNMAPPED, .unmapped_at = 0x11000 },
			 wrong ? 0 : IBV_ACCESS_ON_DEMAND, EFAULT);
	give_up_if(wrong);
}

static void past_memlock(bool wrong)
{
	fail_to_register(&(memory_event){ .memlock_limit = 65536,
					  .page_size = 4096,
					  .pinned = 65536 - (wrong ? 4096 : 8192) },
			 0, ENOMEM);
	give_up_if(wrong);
}

static void cq_before_qp(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	if (!wrong)
		CALLS(client, ibv_destroy_qp, .qp = here->qp);
	FAILS(client, ibv_destroy_cq, wrong ? EBUSY : 0, .cq = here->cq);
}

static void deregisters_twice(bool wrong)
{
	struct memory first = register_memory(client, 0);
	struct memory second = register_memory(client, 0);

	deregister(client, first);
	ENTERS(in_thread(client, 1), ibv_dereg_mr, .mr = wrong ? first.mr : second.mr);
}

static void destroys_null(bool wrong)
{
	make_pair(IBV_QPT_RC);
	ENTERS(client, ibv_destroy_qp, .qp = wrong ? 0 : here->qp);
}

static void keeps_region(bool wrong)
{
	struct memory memory = register_memory(client, 0);

	if (!wrong)
		deregister(client, memory);
	CALLS(client, ibv_dealloc_pd, .pd = client->pd);
	CALLS(client, ibv_close_device, .context = client->context);
	end_program(client, ENDING_EXIT, 0);
}

static void attaches_to_unicast(bool wrong)
{
	connect_pair(IBV_QPT_UD);
	FAILS(client, ibv_attach_mcast, wrong ? EINVAL : 0, .qp = here->qp,
	      .gid = { { wrong ? 0xfe : 0xff, 0x0e, [15] = 1 } });
}

static void nobody_listens(bool wrong)
{
	make_pair(IBV_QPT_RC);
	CALLS(client, rdma_connect, .cm_id = here->cm_id);
	cm_event(here, wrong ? RDMA_CM_EVENT_REJECTED : RDMA_CM_EVENT_ESTABLISHED, wrong ? 8 : 0);
	end_program(client, ENDING_EXIT, 0);
}

static void address_does_not_resolve(bool wrong)
{
	make_pair(IBV_QPT_RC);
	cm_event(here, wrong ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ADDR_RESOLVED,
		 wrong ? -ETIMEDOUT : 0);
	give_up_if(true);
}

static void fails_for_no_known_reason(bool wrong)
{
	FAILS(client, ibv_get_cq_event, wrong ? EBADF : EAGAIN, .channel = 1);
	give_up_if(true);
}

static void notifies_in_vain(bool wrong)
{
	make_pair(IBV_QPT_RC);
	FAILS(client, rdma_notify, wrong ? EINVAL : EISCONN, .cm_id = here->cm_id,
	      .event_type = IBV_EVENT_COMM_EST);
	give_up_if(true);
}

static void takes_queue_memory(bool wrong)
{
	make_pair(IBV_QPT_RC);
	CALLS(client, mlx5dv_init_obj, .qp = wrong ? here->qp : 0);
}

const struct mistake call_mistakes[] = {
	MISTAKE(no_provider, PROVIDER_MISMATCH, "found no provider library"),
	MISTAKE(link_goes_down, DEVICE_DOWN, "dev0 port 1 went down"),
	MISTAKE(skips_rtr, QP_BAD_TRANSITION, "from INIT to RTS"),
	MISTAKE(revives_failed_qp, QP_BAD_TRANSITION, "from ERR to RTS"),
	MISTAKE(mask_lacks_timer, QP_ATTR_MISSING, "needs IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_DEST"),
	MISTAKE(mask_has_access_flags, QP_ATTR_FORBIDDEN, "does not take IBV_QP_ACCESS_FLAGS"),
	MISTAKE(cq_too_large, OVER_DEVICE_LIMIT, "cqe 32768 is above dev0's limit of 32767"),
	MISTAKE(too_many_reads, OVER_DEVICE_LIMIT, "]: max_dest_rd_atomic 17 is above"),
	MISTAKE(mtu_above_port, OVER_DEVICE_LIMIT, "path_mtu 2048 is above the active MTU"),
	MISTAKE(lid_on_roce, ADDR_NO_GRH, "192.0.2.1", on_roce),
	MISTAKE(empty_gid, ADDR_BAD_GID, "sgid_index 2 of dev0 port 1 is an empty entry"),
	MISTAKE(no_route, ADDR_UNREACHABLE, "there is no way to", on_roce),
	MISTAKE(address_does_not_resolve, ADDR_UNREACHABLE, "nothing answers", has_cm),
	MISTAKE(remote_write_alone, MR_BAD_ACCESS, "needs LOCAL_WRITE too"),
	MISTAKE(read_only_mapping, MR_BAD_ACCESS, "at 0x10000 is read-only"),
	MISTAKE(hole_in_range, MR_NOT_MAPPED, "from byte 4096 on"),
	MISTAKE(past_memlock, MEMLOCK_LIMIT, "limit on locked memory"),
	MISTAKE(cq_before_qp, OBJECT_BUSY, "cq1 cannot be destroyed while qp1 uses it"),
	MISTAKE(deregisters_twice, OBJECT_INVALID, "mr1, which was destroyed"),
	MISTAKE(destroys_null, OBJECT_INVALID, "NULL for its qp"),
	MISTAKE(keeps_region, LEAK, "1 object was still alive"),
	MISTAKE(attaches_to_unicast, MCAST_BAD_GROUP, "is not a multicast GID"),
	MISTAKE(nobody_listens, CM_REJECTED, "error[cm-rejected]: nobody listens", has_cm),
	MISTAKE(fails_for_no_known_reason, CALL_FAILED, "ibv_get_cq_event failed with EBADF"),
	MISTAKE(notifies_in_vain, CALL_FAILED, "rdma_notify failed with EINVAL", has_cm),
	MISTAKE(takes_queue_memory, DATA_PATH_BYPASSED, "UCX_TLS"),
	{ 0 },
};
