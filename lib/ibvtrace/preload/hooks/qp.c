// SPDX-License-Identifier: MIT
/* Queue pairs. */
#include "../facts.h"
#include "../patch.h"
#include "create.h"
#include "ibvtrace/convert.h"

static void describe_queues(struct call *call, const struct ibv_qp_init_attr *attr)
{
	ibv_create_qp_event *event = (ibv_create_qp_event *)call->record;

	/* A vendor's hook has already said which type IBV_QPT_DRIVER stands for. */
	event->qp_type = event->qp_type ?: (int32_t)attr->qp_type;
	/* The library ignores what a type has no use for, so programs leave it unset. */
	if (attr->qp_type == IBV_QPT_XRC_RECV || event->ind_table)
		return;
	event->send_cq = serial(call, attr->send_cq);
	if (attr->qp_type != IBV_QPT_XRC_SEND) {
		event->recv_cq = serial(call, attr->recv_cq);
		event->srq = serial(call, attr->srq);
	}
	event->sq_sig_all = attr->sq_sig_all;
	GROUP_SET(event, max_send_wr, attr->cap);
	call_has(call, HAS_ATTRIBUTES);
}

void qp_begin(struct call *call, struct ibv_pd *pd, const struct ibv_qp_init_attr *attr)
{
	((ibv_create_qp_event *)call->record)->pd = serial(call, pd);
	if (attr)
		describe_queues(call, attr);
	call_enter(call);
}

void qp_ex_begin(struct call *call, struct ibv_context *context,
		 const struct ibv_qp_init_attr_ex *attr)
{
	ibv_create_qp_event *event = (ibv_create_qp_event *)call->record;
	uint32_t mask = attr ? attr->comp_mask : 0;

	event->context = serial(call, context);
	if (mask & IBV_QP_INIT_ATTR_XRCD)
		event->xrcd = serial(call, attr->xrcd);
	if (mask & IBV_QP_INIT_ATTR_IND_TABLE)
		event->ind_table = serial(call, attr->rwq_ind_tbl);
	if (mask & IBV_QP_INIT_ATTR_CREATE_FLAGS)
		event->create_flags = attr->create_flags;
	if (mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		event->send_ops_flags = attr->send_ops_flags;
	qp_begin(call, mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL,
		 (const struct ibv_qp_init_attr *)attr);
}

void qp_created(struct call *call, const struct ibv_qp_cap *granted, struct ibv_qp *qp)
{
	ibv_create_qp_event *event = (ibv_create_qp_event *)call->record;
	struct queue_shape shape = {
		.qp_type = event->qp_type,
		.signal_all = event->sq_sig_all,
		.send_ops = event->send_ops_flags,
		.maybe_extended = call->classes & CLASS_VENDOR,
	};

	if (got_pointer(call, qp)) {
		if (granted && record_has(&event->head.record, HAS_ATTRIBUTES))
			shape.cap = *granted;
		event->qp = call_created(call, KIND_QP, qp, &shape);
		event->qp_num = qp->qp_num;
		GROUP_SET(event, granted_send_wr, shape.cap);
	}
}

struct ibv_qp *qp_end(struct call *call, const struct ibv_qp_cap *granted, struct ibv_qp *qp)
{
	qp_created(call, granted, qp);
	call_return(call);
	return qp;
}

HOOK(ibv_create_qp, "IBVERBS_1.1");
struct ibv_qp *hook_ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	TRACE(ibv_create_qp);
	qp_begin(&call, pd, attr);
	return qp_end(&call, &attr->cap, real(ibv_create_qp)(pd, attr));
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	TRACE(ibv_create_qp_ex);
	qp_ex_begin(&call, context, attr);
	return qp_end(&call, &attr->cap, provider(context)->extended.create_qp_ex(context, attr));
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	TRACE(ibv_open_qp);
	event.context = serial(&call, context);
	if (attr && attr->comp_mask & IBV_QP_OPEN_ATTR_XRCD)
		event.xrcd = serial(&call, attr->xrcd);
	if (attr && attr->comp_mask & IBV_QP_OPEN_ATTR_TYPE)
		event.qp_type = attr->qp_type;
	call_enter(&call);
	return qp_end(&call, NULL, provider(context)->extended.open_qp(context, attr));
}

