// SPDX-License-Identifier: MIT
/* Devices, memory, queues, addresses and flows, on the stand-in. */
#include "predict.h"

#define LIMITS \
	"{fw_ver=\"1.2.3\", max_mr_size=18446744073709551615, max_qp=262144, *, phys_port_cnt=1}"
#define PORT "{state=ACTIVE, link_layer=INFINIBAND, active_mtu=MTU_4096, *, lid=1, lmc=0}"
#define GID "fe80::200:0:0:1"

static void queries(struct ibv_context *context)
{
	struct ibv_device_attr_ex device;
	struct ibv_port_attr port;
	struct ibv_gid_entry entry;
	__be16 pkey;

	ibv_query_device(context, &device.orig_attr);
	predict("ibv_query_device(context1) = 0 " LIMITS);
	ibv_query_device_ex(context, NULL, &device);
	predict("ibv_query_device_ex(context1) = 0 " LIMITS);
	ibv_query_port(context, 1, &port);
	predict("ibv_query_port(context1, port_num=1) = 0 " PORT);
	(ibv_query_port)(context, 1, (void *)&port);
	predict("ibv_query_port(context1, port_num=1) = 0 " PORT);
	ibv_query_port(context, 2, &port);
	predict("ibv_query_port(context1, port_num=2) = 22 EINVAL (Invalid argument)");
	ibv_query_gid(context, 1, 0, &entry.gid);
	predict("ibv_query_gid(context1, port_num=1, index=0) = 0 {gid=" GID "}");
	ibv_query_gid(context, 1, 9, &entry.gid);
	predict("ibv_query_gid(context1, port_num=1, index=9) = -1 EINVAL (Invalid argument)");
	ibv_query_gid_ex(context, 1, 0, &entry, 0);
	predict("ibv_query_gid_ex(context1, port_num=1, index=0) = 0 {gid=" GID
		", gid_type=IB, ndev_ifindex=0}");
	ibv_query_gid_table(context, &entry, 1, 0);
	predict("ibv_query_gid_table(context1, max_entries=1) = 1");
	ibv_query_pkey(context, 1, 0, &pkey);
	predict("ibv_query_pkey(context1, port_num=1, index=0) = 0 {pkey=0xffff}");
	ibv_get_pkey_index(context, 1, htobe16(0x8001));
	predict("ibv_get_pkey_index(context1, port_num=1, pkey=0x8001) = 0");
	ibv_query_rt_values_ex(context, &(struct ibv_values_ex){ IBV_VALUES_MASK_RAW_CLOCK });
	predict("ibv_query_rt_values_ex(context1) = 0 {raw_clock=123456}");
}

static void devices(void)
{
	ibv_fork_init();
	predict("ibv_fork_init() = 0");
	ibv_is_fork_initialized();
	predict("ibv_is_fork_initialized() {status=UNNEEDED}");

	struct ibv_device **list = ibv_get_device_list(NULL);

	predict("ibv_get_device_list() = %p {num_devices=2, names=\"standin0 null0\"}", list);
	predict("ibv_get_device_name(device=\"null0\") = %p", ibv_get_device_name(list[1]));
	ibv_get_device_guid(list[1]);
	predict("ibv_get_device_guid(device=\"null0\") {guid=0x200000000000002}");
	ibv_get_device_index(list[1]);
	predict("ibv_get_device_index(device=\"null0\") = 1");

	struct ibv_context *context = ibv_open_device(list[0]);

	predict("ibv_open_device(device=\"standin0\") = context1");
	ibv_free_device_list(list);
	predict("ibv_free_device_list()");
	queries(context);
	ibv_close_device(ibv_import_device(7));
	predict("ibv_import_device(device=\"standin0\", cmd_fd=7) = context2");
	predict("ibv_close_device(context2) = 0");
}

