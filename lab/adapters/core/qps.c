// SPDX-License-Identifier: MIT
/* The commands on QPs, after Linux's core/uverbs_cmd.c. */
#include <errno.h>

#include "commands.h"
#include "events.h"
#include "ports.h"

#define PSN_MASK 0xffffff

int create_qp(struct command *command)
{
	const struct ib_uverbs_ex_create_qp *in = extended_request(command);
	struct ib_uverbs_ex_create_qp_resp *out = command->out;
	struct object *context = command->context;
	struct object *pd = object_find(context, KIND_PD, in->pd_handle);
	struct object *send_cq = object_find(context, KIND_CQ, in->send_cq_handle);
	struct object *recv_cq = object_find(context, KIND_CQ, in->recv_cq_handle);
	struct object *srq = in->is_srq ? object_find(context, KIND_SRQ, in->srq_handle) : NULL;

	if (!pd || !send_cq || !recv_cq || (in->is_srq && !srq))
		return EINVAL;

	struct object *qp = object_create(KIND_QP, context);

	if (!qp)
		return ENOMEM;
	object_set_pd(qp, pd);
	object_hold(qp, send_cq);
	object_hold(qp, recv_cq);
	object_hold(qp, srq);
	qp->user_handle = in->user_handle;
	qp->qp.send_cq = send_cq->handle;
	qp->qp.recv_cq = recv_cq->handle;
	qp->qp.srq = srq ? srq->handle : 0;
	qp->qp.signals_all = in->sq_sig_all;
	qp->qp.cap = (struct ibv_qp_cap){
		.max_send_wr = in->max_send_wr,
		.max_recv_wr = in->max_recv_wr,
		.max_send_sge = in->max_send_sge,
		.max_recv_sge = in->max_recv_sge,
		.max_inline_data = in->max_inline_data,
	};

	int error = driver.create_qp(command, qp, in->qp_type);

	out->response_length = sizeof(*out);
	out->base = (struct ib_uverbs_create_qp_resp){
		.qp_handle = qp->handle,
		.qpn = qp->number,
		.max_send_wr = in->max_send_wr,
		.max_recv_wr = in->max_recv_wr,
		.max_send_sge = in->max_send_sge,
		.max_recv_sge = in->max_recv_sge,
		.max_inline_data = in->max_inline_data,
	};
	return queue_finish(qp, error);
}

void qp_enter(struct object *qp, enum ibv_qp_state state)
{
	if (state == IBV_QPS_ERR && qp->qp.state != IBV_QPS_ERR && qp->qp.srq &&
	    qp->qp.transport != TRANSPORT_DCT)
		event_raise(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
	if (state == IBV_QPS_RESET) {
		qp->qp.send.next = 0;
		qp->qp.recv.next = 0;
		qp->qp.retrying_since = 0;
	}
	qp->qp.state = state;
}

static void store_attributes(struct ib_uverbs_modify_qp *attr, const struct ib_uverbs_modify_qp *in)
{
	const uint32_t mask = in->attr_mask;

	if (mask & IBV_QP_AV)
		attr->dest = in->dest;
	if (mask & IBV_QP_QKEY)
		attr->qkey = in->qkey;
	if (mask & IBV_QP_RQ_PSN)
		attr->rq_psn = in->rq_psn & PSN_MASK;
	if (mask & IBV_QP_SQ_PSN)
		attr->sq_psn = in->sq_psn & PSN_MASK;
	if (mask & IBV_QP_DEST_QPN)
		attr->dest_qp_num = in->dest_qp_num;
	if (mask & IBV_QP_ACCESS_FLAGS)
		attr->qp_access_flags = in->qp_access_flags;
	if (mask & IBV_QP_PATH_MTU)
		attr->path_mtu = in->path_mtu;
	if (mask & IBV_QP_MAX_QP_RD_ATOMIC)
		attr->max_rd_atomic = in->max_rd_atomic;
	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC)
		attr->max_dest_rd_atomic = in->max_dest_rd_atomic;
	if (mask & IBV_QP_MIN_RNR_TIMER)
		attr->min_rnr_timer = in->min_rnr_timer % 32;
	if (mask & IBV_QP_PORT)
		attr->port_num = in->port_num;
	if (mask & IBV_QP_TIMEOUT)
		attr->timeout = in->timeout % 32;
	if (mask & IBV_QP_RETRY_CNT)
		attr->retry_cnt = in->retry_cnt % 8;
	if (mask & IBV_QP_RNR_RETRY)
		attr->rnr_retry = in->rnr_retry % 8;
}

