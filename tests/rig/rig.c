// SPDX-License-Identifier: MIT
#include "rig.h"

#include <sched.h>

#define MESSAGE 64

struct ibv_device *rig_find(struct ibv_device **list, const char *name)
{
	while (*list && name && strcmp((*list)->name, name) != 0)
		list++;
	if (!*list)
		errx(2, "no device %s", name ?: "at all");
	return *list;
}

struct rig rig_open(const char *device)
{
	struct ibv_device **list = must(ibv_get_device_list(NULL));
	struct ibv_context *context = must(ibv_open_device(rig_find(list, device)));

	ibv_free_device_list(list);
	return rig_on(context);
}

struct rig rig_on(struct ibv_context *context)
{
	struct rig rig = { context, must(ibv_alloc_pd(context)) };
	const bool is_efa = context->device->node_type == IBV_NODE_UNSPECIFIED;
	struct ibv_port_attr port;

	rig.buffer = must(calloc(1, RIG_BUFFER));
	rig.mr = must(ibv_reg_mr(rig.pd, rig.buffer, RIG_BUFFER,
				 is_efa ? RIG_ACCESS & ~IBV_ACCESS_REMOTE_ATOMIC : RIG_ACCESS));
	rig.cq = must(ibv_create_cq(context, 255, NULL, NULL, 0));
	must_succeed(ibv_query_port(context, 1, &port));
	rig.address = (struct ibv_ah_attr){ .dlid = port.lid, .port_num = 1 };
	if (port.link_layer == IBV_LINK_LAYER_ETHERNET || is_efa) {
		const uint8_t index = is_efa ? 0 : 1;

		rig.address.is_global = 1;
		rig.address.grh = (struct ibv_global_route){ .sgid_index = index, .hop_limit = 64 };
		must_succeed(ibv_query_gid(context, 1, index, &rig.address.grh.dgid));
	}
	return rig;
}

void rig_close(struct rig *rig)
{
	must_succeed(ibv_destroy_cq(rig->cq));
	must_succeed(ibv_dereg_mr(rig->mr));
	must_succeed(ibv_dealloc_pd(rig->pd));
	must_succeed(ibv_close_device(rig->context));
	free(rig->buffer);
}

struct ibv_qp_init_attr_ex rig_qp_attr(const struct rig *rig, uint32_t depth)
{
	return (struct ibv_qp_init_attr_ex){
		.send_cq = rig->cq,
		.recv_cq = rig->cq,
		.cap = { depth, depth, 2, 2, MESSAGE },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = rig->pd,
	};
}

void rig_connect(const struct rig *rig, struct ibv_qp *qp, uint32_t peer)
{
	const bool is_srd = qp->qp_type == IBV_QPT_DRIVER;
	const int connected[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
	};
	const int datagram[] = { IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0,
				 IBV_QP_SQ_PSN | (is_srd ? IBV_QP_RNR_RETRY : 0) };
	bool is_datagram = qp->qp_type == IBV_QPT_UD || is_srd;
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_1024,
		.qkey = RIG_QKEY,
		.rq_psn = 0x10,
		.sq_psn = 0x10,
		.dest_qp_num = peer,
		.qp_access_flags = RIG_ACCESS,
		.ah_attr = rig->address,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 12,
		.port_num = 1,
		.timeout = 20,
		.retry_cnt = 7,
		/* As libfabric does, let an SRD send fail when the peer has no receive. */
		.rnr_retry = is_srd ? 3 : 7,
	};

	for (int step = 0; step < 3; step++) {
		attr.qp_state = IBV_QPS_INIT + step;
		must_succeed(ibv_modify_qp(
			qp, &attr, IBV_QP_STATE | (is_datagram ? datagram : connected)[step]));
	}
}

struct ibv_qp *rig_loop(const struct rig *rig, uint32_t depth)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(rig, depth);
	struct ibv_qp *qp = must(ibv_create_qp_ex(rig->context, &attr));

	rig_connect(rig, qp, qp->qp_num);
	return qp;
}

void rig_move(struct ibv_qp *qp, enum ibv_qp_state state)
{
	must_succeed(ibv_modify_qp(qp, &(struct ibv_qp_attr){ state }, IBV_QP_STATE));
}

static int post(const struct rig *rig, struct ibv_qp *qp, uint64_t wr_id, enum ibv_wr_opcode opcode)
{
	struct ibv_sge sge = rig_sge(rig, MESSAGE);
	struct ibv_send_wr wr = { wr_id,
				  NULL,
				  &sge,
				  1,
				  opcode,
				  IBV_SEND_SIGNALED,
				  .wr.rdma = { sge.addr + MESSAGE, rig->mr->rkey } };
	struct ibv_send_wr *bad;

	return ibv_post_send(qp, &wr, &bad);
}

int rig_write(const struct rig *rig, struct ibv_qp *qp, uint64_t wr_id)
{
	return post(rig, qp, wr_id, IBV_WR_RDMA_WRITE);
}

int rig_send(const struct rig *rig, struct ibv_qp *qp, uint64_t wr_id)
{
	return post(rig, qp, wr_id, IBV_WR_SEND);
}

int rig_receive(const struct rig *rig, struct ibv_qp *qp, uint64_t wr_id)
{
	struct ibv_sge sge = rig_sge(rig, 2 * MESSAGE);
	struct ibv_recv_wr wr = { wr_id, NULL, &sge, 1 };
	struct ibv_recv_wr *bad;

	return ibv_post_recv(qp, &wr, &bad);
}

struct ibv_wc rig_wait(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &wc)))
		sched_yield();
	must(count == 1);
	return wc;
}

void rig_traffic(const struct rig *rig, struct ibv_qp *qp, uint64_t first, uint64_t count)
{
	for (uint64_t wr_id = first; wr_id < first + count; wr_id++) {
		must_succeed(rig_write(rig, qp, wr_id));
		must_succeed(rig_wait(rig->cq).status);
	}
}