static void after_modify(struct call *call, struct ibv_qp *qp, const struct ibv_qp_attr *attr,
			 int mask)
{
	struct object *object = call->subject;

	if (mask & IBV_QP_AV)
		publish_ports_for(qp->context, &attr->ah_attr,
				  mask & IBV_QP_PATH_MTU ? attr->path_mtu : 0);
	track_qp_modified(object, (const void *)call->record);
	/* A DC target gets its number only on its way to RTR. */
	if (object->context && object->number != qp->qp_num) {
		object_set_number(object, qp->qp_num);
		((ibv_modify_qp_event *)call->record)->qp_num = qp->qp_num;
		call_has(call, HAS_NEW_QP_NUM);
	}
}

HOOK(ibv_modify_qp, "IBVERBS_1.1");
int hook_ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	TRACE(ibv_modify_qp);
	event.qp = changes(&call, qp);
	event.attr_mask = mask;
	if (attr)
		GROUP_SET(&event, qp_state,
			  convert_qp_attributes(attr, mask, &event.head.record.present));
	call_enter(&call);

	int status = real(ibv_modify_qp)(qp, attr, mask);
	bool changed = got_status(&call, status);

	if (changed && attr && object_alive(call.subject))
		after_modify(&call, qp, attr, mask);
	else if (call_failed(&call) && object_alive(call.subject))
		publish_ports(qp->context);
	call_return(&call);
	return status;
}

HOOK(ibv_query_qp, "IBVERBS_1.1");
int hook_ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		      struct ibv_qp_init_attr *init_attr)
{
	TRACE(ibv_query_qp);
	event.qp = serial(&call, qp);
	event.attr_mask = mask;
	call_enter(&call);

	int status = real(ibv_query_qp)(qp, attr, mask, init_attr);

	if (got_status(&call, status))
		GROUP_SET(&event, qp_state,
			  convert_qp_attributes(attr, mask, &event.head.record.present));
	call_return(&call);
	return status;
}

HOOK(ibv_destroy_qp, "IBVERBS_1.1");
int hook_ibv_destroy_qp(struct ibv_qp *qp)
{
	TRACE(ibv_destroy_qp);
	event.qp = destroys(&call, qp);
	event.unacked = call_unacked(&call);
	call_enter(&call);
	return finish_status(&call, real(ibv_destroy_qp)(qp));
}

static int modify_qp_rate_limit(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr)
{
	TRACE(ibv_modify_qp_rate_limit);
	event.qp = serial(&call, qp);
	if (attr) {
		event.rate_limit = attr->rate_limit;
		event.max_burst_sz = attr->max_burst_sz;
		event.typical_pkt_sz = attr->typical_pkt_sz;
	}
	call_enter(&call);
	return finish_status(&call, provider(qp->context)->extended.modify_qp_rate_limit(qp, attr));
}

HOOK(ibv_query_qp_data_in_order, "IBVERBS_1.14");
int hook_ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	TRACE(ibv_query_qp_data_in_order);
	event.qp = serial(&call, qp);
	event.opcode = opcode;
	event.flags = flags;
	call_enter(&call);
	return (int)finish_count(&call, real(ibv_query_qp_data_in_order)(qp, opcode, flags));
}

HOOK(ibv_set_ece, "IBVERBS_1.10");
int hook_ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	TRACE(ibv_set_ece);
	event.qp = serial(&call, qp);
	if (ece) {
		event.vendor_id = ece->vendor_id;
		event.options = ece->options;
	}
	call_enter(&call);
	return finish_status(&call, real(ibv_set_ece)(qp, ece));
}

HOOK(ibv_query_ece, "IBVERBS_1.10");
int hook_ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	TRACE(ibv_query_ece);
	event.qp = serial(&call, qp);
	call_enter(&call);

	int status = real(ibv_query_ece)(qp, ece);

	if (got_status(&call, status)) {
		event.vendor_id = ece->vendor_id;
		event.options = ece->options;
	}
	call_return(&call);
	return status;
}

PATCHER(KIND_CONTEXT, patch_qp_calls)(struct object *context)
{
	PATCH_EXTENDED(context, create_qp_ex, create_qp_ex);
	PATCH_EXTENDED(context, open_qp, open_qp);
	PATCH_EXTENDED(context, modify_qp_rate_limit, modify_qp_rate_limit);
}