int modify_qp(struct command *command)
{
	const struct ib_uverbs_modify_qp *in = command->in;
	struct ib_uverbs_ex_modify_qp_resp *out = command->out;
	struct object *qp = object_find(command->context, KIND_QP, in->qp_handle);
	const uint32_t mask = in->attr_mask;

	if (!qp || (mask & IBV_QP_PORT && in->port_num != 1) ||
	    (mask & IBV_QP_PKEY_INDEX && in->pkey_index))
		return EINVAL;

	enum ibv_qp_state from = mask & IBV_QP_CUR_STATE ? in->cur_qp_state : qp->qp.state;
	enum ibv_qp_state to = mask & IBV_QP_STATE ? in->qp_state : from;
	int error = 0;

	if (mask & IBV_QP_AV) {
		/* DC names its peers in each request, so only its own address is looked at. */
		struct ib_uverbs_qp_dest address = in->dest;
		const struct port *port = &device_of(qp)->port;

		if ((qp->qp.transport == TRANSPORT_DCI || qp->qp.transport == TRANSPORT_DCT) &&
		    port_has_gid(port, address.sgid_index))
			memcpy(address.dgid, &port->gids[address.sgid_index], sizeof(address.dgid));
		error = address_check(device_of(qp), &address);
	}
	if (!error && !transition_is_legal(qp->qp.transport, from, to, mask))
		error = EINVAL;
	error = error ?: driver.modify_qp(command, qp);
	if (error)
		return error;
	store_attributes(&qp->qp.attr, in);
	if (to == IBV_QPS_SQD && mask & IBV_QP_EN_SQD_ASYNC_NOTIFY && in->en_sqd_async_notify)
		event_raise(qp, IBV_EVENT_SQ_DRAINED);
	qp_enter(qp, to);
	out->response_length = sizeof(*out);
	return 0;
}

int query_qp(struct command *command)
{
	const struct ib_uverbs_query_qp *in = command->in;
	const struct object *found = object_find(command->context, KIND_QP, in->qp_handle);

	if (!found)
		return EINVAL;

	const struct qp *qp = &found->qp;

	*(struct ib_uverbs_query_qp_resp *)command->out = (struct ib_uverbs_query_qp_resp){
		.dest = qp->attr.dest,
		.max_send_wr = qp->cap.max_send_wr,
		.max_recv_wr = qp->cap.max_recv_wr,
		.max_send_sge = qp->cap.max_send_sge,
		.max_recv_sge = qp->cap.max_recv_sge,
		.max_inline_data = qp->cap.max_inline_data,
		.qkey = qp->attr.qkey,
		.rq_psn = qp->attr.rq_psn,
		.sq_psn = qp->attr.sq_psn,
		.dest_qp_num = qp->attr.dest_qp_num,
		.qp_access_flags = qp->attr.qp_access_flags,
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		.path_mtu = qp->attr.path_mtu,
		.max_rd_atomic = qp->attr.max_rd_atomic,
		.max_dest_rd_atomic = qp->attr.max_dest_rd_atomic,
		.min_rnr_timer = qp->attr.min_rnr_timer,
		.port_num = qp->attr.port_num,
		.timeout = qp->attr.timeout,
		.retry_cnt = qp->attr.retry_cnt,
		.rnr_retry = qp->attr.rnr_retry,
		.sq_sig_all = qp->signals_all,
	};
	return 0;
}
