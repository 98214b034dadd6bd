// SPDX-License-Identifier: MIT
/* Requests, completions and events, on the stand-in. */
#include "predict.h"

#define SGE "sg_list=[{0x1000+8, lkey=0x100}]"

static struct ibv_sge sges[] = { { 0x1000, 8, 0x100 }, { 0x2000, 24, 0x100 } };

static int post(struct ibv_qp *qp, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	wr.sg_list = wr.sg_list ?: sges;
	return ibv_post_send(qp, &wr, &bad);
}

static void drain(struct ibv_cq *cq)
{
	struct ibv_wc wc[16];

	must(ibv_poll_cq(cq, 16, wc) > 0);
}

static void sends(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_qp *qp = rig_loop(&rig, 16);
	struct ibv_send_wr second = {
		4, NULL, sges, 0, IBV_WR_RDMA_READ, IBV_SEND_SIGNALED, .wr.rdma = { 0x5000, 0x101 }
	};

	/* The first post to a queue takes another path than later ones, and must read the same. */
	for (int i = 1; i <= 2; i++) {
		post(qp, (struct ibv_send_wr){ i, .num_sge = 1, IBV_WR_RDMA_WRITE_WITH_IMM,
					       IBV_SEND_FENCE, .imm_data = htobe32(0xabc),
					       .wr.rdma = { 0x5000, 0x101 } });
		predict("ibv_post_send(qp1, opcode=RDMA_WRITE_WITH_IMM, wr_id=0x%d, length=8, send_flags=FENCE, rkey=0x101, remote_addr=0x5000, imm_data=0xabc, " SGE
			") [send #%d]",
			i, i);
	}
	post(qp, (struct ibv_send_wr){ 3, &second, .num_sge = 2, IBV_WR_SEND_WITH_INV,
				       .invalidate_rkey = 9 });
	predict("ibv_post_send(qp1, opcode=SEND_WITH_INV, wr_id=0x3, length=32, invalidate_rkey=0x9, sg_list=[{0x1000+8, lkey=0x100}, {0x2000+24, lkey=0x100}]) [send #3]");
	predict("ibv_post_send(qp1, opcode=RDMA_READ, wr_id=0x4, length=0, send_flags=SIGNALED, rkey=0x101, remote_addr=0x5000) [send #4]");
	post(qp, (struct ibv_send_wr){ 4, .num_sge = 1, IBV_WR_ATOMIC_CMP_AND_SWP,
				       IBV_SEND_SIGNALED, .wr.atomic = { 0x5008, 1, 2, 0x101 } });
	predict("ibv_post_send(qp1, opcode=ATOMIC_CMP_AND_SWP, wr_id=0x4, length=8, send_flags=SIGNALED, rkey=0x101, remote_addr=0x5008, compare_add=0x1, swap=0x2, " SGE
		") [send #5]");
	drain(rig.cq);
	predict("completion(cq1, qp1, wr_id=0x4, status=SUCCESS, opcode=RDMA_READ, byte_len=0) [send #4 after *]");
	predict("completion(cq1, qp1, wr_id=0x4, status=SUCCESS, opcode=COMP_SWAP, byte_len=8) [send #5 after *]");
	for (int i = 0; i < 1000; i++)
		ibv_poll_cq(rig.cq, 1, &(struct ibv_wc){ 0 });
	rig_receive(&rig, qp, 6);
	predict("ibv_post_recv(qp1, wr_id=0x6, length=128, sg_list=[{%p+128, lkey=0x100}]) [recv #1]",
		rig.buffer);
	post(qp,
	     (struct ibv_send_wr){ 7, .num_sge = 1, IBV_WR_SEND_WITH_IMM, .imm_data = htobe32(5) });
	predict("ibv_post_send(qp1, opcode=SEND_WITH_IMM, wr_id=0x7, length=8, imm_data=0x5, " SGE
		") [send #6]");
	drain(rig.cq);
	predict("ibv_poll_cq(cq1) = 0 [1000 empty polls]");
	predict("completion(cq1, qp1, wr_id=0x6, status=SUCCESS, opcode=RECV, byte_len=8, wc_flags=WITH_IMM, imm_data=0x5) [recv #1 after *]");
}

