// SPDX-License-Identifier: MIT
/* Receive queues outside a QP: SRQs, and the work queues of receive-side scaling. */
#include "../patch.h"
#include "../queue.h"
#include "create.h"

static void srq_begin(struct call *call, struct ibv_pd *pd, const struct ibv_srq_init_attr *init)
{
	ibv_create_srq_event *event = (ibv_create_srq_event *)call->record;

	event->pd = serial(call, pd);
	if (init) {
		event->max_wr = init->attr.max_wr;
		event->max_sge = init->attr.max_sge;
		event->srq_limit = init->attr.srq_limit;
		call_has(call, HAS_ATTRIBUTES);
	}
	call_enter(call);
}

static struct ibv_srq *srq_end(struct call *call, const struct ibv_srq_attr *granted,
			       struct ibv_srq *srq)
{
	ibv_create_srq_event *event = (ibv_create_srq_event *)call->record;

	if (got_pointer(call, srq)) {
		struct queue_shape shape = {
			.cap = { .max_recv_wr = granted->max_wr, .max_recv_sge = granted->max_sge },
			/* Completions of the other types name no QP of this process. */
			.unmatched = event->srq_type != IBV_SRQT_BASIC,
		};

		event->srq = call_created(call, KIND_SRQ, srq, &shape);
		event->granted_wr = granted->max_wr;
		event->granted_sge = granted->max_sge;
	}
	call_return(call);
	return srq;
}

HOOK(ibv_create_srq, "IBVERBS_1.1");
struct ibv_srq *hook_ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	TRACE(ibv_create_srq);
	srq_begin(&call, pd, init);
	return srq_end(&call, &init->attr, real(ibv_create_srq)(pd, init));
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *init)
{
	TRACE(ibv_create_srq_ex);
	event.context = serial(&call, context);
	if (init->comp_mask & IBV_SRQ_INIT_ATTR_TYPE)
		event.srq_type = init->srq_type;
	if (init->comp_mask & IBV_SRQ_INIT_ATTR_XRCD)
		event.xrcd = serial(&call, init->xrcd);
	if (init->comp_mask & IBV_SRQ_INIT_ATTR_CQ)
		event.cq = serial(&call, init->cq);
	srq_begin(&call, init->comp_mask & IBV_SRQ_INIT_ATTR_PD ? init->pd : NULL,
		  (struct ibv_srq_init_attr *)init);
	return srq_end(&call, &init->attr,
		       provider(context)->extended.create_srq_ex(context, init));
}

HOOK(ibv_modify_srq, "IBVERBS_1.1");
int hook_ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	TRACE(ibv_modify_srq);
	event.srq = changes(&call, srq);
	event.attr_mask = mask;
	if (attr) {
		event.max_wr = attr->max_wr;
		event.srq_limit = attr->srq_limit;
		call_has(&call, mask & PROGRAM_MASK);
	}
	call_enter(&call);
	return finish_status(&call, real(ibv_modify_srq)(srq, attr, mask));
}

HOOK(ibv_query_srq, "IBVERBS_1.1");
int hook_ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	TRACE(ibv_query_srq);
	event.srq = serial(&call, srq);
	call_enter(&call);

	int status = real(ibv_query_srq)(srq, attr);

	if (got_status(&call, status))
		GROUP_SET(&event, max_wr, *attr);
	call_return(&call);
	return status;
}

static int get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
	TRACE(ibv_get_srq_num);
	event.srq = serial(&call, srq);
	call_enter(&call);

	int status = provider(srq->context)->extended.get_srq_num(srq, number);

	if (got_status(&call, status))
		event.srq_num = *number;
	call_return(&call);
	return status;
}

HOOK(ibv_destroy_srq, "IBVERBS_1.1");
int hook_ibv_destroy_srq(struct ibv_srq *srq)
{
	TRACE(ibv_destroy_srq);
	event.srq = destroys(&call, srq);
	event.unacked = call_unacked(&call);
	call_enter(&call);
	return finish_status(&call, real(ibv_destroy_srq)(srq));
}