static void regions(void)
{
	struct rig rig = rig_open(NULL);
	void *at = rig.buffer;
	volatile int unknown_flags = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING;
	struct ibv_mr *mr = (ibv_reg_mr)(rig.pd, at, 10, IBV_ACCESS_REMOTE_READ | 1 << 15);

	predict("ibv_reg_mr(pd1, addr=%p, length=10, access=REMOTE_READ|0x8000) = mr2 {lkey=0x200, rkey=0x201}",
		at);
	ibv_reg_mr(rig.pd, at, 20, unknown_flags);
	predict("ibv_reg_mr(pd1, addr=%p, length=20, access=LOCAL_WRITE|RELAXED_ORDERING) = mr3 {*}",
		at);
	ibv_reg_mr(rig.pd, at, 30, IBV_ACCESS_REMOTE_WRITE);
	predict("ibv_reg_mr(pd1, addr=%p, length=30, access=REMOTE_WRITE) = NULL EINVAL (Invalid argument)",
		at);
	(ibv_reg_mr_iova)(rig.pd, at, 40, 0x1000, 0);
	predict("ibv_reg_mr_iova(pd1, addr=%p, length=40, iova=0x1000, access=0) = mr4 {*}", at);
	ibv_reg_mr_iova2(rig.pd, at, 50, 0x2000, 0);
	predict("ibv_reg_mr_iova2(pd1, addr=%p, length=50, iova=0x2000, access=0) = mr5 {*}", at);
	ibv_reg_dmabuf_mr(rig.pd, 8, 60, 0x3000, 5, 0);
	predict("ibv_reg_dmabuf_mr(pd1, offset=8, length=60, iova=0x3000, fd=5, access=0) = mr6 {*}");
	ibv_alloc_null_mr(rig.pd);
	predict("ibv_alloc_null_mr(pd1) = mr7 {lkey=0x700, rkey=0x701}");
	ibv_unimport_mr(ibv_import_mr(rig.pd, 3));
	predict("ibv_import_mr(pd1, handle=3) = mr8 {*}");
	predict("ibv_unimport_mr(mr8)");
	ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_LOCAL_WRITE);
	predict("ibv_rereg_mr(mr2, flags=CHANGE_ACCESS, access=LOCAL_WRITE) = 0 {lkey=0x200, rkey=0x201}");
	ibv_advise_mr(rig.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &(struct ibv_sge){ 0x10, 4, 0x200 },
		      1);
	predict("ibv_advise_mr(pd1, advice=PREFETCH, sg_list=[{0x10+4, lkey=0x200}]) = 0");
	ibv_dereg_mr(mr);
	predict("ibv_dereg_mr(mr2) = 0");
}

static void domains(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_td *td = ibv_alloc_td(rig.context, &(struct ibv_td_init_attr){ 0 });
	struct ibv_parent_domain_init_attr parent = { rig.pd, td };
	struct ibv_dm *dm = ibv_alloc_dm(rig.context, &(struct ibv_alloc_dm_attr){ 128, 6 });

	predict("ibv_alloc_td(context1) = td1");
	predict("ibv_alloc_dm(context1, length=128, log_align_req=6) = dm1");
	ibv_dealloc_pd(ibv_alloc_parent_domain(rig.context, &parent));
	predict("ibv_alloc_parent_domain(context1, protection_domain=pd1, td1) = pd2");
	predict("ibv_dealloc_pd(pd2) = 0");
	ibv_dealloc_td(td);
	predict("ibv_dealloc_td(td1) = 0");
	ibv_alloc_pd(rig.context);
	predict("ibv_alloc_pd(context1) = pd3");
	ibv_unimport_pd(ibv_import_pd(rig.context, 9));
	predict("ibv_import_pd(context1, handle=9) = pd4");
	predict("ibv_unimport_pd(pd4)");

	ibv_memcpy_to_dm(dm, 8, "stored", 7);
	predict("ibv_memcpy_to_dm(dm1, dm_offset=8, host_addr=0x*, length=7) = 0");
	ibv_memcpy_from_dm(rig.buffer, dm, 8, 7);
	predict("ibv_memcpy_from_dm(dm1, dm_offset=8, host_addr=%p, length=7) = 0", rig.buffer);
	must_succeed(strcmp(rig.buffer, "stored"));
	ibv_reg_dm_mr(rig.pd, dm, 0, 64, IBV_ACCESS_ZERO_BASED);
	predict("ibv_reg_dm_mr(pd1, dm1, offset=0, length=64, access=ZERO_BASED) = mr2 {*}");
	ibv_free_dm(dm);
	predict("ibv_free_dm(dm1) = 0");
	ibv_unimport_dm(ibv_import_dm(rig.context, 4));
	predict("ibv_import_dm(context1, handle=4) = dm2");
	predict("ibv_unimport_dm(dm2)");
}