static void failures(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_qp *qp = rig_loop(&rig, 2);
	struct ibv_send_wr third = { 3, NULL, sges, 1, IBV_WR_SEND };
	struct ibv_send_wr second = { 2, &third, sges, 1, IBV_WR_SEND, IBV_SEND_SIGNALED };

	must(post(qp, (struct ibv_send_wr){ 1, &second, .opcode = IBV_WR_SEND }) == ENOMEM);
	predict("ibv_post_send(qp1, opcode=SEND, wr_id=0x1, length=0) [send #1]");
	predict("ibv_post_send(qp1, opcode=SEND, wr_id=0x2, length=8, send_flags=SIGNALED, " SGE
		") [send #2]");
	predict("ibv_post_send(qp1, opcode=SEND, wr_id=0x3, length=8, " SGE ") [send #3]");
	predict("post_failed(call=ibv_post_send, qp1, wr_id=0x3, count=1, error=ENOMEM) [send #3]");
	must(post(qp, third) == ENOMEM);
	predict("ibv_post_send(qp1, opcode=SEND, wr_id=0x3, length=8, " SGE ") [send #3]");
	predict("post_failed(call=ibv_post_send, qp1, wr_id=0x3, count=1, error=ENOMEM) [send #3]");
	drain(rig.cq);
	predict("completion(cq1, qp1, wr_id=0x2, status=SUCCESS, opcode=SEND) [send #2 after *]");
	for (int i = 1; i <= 3; i++) {
		rig_receive(&rig, qp, 3 + i);
		predict("ibv_post_recv(qp1, wr_id=0x%d, *) [recv #%d]", 3 + i, i);
	}
	predict("post_failed(call=ibv_post_recv, qp1, wr_id=0x6, count=1, error=ENOMEM) [recv #3]");
	post(qp, (struct ibv_send_wr){ 7, NULL, &(struct ibv_sge){ 0x1000, 8, 0xbad }, 1 });
	predict("ibv_post_send(qp1, opcode=RDMA_WRITE, wr_id=0x7, *) [send #3]");
	drain(rig.cq);
	predict("completion(cq1, qp1, wr_id=0x7, status=LOC_PROT_ERR, vendor_err=82) [send #3 after *]");
	predict("completion(cq1, qp1, wr_id=0x4, status=WR_FLUSH_ERR, vendor_err=0) [recv #1 after *]");
	predict("completion(cq1, qp1, wr_id=0x5, status=WR_FLUSH_ERR, vendor_err=0) [recv #2 after *]");
}

static void datagrams(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_srq_attr limits = { 4, 1, 2 };
	struct ibv_srq *srq = ibv_create_srq(rig.pd, &(struct ibv_srq_init_attr){ NULL, limits });
	struct ibv_qp_init_attr init = { NULL, rig.cq, rig.cq, srq, { 4, 0, 1 }, IBV_QPT_UD };
	struct ibv_qp *qp = ibv_create_qp(rig.pd, &init);
	struct ibv_ah *ah = ibv_create_ah(rig.pd, &rig.address);
	struct ibv_recv_wr *bad;

	predict("ibv_create_srq(pd1, max_wr=4, max_sge=1, srq_limit=2) = srq1 {granted_wr=4, granted_sge=1}");
	predict("ibv_create_qp(pd1, qp_type=UD, send_cq=cq1, recv_cq=cq1, srq1, *) = qp1 {*}");
	predict("ibv_create_ah(*) = ah1");
	rig_connect(&rig, qp, 0);
	for (int i = 1; i <= 2; i++) {
		ibv_post_srq_recv(srq, &(struct ibv_recv_wr){ i, NULL, sges, 1 }, &bad);
		predict("ibv_post_srq_recv(srq1, wr_id=0x%d, length=8, " SGE ") [recv #%d]", i, i);
	}
	post(qp, (struct ibv_send_wr){ 3, .opcode = IBV_WR_SEND, .wr.ud = { ah, 17, RIG_QKEY } });
	predict("ibv_post_send(qp1, opcode=SEND, wr_id=0x3, length=0, ah1, remote_qpn=17, remote_qkey=0x11111111) [send #1]");
	drain(rig.cq);
	predict("completion(cq1, qp1, wr_id=0x1, status=SUCCESS, opcode=RECV, byte_len=40, src_qp=17) [recv #1 after *]");
	ibv_modify_srq(srq, &limits, IBV_SRQ_LIMIT);
	predict("ibv_modify_srq(srq1, attr_mask=LIMIT, srq_limit=2) = 0");
	ibv_query_srq(srq, &limits);
	predict("ibv_query_srq(srq1) = 0 {max_wr=4, max_sge=1, srq_limit=0}");
	ibv_destroy_srq(srq);
	predict("ibv_destroy_srq(srq1) = 0");
}

