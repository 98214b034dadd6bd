// SPDX-License-Identifier: MIT
/* The messages about calls and events that no mistake's story gives. */
#include "stories.h"

static const struct gid group = { { 0xff, 0x0e, [15] = 1 } };

static void finds_no_device(int variant)
{
	const subsystem_event hosts[] = {
		{ .core_loaded = 0 },
		{ .core_loaded = 1 },
		{ .core_loaded = 1, .kernel_devices = 1 },
		{ .core_loaded = 1, .uverbs_loaded = 1, .kernel_devices = 1, .node_error = ENOENT },
		{ .core_loaded = 1, .uverbs_loaded = 1, .kernel_devices = 1, .node_error = EACCES },
	};

	ENTERS(client, ibv_get_device_list, );
	play(client, EVENT_subsystem, PHASE_ONCE, 0, &hosts[variant], "uverbs0", 7);
	RETURNS(client, ibv_get_device_list, 0, );
}

static void lacks_rdma_cm(int variant)
{
	ENTERS(client, rdma_create_event_channel, );
	play(client, EVENT_subsystem, PHASE_ONCE, 0,
	     &(subsystem_event){ .core_loaded = 1, .kernel_devices = 1, .node_error = ENOENT },
	     "rdma_cm", 7);
	RETURNS(client, rdma_create_event_channel, ENODEV, );
}

static void gets_event(int type)
{
	connect_pair(IBV_QPT_RC);
	CALLS(client, ibv_get_async_event, WITH(type == IBV_EVENT_QP_FATAL ? HAS_QP : 0),
	      .context = client->context, .event_type = type, .qp = here->qp);
}

static void create_cm_pair(void)
{
	scene.shape.cm = true;
	make_pair(IBV_QPT_RC);
}

static void is_rejected(int status)
{
	create_cm_pair();
	cm_event(here, RDMA_CM_EVENT_REJECTED, status);
}

static void gets_cm_event(int type)
{
	create_cm_pair();
	cm_event(here, type, -ENODEV);
}

static void cannot_resolve(int variant)
{
	create_cm_pair();
	FAILS(client, rdma_resolve_addr, ENODEV, .cm_id = here->cm_id,
	      .dst_addr = { AF_INET, 7, { 10 } });
}

static void joins_unicast(int variant)
{
	create_cm_pair();
	FAILS(client, rdma_join_multicast, EINVAL, .cm_id = here->cm_id,
	      .addr = { AF_INET, 0, { 10 } });
}

enum {
	ZERO_GID,
	OTHER_PORT,
	NO_STATE_BIT
};

static void cannot_reach_rtr(int fault)
{
	make_pair(IBV_QPT_RC);
	if (fault == OTHER_PORT)
		here->attributes->port_num = 2;
	move(here, IBV_QPS_INIT);
	if (fault == ZERO_GID)
		here->attributes->ah_dgid = (struct gid){ 0 };
	if (fault == NO_STATE_BIT)
		move(here, IBV_QPS_RTR);
	modify(here, IBV_QPS_RTR, fault == NO_STATE_BIT ? IBV_QP_MIN_RNR_TIMER : RTR_MASK, EINVAL);
}

static void queries_port(int number)
{
	FAILS(client, ibv_query_port, EINVAL, .context = client->context, .port_num = number);
}

static void asks_for_much(int vendor_id)
{
	scene.shape.vendor_id = vendor_id;
	open_device(client, "dev1", 9);
	FAILS(client, ibv_create_qp, EINVAL, WITH(HAS_ATTRIBUTES), .pd = client->pd,
	      .qp_type = IBV_QPT_RC, .max_send_wr = 4096, .max_send_sge = 1,
	      .max_inline_data = 300);
}

