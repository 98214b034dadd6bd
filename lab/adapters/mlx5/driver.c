// SPDX-License-Identifier: MIT
/* The part of Linux's hw/mlx5 that answers the classic commands. */
#include <errno.h>
#include <rdma/mlx5-abi.h>

#include "core/ports.h"
#include "mlx5.h"

#define WIDTH_4X 2
#define SPEED_HDR 64
#define CLOCK_KHZ 1000000

static void open_context(struct command *command)
{
	*(struct mlx5_ib_alloc_ucontext_resp *)command->driver_out =
		(struct mlx5_ib_alloc_ucontext_resp){
			.qp_tab_size = 1 << 18,
			.bf_reg_size = 512,
			.cache_line_size = 64,
			.max_sq_desc_sz = MAX_SEND_WQE,
			.max_rq_desc_sz = MAX_RECV_WQE,
			.max_send_wqebb = 1 << LOG_MAX_QUEUE,
			.max_recv_wr = 1 << LOG_MAX_QUEUE,
			.max_srq_recv_wr = 1 << LOG_MAX_QUEUE,
			.num_ports = 1,
			.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_DUMP_FILL_MKEY,
			.response_length = sizeof(struct mlx5_ib_alloc_ucontext_resp),
			.cqe_version = 1,
			.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE |
					 MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
			.log_uar_size = 12,
			.num_uars_per_page = 1,
			.num_dyn_bfregs = 1024,
			.dump_fill_mkey = NULL_KEY,
		};
}

static void query_device(struct command *command)
{
	struct ib_uverbs_ex_query_device_resp *out = command->out;

	out->max_dm_size = DM_SIZE;
	out->timestamp_mask = INT64_MAX;
	out->hca_core_clock = CLOCK_KHZ;
	out->odp_caps.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
	out->odp_caps.per_transport_caps.rc_odp_caps =
		IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE |
		IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC | IBV_ODP_SUPPORT_SRQ_RECV;
	out->odp_caps.per_transport_caps.ud_odp_caps = IBV_ODP_SUPPORT_SEND;
}

static void query_port(struct ib_uverbs_query_port_resp *port)
{
	port->max_msg_sz = 1 << LOG_MAX_MESSAGE;
	port->max_vl_num = 4;
	port->active_width = WIDTH_4X;
	port->active_speed = SPEED_HDR;
}

static void alloc_pd(struct command *command, struct object *pd)
{
	((struct mlx5_ib_alloc_pd_resp *)command->driver_out)->pdn = pd->handle;
}

/* libmlx5 asks only on RoCE, for the peer's MAC address. The model routes by GID. */
static int create_ah(struct command *command, struct object *ah)
{
	struct mlx5_ib_create_ah_resp *out = command->driver_out;

	*out = (struct mlx5_ib_create_ah_resp){
		.response_length = sizeof(*out),
		.dmac = { 2, 0, 0, 0, 0, ah->ah_gid.raw[15] },
	};
	return 0;
}

static int create_cq(struct command *command, struct object *cq)
{
	const struct mlx5_ib_create_cq *in = command->driver_in;
	struct ring *ring = &cq->cq.ring;

	if (in->cqe_size != 64 && in->cqe_size != 128)
		return EINVAL;
	if (in->cqe_comp_en)
		return EOPNOTSUPP;
	ring->entries = in->buf_addr;
	ring->doorbell = in->db_addr;
	ring->stride = in->cqe_size;
	/* libmlx5 asks for one entry less than its ring has. */
	ring->count++;
	cq_start(cq);
	((struct mlx5_ib_create_cq_resp *)command->driver_out)->cqn = cq->handle;
	return 0;
}

static uint32_t power_of_two(uint32_t least)
{
	return least <= 1 ? 1 : 2U << (31 - __builtin_clz(least - 1));
}

static int create_srq(struct command *command, struct object *srq)
{
	const struct ib_uverbs_create_srq *request = command->in;
	const struct mlx5_ib_create_srq *in = command->driver_in;
	uint32_t segments = 1 + (request->max_sge ?: 1);

	srq->srq.ring = (struct ring){
		.entries = in->buf_addr,
		.doorbell = in->db_addr,
		.count = power_of_two(request->max_wr + 1),
		.stride = power_of_two(segments * sizeof(struct mlx5_wqe_data_seg)),
	};
	((struct mlx5_ib_create_srq_resp *)command->driver_out)->srqn = srq->handle;
	return 0;
}

static int set_transport(struct qp *qp, uint8_t qp_type, uint32_t flags)
{
	if (qp_type == IBV_QPT_RC)
		qp->transport = TRANSPORT_RC;
	else if (qp_type == IBV_QPT_UC)
		qp->transport = TRANSPORT_UC;
	else if (qp_type == IBV_QPT_UD)
		qp->transport = TRANSPORT_UD;
	else if (qp_type != IBV_QPT_DRIVER)
		return EOPNOTSUPP;
	else if (flags & MLX5_QP_FLAG_TYPE_DCI)
		qp->transport = TRANSPORT_DCI;
	else if (flags & MLX5_QP_FLAG_TYPE_DCT && qp->srq)
		qp->transport = TRANSPORT_DCT;
	else
		return EINVAL;
	return 0;
}

