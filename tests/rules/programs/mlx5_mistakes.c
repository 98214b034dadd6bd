// SPDX-License-Identifier: MIT
/* Right and wrong uses of a ConnectX, where it differs from Soft-RoCE: mlx5_mistakes CASE */
#include <infiniband/mlx5dv.h>

#include "base/count.h"
#include "rig.h"

#define DEPTH 16
#define DC_KEY 0x1234

static struct rig rig;

static struct ibv_qp *create_qp(void)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, DEPTH);

	return must(ibv_create_qp_ex(rig.context, &attr));
}

static void connect_pair(struct ibv_qp *one, struct ibv_qp *other)
{
	rig_connect(&rig, one, other->qp_num);
	rig_connect(&rig, other, one->qp_num);
}

static void post_write(struct ibv_qp *qp, const void *target, uint32_t rkey)
{
	struct ibv_sge sge = rig_sge(&rig, 64);
	struct ibv_send_wr wr = { 1,
				  NULL,
				  &sge,
				  1,
				  IBV_WR_RDMA_WRITE,
				  IBV_SEND_SIGNALED,
				  .wr.rdma = { (uintptr_t)target, rkey } };
	struct ibv_send_wr *bad;

	must_succeed(ibv_post_send(qp, &wr, &bad));
}

/* The completion of a raw WQE frees the unsignaled write before it. */
static void raw_wqes(void)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, DEPTH);
	struct mlx5dv_qp_init_attr vendor = { MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
					      .send_ops_flags = MLX5DV_QP_EX_WITH_RAW_WQE };
	struct mlx5_wqe_ctrl_seg nop[4] = { 0 };

	attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attr.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;

	struct ibv_qp *qp = must(mlx5dv_create_qp(rig.context, &attr, &vendor));
	struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(qp);

	rig_connect(&rig, qp, qp->qp_num);
	mlx5dv_set_ctrl_seg(nop, 0, MLX5_OPCODE_NOP, 0, qp->qp_num, MLX5_WQE_CTRL_CQ_UPDATE, 1, 0,
			    0);
	for (uint32_t i = 0; i < 3 * attr.cap.max_send_wr; i++) {
		ibv_wr_start(builder);
		builder->wr_flags = 0;
		ibv_wr_rdma_write(builder, rig.mr->rkey, (uintptr_t)rig.buffer + 64);
		ibv_wr_set_sge(builder, rig.mr->lkey, (uintptr_t)rig.buffer, 64);
		builder->wr_flags = IBV_SEND_SIGNALED;
		mlx5dv_wr_raw_wqe(mlx5dv_qp_ex_from_ibv_qp_ex(builder), nop);
		must_succeed(ibv_wr_complete(builder));
		must_succeed(rig_wait(rig.cq).status);
	}
}

static void create_deep_qp(uint32_t depth, uint32_t inline_data)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, DEPTH);

	attr.cap.max_send_wr = depth;
	attr.cap.max_inline_data = inline_data;
	must(ibv_create_qp_ex(rig.context, &attr));
}

static void deep_queue(void)
{
	create_deep_qp(16384, 0);
}

static void wide_queue(void)
{
	create_deep_qp(8192, 300);
}

static void deepest_queue(void)
{
	create_deep_qp(8192, 0);
}

static struct ibv_mr *register_page(void)
{
	static char pages[2][4096];
	static int used;

	return must(ibv_reg_mr(rig.pd, pages[used++], sizeof(*pages), RIG_ACCESS));
}

static void replace_region(struct ibv_mr *old)
{
	uint32_t key = old->lkey;

	must_succeed(ibv_dereg_mr(old));
	must(register_page()->lkey == key);
}

static void reused_rkey(void)
{
	struct ibv_mr *mr = register_page();
	struct ibv_mr stale = *mr;

	replace_region(mr);
	post_write(rig_loop(&rig, DEPTH), stale.addr, stale.rkey);
	rig_wait(rig.cq);
}

static void reused_lkey(void)
{
	struct ibv_qp *sender = create_qp();
	struct ibv_qp *receiver = create_qp();
	struct ibv_mr *mr = register_page();
	struct ibv_sge sge = { (uintptr_t)mr->addr, 256, mr->lkey };
	struct ibv_recv_wr *bad;

	connect_pair(sender, receiver);
	must_succeed(ibv_post_recv(receiver, &(struct ibv_recv_wr){ 9, NULL, &sge, 1 }, &bad));
	replace_region(mr);
	must_succeed(rig_send(&rig, sender, 1));
	rig_wait(rig.cq);
	rig_wait(rig.cq);
}