static void cannot_register(int out_of_mappings)
{
	ENTERS(client, ibv_reg_mr, .pd = client->pd, .length = 4096);
	FACT(client, memory, .head.present = out_of_mappings ? 0 : HAS_DEVICE_MEMORY,
	     .memlock_limit = UINT64_MAX, .map_count = 65530, .max_map_count = 65530);
	RETURNS(client, ibv_reg_mr, out_of_mappings ? ENOMEM : EFAULT, .pd = client->pd,
		.length = 4096);
}

static void cannot_register_dmabuf(int error)
{
	FAILS(client, ibv_reg_dmabuf_mr, error, WITH(HAS_DESCRIPTOR), .pd = client->pd, .fd = 7,
	      .offset = 64, .iova = 4096, .length = 4096);
}

static void attaches(int type)
{
	connect_pair(type);
	FAILS(client, ibv_attach_mcast, type == IBV_QPT_UD ? 0 : EINVAL, .qp = here->qp,
	      .gid = group);
	FAILS(client, ibv_destroy_qp, type == IBV_QPT_UD ? EBUSY : 0, .qp = here->qp);
}

static void detaches_in_vain(int variant)
{
	connect_pair(IBV_QPT_UD);
	FAILS(client, ibv_detach_mcast, EINVAL, .qp = here->qp, .gid = group);
}

static void acknowledges_too_much(int variant)
{
	make_pair(IBV_QPT_RC);
	ENTERS(client, ibv_destroy_cq, .cq = here->cq, .unacked_cq_events = -2);
	idle(1000);
}

static void cannot_poll(int variant)
{
	make_pair(IBV_QPT_RC);
	FACT(client, poll_failed, .cq = here->cq, .result = -1);
}

static void drives_queue(int visibility)
{
	make_pair(IBV_QPT_RC);
	FACT(client, direct_queue, .qp = here->qp, .visibility = visibility);
}

static void creates_undecoded_queue(int opcode)
{
	CALLS(client, mlx5dv_devx_obj_create, .context = client->context, .opcode = opcode);
}

static void takes_efa_queue(int variant)
{
	make_pair(IBV_QPT_UD);
	CALLS(client, efadv_query_qp_wqs, .qp = here->qp);
}

static void loses_records(int variant)
{
	FACT(client, lost, .reason = LOSS_LTTNG);
}