static int create_qp(struct command *command, struct object *object, uint8_t qp_type)
{
	const struct mlx5_ib_create_qp *in = command->driver_in;
	struct qp *qp = &object->qp;
	int error = set_transport(qp, qp_type, in->flags);

	if (error)
		return error;
	if (in->sq_wqe_count > 1 << LOG_MAX_QUEUE || in->rq_wqe_count > 1 << LOG_MAX_QUEUE)
		return EINVAL;
	qp->user_index = in->uidx;
	qp->dc_key = in->access_key;
	/* A DC target has no rings, and gets its number only at RTR. */
	if (qp->transport == TRANSPORT_DCT)
		return 0;
	qp->recv = (struct ring){
		.entries = in->buf_addr,
		.doorbell = in->db_addr + MLX5_RCV_DBR * sizeof(uint32_t),
		.count = in->rq_wqe_count,
		.stride = 1 << in->rq_wqe_shift,
	};
	qp->send = (struct ring){
		.entries = in->buf_addr + (uint64_t)qp->recv.count * qp->recv.stride,
		.doorbell = in->db_addr + MLX5_SND_DBR * sizeof(uint32_t),
		.count = in->sq_wqe_count,
		.stride = MLX5_SEND_WQE_BB,
	};
	((struct mlx5_ib_create_qp_resp *)command->driver_out)->bfreg_index = 1;
	return number_assign(object) ? 0 : ENOMEM;
}

static int modify_qp(struct command *command, struct object *qp)
{
	const struct ib_uverbs_modify_qp *in = command->in;
	struct mlx5_ib_modify_qp_resp *out = command->driver_out;
	const uint32_t mask = in->attr_mask;

	if ((mask & IBV_QP_MAX_QP_RD_ATOMIC && in->max_rd_atomic > 1 << LOG_MAX_READS) ||
	    (mask & IBV_QP_MAX_DEST_RD_ATOMIC && in->max_dest_rd_atomic > 1 << LOG_MAX_READS) ||
	    (mask & IBV_QP_PATH_MTU && (in->path_mtu < IBV_MTU_256 || in->path_mtu > IBV_MTU_4096)))
		return EINVAL;
	if (qp->qp.transport == TRANSPORT_DCT && in->qp_state == IBV_QPS_RTR) {
		if (!number_assign(qp))
			return ENOMEM;
		qp->qp.attr.max_dest_rd_atomic = 1 << LOG_MAX_READS;
		out->response_length = offsetof(struct mlx5_ib_modify_qp_resp, ece_options);
		out->dctn = qp->number;
	}
	return 0;
}

static bool has_work(const struct object *queue)
{
	if (queue->kind == KIND_CQ)
		return cq_has_event(queue);
	return send_queue_has_work(queue) || receive_queue_must_flush(queue);
}

static bool work(struct object *queue)
{
	if (queue->kind == KIND_CQ) {
		cq_notify(queue);
		return true;
	}

	bool has_sent = send_queue_run(queue);

	if (!receive_queue_must_flush(queue))
		return has_sent;
	receive_queue_flush(queue);
	return true;
}

const struct driver driver = {
	.name = "mlx5",
	.limits = {
		.fw_ver = 20ULL << 32,
		.max_mr_size = UINT64_MAX,
		.page_size_cap = ~0xfffULL,
		.vendor_id = 0x2c9,
		.vendor_part_id = 4123,
		.device_cap_flags = IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
				    IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_MEM_WINDOW |
				    IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_MEM_MGT_EXTENSIONS,
		.max_qp = 1 << 18,
		.max_qp_wr = 1 << LOG_MAX_QUEUE,
		.max_sge = 30,
		.max_sge_rd = 30,
		.max_cq = 1 << 24,
		.max_cqe = (1 << LOG_MAX_CQ) - 1,
		.max_mr = 1 << 24,
		.max_mw = 1 << 24,
		.max_pd = 1 << 23,
		.max_qp_rd_atom = 1 << LOG_MAX_READS,
		.max_res_rd_atom = 1 << 22,
		.max_qp_init_rd_atom = 1 << LOG_MAX_READS,
		.atomic_cap = IBV_ATOMIC_HCA,
		.max_ah = INT32_MAX,
		.max_srq = 1 << 23,
		.max_srq_wr = (1 << LOG_MAX_QUEUE) - 1,
		.max_srq_sge = 31,
		.max_pkeys = 1,
		.phys_port_cnt = 1,
	},
	.access_flags = (IBV_ACCESS_HUGETLB << 1) - 1,
	.caches_keys = true,
	.open = open_context,
	.query_device = query_device,
	.query_port = query_port,
	.alloc_pd = alloc_pd,
	.create_ah = create_ah,
	.create_cq = create_cq,
	.create_srq = create_srq,
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.method = mlx5_method,
	.has_work = has_work,
	.work = work,
};