static void work_queues(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_wq_init_attr init = { NULL, IBV_WQT_RQ, 4, 1, rig.pd, rig.cq };
	struct ibv_wq *wq = ibv_create_wq(rig.context, &init);
	struct ibv_rwq_ind_table *table = ibv_create_rwq_ind_table(
		rig.context, &(struct ibv_rwq_ind_table_init_attr){ 0, &wq });
	struct ibv_recv_wr *bad;

	predict("ibv_create_wq(context1, pd1, cq1, max_wr=4, max_sge=1) = wq1 {wq_num=%u, granted_wr=4, granted_sge=1}",
		wq->wq_num);
	predict("ibv_create_rwq_ind_table(context1, log_ind_tbl_size=0) = ind_table1");
	ibv_post_wq_recv(wq, &(struct ibv_recv_wr){ 1, NULL, sges, 1 }, &bad);
	predict("ibv_post_wq_recv(wq1, wr_id=0x1, length=8, " SGE ") [recv #1]");
	ibv_modify_wq(wq, &(struct ibv_wq_attr){ IBV_WQ_ATTR_STATE, IBV_WQS_ERR });
	predict("ibv_modify_wq(wq1, attr_mask=STATE, wq_state=ERR) = 0");
	drain(rig.cq);
	predict("completion(cq1, wr_id=0x1, status=WR_FLUSH_ERR, vendor_err=0) [recv #1 after *]");
	ibv_destroy_rwq_ind_table(table);
	predict("ibv_destroy_rwq_ind_table(ind_table1) = 0");
	ibv_destroy_wq(wq);
	predict("ibv_destroy_wq(wq1) = 0");
}

static void windows(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_qp *qp = rig_loop(&rig, 4);
	struct ibv_mw *mw = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = { 1,
				    IBV_SEND_SIGNALED,
				    { rig.mr, 0x1000, 16, IBV_ACCESS_REMOTE_READ } };

	predict("ibv_alloc_mw(pd1, type=1) = mw1 {rkey=0x200}");
	ibv_bind_mw(qp, mw, &bind);
	predict("ibv_bind_mw ...");
	predict("  ibv_post_send(qp1, opcode=BIND_MW, wr_id=0x1, length=0, send_flags=SIGNALED, rkey=0x201, mw1, mr1, bind_addr=0x1000, bind_length=16, bind_access=REMOTE_READ) [send #1]");
	predict("ibv_bind_mw(qp1, mw1, wr_id=0x1, addr=0x1000, length=16, mr1, access=REMOTE_READ) = 0 {rkey=0x201}");
	drain(rig.cq);
	predict("completion(cq1, qp1, wr_id=0x1, status=SUCCESS, opcode=BIND_MW) [send #1 after *]");
	ibv_dealloc_mw(mw);
	predict("ibv_dealloc_mw(mw1) = 0");
}

static void events(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_comp_channel *channel = ibv_create_comp_channel(rig.context);
	struct ibv_async_event event;
	void *unused;

	predict("ibv_create_comp_channel(context1) = channel1 {fd=%d}", channel->fd);
	rig.cq = ibv_create_cq(rig.context, 5, NULL, channel, 0);
	predict("ibv_create_cq(context1, cqe=5, channel1) = cq2 {granted_cqe=7}");
	ibv_resize_cq(rig.cq, 1);
	predict("ibv_resize_cq(cq2, cqe=1) = 0 {granted_cqe=1}");
	ibv_modify_cq(rig.cq, &(struct ibv_modify_cq_attr){ IBV_CQ_ATTR_MODERATE, { 4, 50 } });
	predict("ibv_modify_cq(cq2, cq_count=4, cq_period=50) = 0");
	ibv_req_notify_cq(rig.cq, 0);
	predict("ibv_req_notify_cq(cq2, solicited_only=0) = 0");

	struct ibv_qp *qp = rig_loop(&rig, 4);

	for (int i = 1; i <= 2; i++) {
		rig_write(&rig, qp, i);
		predict("ibv_post_send(*) [send #%d]", i);
	}
	ibv_get_cq_event(channel, &rig.cq, &unused);
	predict("ibv_get_cq_event(channel1) = 0 {cq2}");
	ibv_ack_cq_events(rig.cq, 1);
	predict("ibv_ack_cq_events(cq2, nevents=1)");
	ibv_get_async_event(rig.context, &event);
	predict("ibv_get_async_event(context1) = 0 {event_type=CQ_ERR, cq2}");
	ibv_ack_async_event(&event);
	predict("ibv_ack_async_event(event_type=CQ_ERR, cq2)");
	drain(rig.cq);
	predict("completion(cq2, qp1, wr_id=0x1, *) [send #1 after *]");
	ibv_poll_cq(rig.cq, 1, &(struct ibv_wc){ 0 });
	predict("poll_failed(cq2, result=-1)");
	ibv_destroy_comp_channel(channel);
	predict("ibv_destroy_comp_channel(channel1) = 16 EBUSY (Device or resource busy)");
	ibv_destroy_cq(rig.cq);
	predict("ibv_destroy_cq(cq2) = 0");
}

const struct family families[] = {
	{ "sends", sends },
	{ "failures", failures },
	{ "datagrams", datagrams },
	{ "work_queues", work_queues },
	{ "windows", windows },
	{ "events", events },
	{ 0 },
};