static void probes_dmabuf(void)
{
	must(!ibv_reg_dmabuf_mr(rig.pd, 0, 0, 0, -1, 0));
	exit(3);
}

static struct ibv_qp *create_dc(enum mlx5dv_dc_type type, struct ibv_srq *srq)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, DEPTH);
	struct mlx5dv_qp_init_attr vendor = { MLX5DV_QP_INIT_ATTR_MASK_DC,
					      .dc_init_attr = { type } };

	attr.qp_type = IBV_QPT_DRIVER;
	attr.srq = srq;
	attr.cap.max_recv_wr = attr.cap.max_recv_sge = 0;
	if (type == MLX5DV_DCTYPE_DCT) {
		vendor.dc_init_attr.dct_access_key = DC_KEY;
	} else {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_SEND;
	}

	struct ibv_qp *qp = must(mlx5dv_create_qp(rig.context, &attr, &vendor));
	const int masks[][3] = {
		{ IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		  IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER },
		{ IBV_QP_PKEY_INDEX | IBV_QP_PORT, IBV_QP_AV | IBV_QP_PATH_MTU,
		  IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			  IBV_QP_MAX_QP_RD_ATOMIC },
	};
	const int *mask = masks[type == MLX5DV_DCTYPE_DCI];
	struct ibv_qp_attr state = { .path_mtu = IBV_MTU_1024,
				     .qp_access_flags = RIG_ACCESS,
				     .ah_attr = rig.address,
				     .max_rd_atomic = 1,
				     .min_rnr_timer = 12,
				     .port_num = 1,
				     .timeout = 10,
				     .retry_cnt = 1 };

	for (int step = 0; step < 3 && mask[step]; step++) {
		state.qp_state = IBV_QPS_INIT + step;
		must_succeed(ibv_modify_qp(qp, &state, IBV_QP_STATE | mask[step]));
	}
	return qp;
}

/* A write at `offset`, or for -1 a send, to a DC target that has no receive. */
static void post_dc(int offset, bool target_stays)
{
	struct ibv_srq *srq =
		must(ibv_create_srq(rig.pd, &(struct ibv_srq_init_attr){ .attr = { DEPTH, 1 } }));
	struct ibv_qp *target = create_dc(MLX5DV_DCTYPE_DCT, srq);
	struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(create_dc(MLX5DV_DCTYPE_DCI, NULL));
	struct ibv_ah *ah = must(ibv_create_ah(rig.pd, &rig.address));
	uint32_t number = target->qp_num;

	if (!target_stays)
		must_succeed(ibv_destroy_qp(target));
	ibv_wr_start(builder);
	builder->wr_flags = IBV_SEND_SIGNALED;
	if (offset < 0)
		ibv_wr_send(builder);
	else
		ibv_wr_rdma_write(builder, rig.mr->rkey, (uintptr_t)rig.buffer + offset);
	mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(builder), ah, number, DC_KEY);
	ibv_wr_set_sge(builder, rig.mr->lkey, (uintptr_t)rig.buffer, 64);
	must_succeed(ibv_wr_complete(builder));
	rig_wait(rig.cq);
}

static void dc_write(void)
{
	post_dc(RIG_BUFFER - 64, true);
}

static void dc_write_past_the_end(void)
{
	post_dc(RIG_BUFFER - 32, true);
}

static void dc_target_gone(void)
{
	post_dc(0, false);
}

static void dc_no_receive(void)
{
	post_dc(-1, true);
}

#define CASE(function)              \
	{                           \
#function, function \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		CASE(raw_wqes),	      CASE(deep_queue),	   CASE(wide_queue),
		CASE(deepest_queue),  CASE(reused_rkey),   CASE(reused_lkey),
		CASE(probes_dmabuf),  CASE(dc_write),	   CASE(dc_write_past_the_end),
		CASE(dc_target_gone), CASE(dc_no_receive),
	};

	for (size_t i = 0; argc > 1 && i < COUNT(cases); i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			rig = rig_open(NULL);
			cases[i].run();
			return 0;
		}
	}
	errx(2, "no such case");
}
