// SPDX-License-Identifier: MIT
/*
 * The vendors' own calls, through the real libmlx5 and libefa. A family is named for its adapter.
 */
#include <infiniband/efadv.h>
#include <infiniband/mlx5dv.h>
#include <sched.h>

#include "predict.h"

static struct ibv_qp_init_attr_ex with_send_builder(const struct rig *rig)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(rig, 32);

	attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attr.send_ops_flags = IBV_QP_EX_WITH_SEND;
	return attr;
}

static void build_send(const struct rig *rig, struct ibv_qp_ex *qp, uint64_t wr_id)
{
	ibv_wr_start(qp);
	qp->wr_id = wr_id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp);
	ibv_wr_set_sge(qp, rig->mr->lkey, (uintptr_t)rig->buffer, 8);
}

/* libmlx5 rewrites the QP's wr_complete() as its state changes, and the hook must survive that. */
static void two_lives(const struct rig *rig, struct ibv_qp *qp, struct ibv_cq_ex *cq)
{
	for (int life = 1; life <= 2; life++) {
		rig_connect(rig, qp, qp->qp_num);
		must_succeed(rig_receive(rig, qp, 1));
		predict("ibv_post_recv(qp1, wr_id=0x1, *) [recv #%d]", life);
		build_send(rig, ibv_qp_to_qp_ex(qp), 2);
		must_succeed(ibv_wr_complete(ibv_qp_to_qp_ex(qp)));
		predict("ibv_post_send(qp1, opcode=SEND, wr_id=0x2, length=8, send_flags=SIGNALED, sg_list=[{%p+8, lkey=%#x}]) [send #%d]",
			rig->buffer, rig->mr->lkey, life);
		sched_yield();
		must_succeed(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }));
		must_succeed(ibv_next_poll(cq));
		ibv_end_poll(cq);
		predict("completion(cq2, qp1, wr_id=0x1, status=SUCCESS, opcode=RECV*) [recv #%d after *]",
			life);
		predict("completion(cq2, qp1, wr_id=0x2, status=SUCCESS, opcode=SEND) [send #%d after *]",
			life);
		rig_move(qp, IBV_QPS_RESET);
	}
}

static void mlx5(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct mlx5dv_context_attr with_devx = { .flags = MLX5DV_CONTEXT_FLAGS_DEVX };

	predict("ibv_get_device_list() = *");
	predict("mlx5dv_open_device(device=\"mlx5_0\"*) = context1");

	struct rig rig = rig_on(mlx5dv_open_device(list[0], &with_devx));
	struct ibv_cq_ex *cq = mlx5dv_create_cq(
		rig.context, &(struct ibv_cq_init_attr_ex){ 7, .wc_flags = IBV_WC_EX_WITH_QP_NUM },
		NULL);

	predict("mlx5dv_create_cq(context1, cqe=7, wc_flags=QP_NUM) = cq2 {granted_cqe=7}");
	rig.cq = ibv_cq_ex_to_cq(cq);

	struct ibv_qp_init_attr_ex attr = with_send_builder(&rig);
	struct ibv_qp *qp = mlx5dv_create_qp(rig.context, &attr, NULL);

	predict("mlx5dv_create_qp(context1, pd1, qp_type=RC, *, send_ops_flags=SEND) = qp1 {qp_num=%u, *}",
		qp->qp_num);
	two_lives(&rig, qp, cq);

	struct mlx5dv_mkey *key = must(mlx5dv_create_mkey(&(struct mlx5dv_mkey_init_attr){
		rig.pd, MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT, .max_entries = 4 }));

	predict("mlx5dv_create_mkey ...");
	predict("  devx_create_mkey(pd1) = mr2 {lkey=%#x, *}", key->lkey);
	predict("mlx5dv_create_mkey(pd1*) = * {lkey=%#x, rkey=%#x}", key->lkey, key->rkey);
	mlx5dv_devx_alloc_uar(rig.context, MLX5DV_UAR_ALLOC_TYPE_NC);
	predict("mlx5dv_devx_alloc_uar(context1, flags=0x1) = 0x*");
	mlx5dv_alloc_dm(rig.context, &(struct ibv_alloc_dm_attr){ 64 },
			&(struct mlx5dv_alloc_dm_attr){ 0 });
	predict("mlx5dv_alloc_dm(context1, length=64) = dm1");
	mlx5dv_create_wq(rig.context, &(struct ibv_wq_init_attr){ NULL, 0, 4, 1, rig.pd, rig.cq },
			 NULL);
	predict("mlx5dv_create_wq(context1, pd1, cq2, max_wr=4, max_sge=1) = NULL EOPNOTSUPP (*)");
}

static void efa(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_qp_init_attr_ex attr = with_send_builder(&rig);
	struct efadv_qp_init_attr srd = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD };
	struct ibv_ah *ah = ibv_create_ah(rig.pd, &rig.address);

	predict("ibv_create_ah(*) = ah1");
	attr.qp_type = IBV_QPT_DRIVER;
	attr.cap.max_inline_data = 0;

	struct ibv_qp_ex *qp =
		ibv_qp_to_qp_ex(must(efadv_create_qp_ex(rig.context, &attr, &srd, sizeof(srd))));

	predict("efadv_create_qp_ex(context1, pd1, qp_type=SRD, *) = qp1 {*}");
	rig_connect(&rig, &qp->qp_base, 0);
	build_send(&rig, qp, 1);
	ibv_wr_set_ud_addr(qp, ah, 40, 0x22);
	must_succeed(ibv_wr_complete(qp));
	predict("ibv_post_send(qp1, opcode=SEND, wr_id=0x1, length=8, send_flags=SIGNALED, ah1, remote_qpn=40, remote_qkey=0x22, sg_list=[*]) [send #1]");
	ibv_destroy_qp(efadv_create_driver_qp(rig.pd, (struct ibv_qp_init_attr *)&attr, 0));
	predict("efadv_create_driver_qp(pd1, qp_type=SRD, *) = qp2 {*}");
	predict("ibv_destroy_qp(qp2) = 0");
	efadv_create_cq(rig.context, &(struct ibv_cq_init_attr_ex){ 3 },
			&(struct efadv_cq_init_attr){ 0 }, sizeof(struct efadv_cq_init_attr));
	predict("efadv_create_cq(context1, cqe=3) = cq2 {granted_cqe=4}");
}

const struct family families[] = {
	{ "mlx5", mlx5 },
	{ "efa", efa },
	{ 0 },
};
