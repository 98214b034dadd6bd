// SPDX-License-Identifier: MIT
/* ibv_wr_*(), extended CQs and newer calls, on the stand-in. */
#include <dlfcn.h>

#include "predict.h"
#include "standin.h"

#define SGE "sg_list=[{0x1000+8, lkey=0x100}]"
#define REMOTE "rkey=0x101, remote_addr=0x5000"
#define EVERY_BUILDER 0x1fff

static struct ibv_qp_init_attr_ex with_builders(const struct rig *rig, uint64_t builders)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(rig, 32);

	attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attr.send_ops_flags = builders;
	return attr;
}

static int send_one(struct ibv_qp_ex *qp, uint64_t wr_id)
{
	ibv_wr_start(qp);
	qp->wr_id = wr_id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp);
	ibv_wr_set_sge(qp, 0x100, 0x1000, 8);
	return ibv_wr_complete(qp);
}

#define predict_send(wr_id, number)                                                               \
	predict("ibv_post_send(qp1, opcode=SEND, wr_id=0x%d, length=8, send_flags=SIGNALED, " SGE \
		") [send #%d]",                                                                   \
		wr_id, number)

static void build_with_data(struct ibv_qp_ex *qp)
{
	struct ibv_sge sges[] = { { 0x1000, 8, 0x100 }, { 0x2000, 24, 0x100 } };
	struct ibv_data_buf pieces[] = { { (void *)0x3000, 3 }, { (void *)0x4000, 4 } };

	ibv_wr_send_imm(qp, htobe32(7));
	ibv_wr_set_sge_list(qp, 2, sges);
	predict("ibv_post_send(qp1, opcode=SEND_WITH_IMM, wr_id=0x1, length=32, imm_data=0x7, sg_list=[{0x1000+8, lkey=0x100}, {0x2000+24, lkey=0x100}]) [send #1]");
	ibv_wr_send_inv(qp, 9);
	ibv_wr_set_inline_data(qp, (void *)0x3000, 3);
	predict("ibv_post_send(qp1, opcode=SEND_WITH_INV, wr_id=0x1, length=3, send_flags=INLINE, invalidate_rkey=0x9, sg_list=[{0x3000+3*}]) [send #2]");
	ibv_wr_rdma_write(qp, 0x101, 0x5000);
	ibv_wr_set_inline_data_list(qp, 2, pieces);
	predict("ibv_post_send(qp1, opcode=RDMA_WRITE, wr_id=0x1, length=7, send_flags=INLINE, " REMOTE
		", sg_list=[{0x3000+3*}, {0x4000+4*}]) [send #3]");
	ibv_wr_rdma_write_imm(qp, 0x101, 0x5000, htobe32(8));
	ibv_wr_set_sge_list(qp, 0, NULL);
	predict("ibv_post_send(qp1, opcode=RDMA_WRITE_WITH_IMM, wr_id=0x1, length=0, " REMOTE
		", imm_data=0x8) [send #4]");
	ibv_wr_rdma_read(qp, 0x101, 0x5000);
	ibv_wr_set_sge(qp, 0x100, 0x1000, 8);
	predict("ibv_post_send(qp1, opcode=RDMA_READ, wr_id=0x1, length=8, " REMOTE ", " SGE
		") [send #5]");
	ibv_wr_atomic_cmp_swp(qp, 0x101, 0x5000, 2, 3);
	ibv_wr_set_sge(qp, 0x100, 0x1000, 8);
	predict("ibv_post_send(qp1, opcode=ATOMIC_CMP_AND_SWP, wr_id=0x1, length=8, " REMOTE
		", compare_add=0x2, swap=0x3, " SGE ") [send #6]");
	ibv_wr_atomic_fetch_add(qp, 0x101, 0x5000, 4);
	ibv_wr_set_sge(qp, 0x100, 0x1000, 8);
	predict("ibv_post_send(qp1, opcode=ATOMIC_FETCH_AND_ADD, wr_id=0x1, length=8, " REMOTE
		", compare_add=0x4, " SGE ") [send #7]");
	ibv_wr_send_tso(qp, NULL, 0, 1400);
	ibv_wr_set_sge(qp, 0x100, 0x1000, 8);
	predict("ibv_post_send(qp1, opcode=TSO, wr_id=0x1, length=8, mss=1400, " SGE ") [send #8]");
}

static void builders(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_qp_init_attr_ex attr = with_builders(&rig, EVERY_BUILDER);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ibv_create_qp_ex(rig.context, &attr));
	struct ibv_mw *mw = ibv_alloc_mw(rig.pd, IBV_MW_TYPE_2);
	void (**flush)(struct ibv_qp_ex *, uint32_t, uint64_t, size_t, uint8_t, uint8_t) =
		(void *)((char *)qp + STANDIN_FLUSH_SLOT);

	predict("ibv_create_qp_ex(context1, pd1, qp_type=RC, *, send_ops_flags=RDMA_WRITE|*|FLUSH|ATOMIC_WRITE) = qp1 {*}");
	predict("ibv_alloc_mw(pd1, type=2) = mw1 {rkey=0x200}");
	rig_connect(&rig, &qp->qp_base, 0);
	ibv_wr_start(qp);
	qp->wr_id = 1;
	build_with_data(qp);
	ibv_wr_atomic_write(qp, 0x101, 0x5000, (void *)0x6000);
	predict("ibv_post_send(qp1, opcode=ATOMIC_WRITE, wr_id=0x1, length=8, send_flags=INLINE, " REMOTE
		", *) [send #9]");
	(*flush)(qp, 0x101, 0x5000, 64, 1, 0);
	predict("ibv_post_send(qp1, opcode=FLUSH, wr_id=0x1, length=0, " REMOTE ") [send #10]");
	ibv_wr_bind_mw(qp, mw, 0x201, &(struct ibv_mw_bind_info){ rig.mr, 0x1000, 16 });
	predict("ibv_post_send(qp1, opcode=BIND_MW, wr_id=0x1, length=0, rkey=0x201, mw1, mr1, bind_addr=0x1000, bind_length=16, bind_access=0) [send #11]");
	ibv_wr_local_inv(qp, 0x201);
	predict("ibv_post_send(qp1, opcode=LOCAL_INV, wr_id=0x1, length=0, invalidate_rkey=0x201) [send #12]");
	must_succeed(ibv_wr_complete(qp));

	ibv_wr_start(qp);
	ibv_wr_send(qp);
	ibv_wr_abort(qp);
	predict("ibv_wr_abort(qp1, discarded=1)");
	send_one(qp, 2);
	predict_send(2, 13);
	rig_wait(rig.cq);
	predict("completion(cq1, qp1, wr_id=0x2, status=SUCCESS, opcode=SEND) [send #13 after *]");
}