static int post_srq_ops(struct ibv_srq *srq, struct ibv_ops_wr *op, struct ibv_ops_wr **bad)
{
	TRACE(ibv_post_srq_ops);
	event.srq = serial(&call, srq);
	if (op) {
		event.wr_id = op->wr_id;
		event.opcode = op->opcode;
	}
	if (op && op->opcode == IBV_WR_TAG_ADD) {
		event.tag = op->tm.add.tag;
		event.mask = op->tm.add.mask;
		event.recv_wr_id = op->tm.add.recv_wr_id;
	}
	for (struct ibv_ops_wr *each = op; each && event.operations < UINT16_MAX; each = each->next)
		event.operations++;
	call_enter(&call);
	return finish_status(&call, provider(srq->context)->extended.post_srq_ops(srq, op, bad));
}

void wq_begin(struct call *call, struct ibv_context *context, const struct ibv_wq_init_attr *attr)
{
	ibv_create_wq_event *event = (ibv_create_wq_event *)call->record;

	event->context = serial(call, context);
	if (attr) {
		event->pd = serial(call, attr->pd);
		event->cq = serial(call, attr->cq);
		event->max_wr = attr->max_wr;
		event->max_sge = attr->max_sge;
		if (attr->comp_mask & IBV_WQ_INIT_ATTR_FLAGS)
			event->create_flags = attr->create_flags;
	}
	call_enter(call);
}

struct ibv_wq *wq_end(struct call *call, const struct ibv_wq_init_attr *attr, struct ibv_wq *wq)
{
	ibv_create_wq_event *event = (ibv_create_wq_event *)call->record;

	if (got_pointer(call, wq)) {
		struct queue_shape shape = {
			.cap = { .max_recv_wr = attr->max_wr, .max_recv_sge = attr->max_sge },
		};

		event->wq = call_created(call, KIND_WQ, wq, &shape);
		event->wq_num = wq->wq_num;
		event->granted_wr = attr->max_wr;
		event->granted_sge = attr->max_sge;
	}
	call_return(call);
	return wq;
}

static struct ibv_wq *create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr)
{
	TRACE(ibv_create_wq);
	wq_begin(&call, context, attr);
	return wq_end(&call, attr, provider(context)->extended.create_wq(context, attr));
}

static int modify_wq(struct ibv_wq *wq, struct ibv_wq_attr *attr)
{
	TRACE(ibv_modify_wq);
	event.wq = changes(&call, wq);
	if (attr) {
		GROUP_SET(&event, attr_mask, *attr);
		call_has(&call, attr->attr_mask);
	}
	call_enter(&call);

	int status = provider(wq->context)->extended.modify_wq(wq, attr);

	if (got_status(&call, status) && object_alive(call.subject) &&
	    event.attr_mask & IBV_WQ_ATTR_STATE && event.wq_state == IBV_WQS_RESET)
		queues_reset(call.subject);
	call_return(&call);
	return status;
}

static int destroy_wq(struct ibv_wq *wq)
{
	TRACE(ibv_destroy_wq);
	event.wq = destroys(&call, wq);
	event.unacked = call_unacked(&call);
	call_enter(&call);
	return finish_status(&call, provider(wq->context)->extended.destroy_wq(wq));
}

static struct ibv_rwq_ind_table *create_table(struct ibv_context *context,
					      struct ibv_rwq_ind_table_init_attr *attr)
{
	TRACE(ibv_create_rwq_ind_table);
	event.context = serial(&call, context);
	event.log_ind_tbl_size = attr ? attr->log_ind_tbl_size : 0;
	call_enter(&call);
	return finish_created(&call, event.ind_table,
			      provider(context)->extended.create_rwq_ind_table(context, attr));
}

static int destroy_table(struct ibv_rwq_ind_table *table)
{
	TRACE(ibv_destroy_rwq_ind_table);
	event.ind_table = destroys(&call, table);
	call_enter(&call);
	return finish_status(&call,
			     provider(table->context)->extended.destroy_rwq_ind_table(table));
}

PATCHER(KIND_CONTEXT, patch_srq_calls)(struct object *context)
{
	PATCH_EXTENDED(context, create_srq_ex, create_srq_ex);
	PATCH_EXTENDED(context, get_srq_num, get_srq_num);
	PATCH_EXTENDED(context, post_srq_ops, post_srq_ops);
	PATCH_EXTENDED(context, create_wq, create_wq);
	PATCH_EXTENDED(context, modify_wq, modify_wq);
	PATCH_EXTENDED(context, destroy_wq, destroy_wq);
	PATCH_EXTENDED(context, create_rwq_ind_table, create_table);
	PATCH_EXTENDED(context, destroy_rwq_ind_table, destroy_table);
}