const struct wording call_wordings[] = {
	{ finds_no_device, 0, RULE_NO_DEVICE, "no RDMA support loaded" },
	{ finds_no_device, 1, RULE_NO_DEVICE, "none in this network namespace" },
	{ finds_no_device, 2, RULE_NO_DEVICE, "ib_uverbs is not loaded" },
	{ finds_no_device, 3, RULE_NO_DEVICE, "1 RDMA device, but uverbs0 is missing" },
	{ finds_no_device, 4, RULE_NO_DEVICE, "uverbs0 cannot be opened: EACCES" },
	{ lacks_rdma_cm, 0, RULE_NO_DEVICE, "modprobe rdma_ucm" },
	{ gets_event, IBV_EVENT_DEVICE_FATAL, RULE_DEVICE_DOWN, "dev0 has failed or was removed" },
	{ gets_event, IBV_EVENT_SRQ_ERR, RULE_DEVICE_DOWN, "fatal error on a receive queue" },
	{ gets_event, IBV_EVENT_QP_FATAL, RULE_WC_ERROR, "failed with the event QP_FATAL" },
	{ is_rejected, 28, RULE_CM_REJECTED, "rejected the connection" },
	{ is_rejected, -ECONNREFUSED, RULE_CM_REJECTED, "refused the connection: ECONNREFUSED" },
	{ gets_cm_event, RDMA_CM_EVENT_UNREACHABLE, RULE_ADDR_UNREACHABLE, "did not answer" },
	{ gets_cm_event, RDMA_CM_EVENT_ADDR_ERROR, RULE_ADDR_UNREACHABLE,
	  "no RDMA device leads to" },
	{ gets_cm_event, RDMA_CM_EVENT_DEVICE_REMOVAL, RULE_DEVICE_DOWN, "was removed" },
	{ gets_cm_event, RDMA_CM_EVENT_CONNECT_ERROR, RULE_CALL_FAILED,
	  "got CONNECT_ERROR with ENODEV" },
	{ cannot_resolve, 0, RULE_ADDR_UNREACHABLE, "no RDMA device leads to 10.0.0.0:7" },
	{ joins_unicast, 0, RULE_MCAST_BAD_GROUP, "10.0.0.0:0, is not a multicast group" },
	{ cannot_reach_rtr, ZERO_GID, RULE_ADDR_UNREACHABLE, "all zeroes" },
	{ cannot_reach_rtr, OTHER_PORT, RULE_CALL_FAILED, "is 1, but the QP was put on port 2" },
	{ cannot_reach_rtr, NO_STATE_BIT, RULE_QP_BAD_TRANSITION, "the mask lacks IBV_QP_STATE" },
	{ queries_port, 0, RULE_OVER_DEVICE_LIMIT, "port_num is 0, but dev0 has only port 1" },
	{ asks_for_much, 0, RULE_OVER_DEVICE_LIMIT, "halve max_inline_data" },
	{ asks_for_much, 0x2c9, RULE_OVER_DEVICE_LIMIT,
	  "4096 is above the 2048 requests of this size" },
	{ asks_for_much, 0x8086, RULE_OVER_DEVICE_LIMIT, "irdma takes 48 or 101 bytes" },
	{ asks_for_much, 0x14e4, RULE_OVER_DEVICE_LIMIT, "ask for 96 bytes at most" },
	{ cannot_register, true, RULE_MEMLOCK_LIMIT, "vm.max_map_count is 65530" },
	{ cannot_register, false, RULE_MR_NOT_MAPPED, "the range is device memory" },
	{ cannot_register_dmabuf, EOPNOTSUPP, RULE_GPU_DIRECT, "cannot register a dma-buf" },
	{ cannot_register_dmabuf, ENOMEM, RULE_GPU_DIRECT, "BAR1 is full" },
	{ cannot_register_dmabuf, EBADF, RULE_CALL_FAILED, "descriptor, 7, is not open" },
	{ cannot_register_dmabuf, EINVAL, RULE_CALL_FAILED, "differ within their page" },
	{ attaches, IBV_QPT_RC, RULE_MCAST_BAD_GROUP, "only a UD QP can join a group" },
	{ attaches, IBV_QPT_UD, RULE_OBJECT_BUSY, "while it is attached to a multicast group" },
	{ detaches_in_vain, 0, RULE_MCAST_BAD_GROUP, "is not attached to group ff0e::1" },
	{ acknowledges_too_much, 0, RULE_EVENT_UNACKED, "2 CQ events too many were acknowledged" },
	{ cannot_poll, 0, RULE_CALL_FAILED, "polling cq1 failed with -1" },
	{ drives_queue, VISIBILITY_SAMPLED, RULE_DATA_PATH_BYPASSED, "with no call to hook" },
	{ drives_queue, VISIBILITY_DEVICE_MEMORY, RULE_DATA_PATH_BYPASSED, "in device memory" },
	{ drives_queue, VISIBILITY_COMPRESSED, RULE_DATA_PATH_BYPASSED, "_CQE_ZIP_ENABLE" },
	{ drives_queue, VISIBILITY_UNDECODED, RULE_DATA_PATH_BYPASSED, "of an unknown format" },
	{ creates_undecoded_queue, 0x500, RULE_DATA_PATH_BYPASSED, "created a queue of its own" },
	{ creates_undecoded_queue, 0x710, RULE_DATA_PATH_BYPASSED, "created a queue of its own" },
	{ takes_efa_queue, 0, RULE_DATA_PATH_BYPASSED,
	  "with libfabric, set FI_EFA_USE_DATA_PATH_DIRECT=0" },
	{ loses_records, 0, RULE_INCOMPLETE, "an unknown number of records was lost" },
	{ 0 },
};