static void qps(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_qp_init_attr init = { NULL,	     rig.cq, rig.cq, NULL, { 8, 9, 1, 2, 32 },
					 IBV_QPT_UC, 1 };
	struct ibv_qp *qp = ibv_create_qp(rig.pd, &init);
	struct ibv_qp_attr attr = { IBV_QPS_INIT, .port_num = 1, .qkey = 5, .dest_qp_num = 99 };
	struct ibv_ece ece = { 0x2c9, 3 };

	predict("ibv_create_qp(pd1, qp_type=UC, send_cq=cq1, recv_cq=cq1, max_send_wr=8, max_recv_wr=9, max_send_sge=1, max_recv_sge=2, max_inline_data=32, sq_sig_all=1) = qp1 {qp_num=17, granted_send_wr=8, granted_recv_wr=9, granted_send_sge=1, granted_recv_sge=2, granted_inline_data=32}");
	ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT);
	predict("ibv_modify_qp(qp1, attr_mask=STATE|PORT, qp_state=INIT, port_num=1) = 0");
	attr.qp_state = IBV_QPS_RTS;
	ibv_modify_qp(qp, &attr, IBV_QP_STATE);
	predict("ibv_modify_qp(qp1, attr_mask=STATE, qp_state=RTS) = 22 EINVAL (Invalid argument)");
	attr.ah_attr = (struct ibv_ah_attr){ { { { [10] = 255, 255, 192, 0, 2, 7 } }, 0, 3, 64 },
					     .is_global = 1,
					     .port_num = 1 };
	ibv_modify_qp(qp, &attr, IBV_QP_AV | IBV_QP_DEST_QPN);
	predict("ibv_modify_qp(qp1, attr_mask=AV|DEST_QPN, dest_qp_num=99, ah_port_num=1, ah_dlid=0, ah_sl=0, ah_is_global=1, ah_dgid=::ffff:192.0.2.7, ah_sgid_index=3, ah_hop_limit=64, ah_traffic_class=0) = 0");
	ibv_query_qp(qp, &attr, IBV_QP_STATE | IBV_QP_DEST_QPN, &init);
	predict("ibv_query_qp(qp1, attr_mask=STATE|DEST_QPN) = 0 {qp_state=INIT, dest_qp_num=99}");
	ibv_modify_qp_rate_limit(qp, &(struct ibv_qp_rate_limit_attr){ 1000, 20, 30 });
	predict("ibv_modify_qp_rate_limit(qp1, rate_limit=1000, max_burst_sz=20, typical_pkt_sz=30) = 0");
	ibv_query_qp_data_in_order(qp, IBV_WR_SEND, 0);
	predict("ibv_query_qp_data_in_order(qp1, opcode=SEND) = 1");
	ibv_set_ece(qp, &ece);
	predict("ibv_set_ece(qp1, vendor_id=0x2c9, options=0x3) = 0");
	ibv_query_ece(qp, &ece);
	predict("ibv_query_ece(qp1) = 0 {vendor_id=0xfffffe, options=0x10}");
	ibv_destroy_qp(qp);
	predict("ibv_destroy_qp(qp1) = 0");
}

static void xrc(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_xrcd *xrcd =
		ibv_open_xrcd(rig.context, &(struct ibv_xrcd_init_attr){ 3, -1, 0x40 });
	struct ibv_srq_init_attr_ex shared = { NULL,   { 4, 1 }, 15,	IBV_SRQT_XRC,
					       rig.pd, xrcd,	 rig.cq };
	/* What its type has no use for is left as programs leave it. */
	struct ibv_qp_init_attr_ex target = { .send_cq = (void *)8,
					      .qp_type = IBV_QPT_XRC_RECV,
					      .comp_mask = IBV_QP_INIT_ATTR_XRCD,
					      .xrcd = xrcd };
	struct ibv_qp_open_attr open = { 11, 17, xrcd, NULL, IBV_QPT_XRC_RECV };
	struct ibv_srq *srq = ibv_create_srq_ex(rig.context, &shared);
	uint32_t number;

	predict("ibv_open_xrcd(context1, fd=-1, oflags=0x40) = xrcd1");
	predict("ibv_create_srq_ex(context1, pd1, srq_type=XRC, xrcd1, cq1, max_wr=4, max_sge=1) = srq1 {granted_wr=4, granted_sge=1}");
	ibv_get_srq_num(srq, &number);
	predict("ibv_get_srq_num(srq1) = 0 {srq_num=%u}", number);
	ibv_post_srq_ops(srq, &(struct ibv_ops_wr){ 6, .tm.add = { 7, .tag = 8, .mask = 9 } },
			 NULL);
	predict("ibv_post_srq_ops(srq1, wr_id=0x6, opcode=TAG_ADD, operations=1, tag=0x8, mask=0x9, recv_wr_id=0x7) = 0");
	ibv_create_qp_ex(rig.context, &target);
	predict("ibv_create_qp_ex(context1, qp_type=XRC_RECV, xrcd1) = qp1 {qp_num=17}");
	ibv_open_qp(rig.context, &open);
	predict("ibv_open_qp(context1, qp_type=XRC_RECV, xrcd1) = qp2 {qp_num=17}");
	ibv_close_xrcd(xrcd);
	predict("ibv_close_xrcd(xrcd1) = 0");
}