static void poll_all(struct ibv_cq_ex *cq)
{
	must_succeed(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }));
	while (!ibv_next_poll(cq))
		continue;
	ibv_end_poll(cq);
}

static void extended_cqs(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_cq_init_attr_ex attr = { 7, .wc_flags = IBV_WC_EX_WITH_BYTE_LEN |
							   IBV_WC_EX_WITH_QP_NUM };

	for (int number = 1; number <= 2; number++, attr.wc_flags = 0) {
		struct ibv_cq_ex *cq = ibv_create_cq_ex(rig.context, &attr);

		predict("ibv_create_cq_ex(context1, cqe=7%s) = cq%d {granted_cqe=7}",
			attr.wc_flags ? ", wc_flags=BYTE_LEN|QP_NUM" : "", number + 1);
		rig.cq = ibv_cq_ex_to_cq(cq);

		struct ibv_qp *qp = rig_loop(&rig, 4);

		must(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }) == ENOENT);
		rig_receive(&rig, qp, 1);
		rig_send(&rig, qp, 2);
		predict("ibv_post_recv(qp%d, wr_id=0x1, *", number);
		predict("ibv_post_send(qp%d, opcode=SEND, wr_id=0x2, *", number);
		poll_all(cq);
		predict("ibv_poll_cq(cq%d) = 0 [1 empty poll]", number + 1);
		if (attr.wc_flags) {
			predict("completion(cq2, qp1, wr_id=0x1, status=SUCCESS, opcode=RECV, byte_len=64) [recv #1 after *]");
			predict("completion(cq2, qp1, wr_id=0x2, status=SUCCESS, opcode=SEND) [send #1 after *]");
		} else {
			predict("completion(cq3, *wr_id=0x1, status=SUCCESS, opcode=RECV)*");
			predict("completion(cq3, *wr_id=0x2, status=SUCCESS, opcode=SEND)*");
		}
	}
}

/* The stand-in's own functions play a vendor call that has no hook. */
static void adoption(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_cq_ex *cq = standin_create_cq(
		rig.context, &(struct ibv_cq_init_attr_ex){ 7, .wc_flags = IBV_WC_EX_WITH_QP_NUM });

	rig.cq = ibv_cq_ex_to_cq(cq);

	struct ibv_qp_init_attr_ex attr = with_builders(&rig, IBV_QP_EX_WITH_SEND);
	struct ibv_qp *qp = standin_create_qp(rig.context, &attr);

	rig_connect(&rig, qp, 0);
	predict("adopted_cq(context1) = cq2 {granted_cqe=7}");
	predict("adopted_qp(context1, pd1, qp_type=RC, send_cq=cq2, recv_cq=cq2) = qp1 {qp_num=17}");
	send_one(ibv_qp_to_qp_ex(qp), 1);
	predict_send(1, 1);
	poll_all(cq);
	predict("completion(cq2, qp1, wr_id=0x1, status=SUCCESS, opcode=SEND)*");

	attr.comp_mask = IBV_QP_INIT_ATTR_PD;
	ibv_destroy_qp(standin_create_qp(rig.context, &attr));
	predict("adopted_qp(*) = qp2 {qp_num=18}");
	predict("ibv_destroy_qp(qp2) = 0");
}

static void newer(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_mr *(*reg_mr_ex)(struct ibv_pd *, struct standin_mr_attr *) =
		must(dlvsym(RTLD_DEFAULT, "ibv_reg_mr_ex", "IBVERBS_1.15"));
	struct standin_mr_attr attr = { 64, IBV_ACCESS_LOCAL_WRITE, 2, 0x7000, rig.buffer, 5, 8 };

	reg_mr_ex(rig.pd, &attr);
	predict("ibv_reg_mr_ex(pd1, addr=%p, length=64, access=LOCAL_WRITE) = mr2 {lkey=0x200, rkey=0x201}",
		rig.buffer);
	attr.comp_mask = 1 | 4 | 8;
	reg_mr_ex(rig.pd, &attr);
	predict("ibv_reg_mr_ex(pd1, offset=8, length=64, iova=0x7000, fd=5, access=LOCAL_WRITE) = mr3 {*}");
	/* The preload has this one and the library has not. */
	must(!dlvsym(RTLD_DEFAULT, "ibv_alloc_buf", "IBVERBS_1.17"));
}

const struct family families[] = {
	{ "builders", builders },
	{ "extended_cqs", extended_cqs },
	{ "adoption", adoption },
	{ "newer", newer },
	{ 0 },
};