static void addresses(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_qp *qp = rig_loop(&rig, 4);
	struct ibv_wc wc = { .src_qp = 30, .slid = 4 };
	union ibv_gid group = { { 0xff, 0x12, [15] = 1 } };
	struct ibv_ah_attr attr;
	uint8_t mac[6];

	ibv_destroy_ah(ibv_create_ah(rig.pd, &rig.address));
	predict("ibv_create_ah(pd1, port_num=1, dlid=1, sl=0, is_global=0) = ah1");
	predict("ibv_destroy_ah(ah1) = 0");
	ibv_create_ah_from_wc(rig.pd, &wc, NULL, 1);
	predict("ibv_create_ah_from_wc ...");
	predict("  ibv_init_ah_from_wc(context1, port_num=1, src_qp=30) = 0 {ah_port_num=1, ah_dlid=4, ah_sl=0, ah_is_global=0}");
	predict("  ibv_create_ah(pd1, port_num=1, dlid=4, sl=0, is_global=0) = ah2");
	predict("ibv_create_ah_from_wc(pd1, port_num=1, src_qp=30) = 0x* {ah2}");
	attr = rig.address;
	ibv_resolve_eth_l2_from_gid(rig.context, &attr, mac, NULL);
	predict("ibv_resolve_eth_l2_from_gid(context1, port_num=1, *) = 0 {eth_mac=0x20000000001}");
	ibv_attach_mcast(qp, &group, 0xc001);
	predict("ibv_attach_mcast(qp1, gid=ff12::1, lid=0xc001) = 0");
	ibv_detach_mcast(qp, &group, 0xc001);
	predict("ibv_detach_mcast(qp1, gid=ff12::1, lid=0xc001) = 0");
}

static void flows(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_qp *qp = rig_loop(&rig, 4);
	struct ibv_flow_attr attr = { .type = IBV_FLOW_ATTR_SNIFFER, .priority = 2, .port = 1 };
	struct ibv_flow_action_esp_attr esp = { 0 };
	struct ibv_flow_action *action = ibv_create_flow_action_esp(rig.context, &esp);
	struct ibv_counters *counters =
		ibv_create_counters(rig.context, &(struct ibv_counters_init_attr){ 0 });
	uint64_t values[2];

	predict("ibv_create_flow_action_esp(context1) = action1");
	predict("ibv_create_counters(context1) = counters1");
	ibv_destroy_flow(ibv_create_flow(qp, &attr));
	predict("ibv_create_flow(qp1, type=SNIFFER, priority=2, port=1, num_of_specs=0) = flow1");
	predict("ibv_destroy_flow(flow1) = 0");
	ibv_modify_flow_action_esp(action, &esp);
	predict("ibv_modify_flow_action_esp(action1) = 0");
	ibv_destroy_flow_action(action);
	predict("ibv_destroy_flow_action(action1) = 0");
	ibv_attach_counters_point_flow(counters, &(struct ibv_counter_attach_attr){ 1, 3 }, NULL);
	predict("ibv_attach_counters_point_flow(counters1, counter_desc=1, index=3) = 0");
	ibv_read_counters(counters, values, 2, 0);
	predict("ibv_read_counters(counters1, ncounters=2) = 0");
	ibv_destroy_counters(counters);
	predict("ibv_destroy_counters(counters1) = 0");
}

const struct family families[] = {
	{ "devices", devices }, { "regions", regions },	    { "domains", domains }, { "qps", qps },
	{ "xrc", xrc },		{ "addresses", addresses }, { "flows", flows },	    { 0 },
};
