// SPDX-License-Identifier: MIT
/* Completion queues and their channels. */
#include "../patch.h"
#include "create.h"

HOOK(ibv_create_comp_channel, "IBVERBS_1.0");
struct ibv_comp_channel *hook_ibv_create_comp_channel(struct ibv_context *context)
{
	TRACE(ibv_create_comp_channel);
	event.context = serial(&call, context);
	call_enter(&call);

	struct ibv_comp_channel *channel = real(ibv_create_comp_channel)(context);

	if (got_pointer(&call, channel)) {
		event.channel = creates(&call, channel);
		event.fd = channel->fd;
	}
	call_return(&call);
	return channel;
}

HOOK(ibv_destroy_comp_channel, "IBVERBS_1.0");
int hook_ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	TRACE(ibv_destroy_comp_channel);
	event.channel = destroys(&call, channel);
	call_enter(&call);
	return finish_status(&call, real(ibv_destroy_comp_channel)(channel));
}

HOOK(ibv_create_cq, "IBVERBS_1.1");
struct ibv_cq *hook_ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
				  struct ibv_comp_channel *channel, int comp_vector)
{
	TRACE(ibv_create_cq);
	event.context = serial(&call, context);
	event.cqe = cqe;
	event.channel = serial(&call, channel);
	event.comp_vector = comp_vector;
	call_has(&call, HAS_ATTRIBUTES);
	call_enter(&call);

	struct ibv_cq *cq = real(ibv_create_cq)(context, cqe, cq_context, channel, comp_vector);

	if (got_pointer(&call, cq)) {
		event.cq = creates(&call, cq);
		event.granted_cqe = cq->cqe;
	}
	call_return(&call);
	return cq;
}

void cq_ex_begin(struct call *call, struct ibv_context *context,
		 const struct ibv_cq_init_attr_ex *attr)
{
	ibv_create_cq_event *event = (ibv_create_cq_event *)call->record;

	event->context = serial(call, context);
	if (attr) {
		event->cqe = (int32_t)attr->cqe;
		event->channel = serial(call, attr->channel);
		event->comp_vector = (int32_t)attr->comp_vector;
		event->wc_flags = attr->wc_flags;
		if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS)
			event->flags = attr->flags;
		if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
			event->parent_domain = serial(call, attr->parent_domain);
		call_has(call, HAS_ATTRIBUTES);
	}
	call_enter(call);
}

struct ibv_cq_ex *cq_ex_end(struct call *call, struct ibv_cq_ex *cq)
{
	ibv_create_cq_event *event = (ibv_create_cq_event *)call->record;

	if (got_pointer(call, cq)) {
		event->cq =
			call_created(call, KIND_CQ, cq, &(struct queue_shape){ .extended = true });
		event->granted_cqe = cq->cqe;
	}
	call_return(call);
	return cq;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	TRACE(ibv_create_cq_ex);
	cq_ex_begin(&call, context, attr);
	return cq_ex_end(&call, provider(context)->extended.create_cq_ex(context, attr));
}

HOOK(ibv_resize_cq, "IBVERBS_1.1");
int hook_ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	TRACE(ibv_resize_cq);
	event.cq = changes(&call, cq);
	event.cqe = cqe;
	call_enter(&call);

	int status = real(ibv_resize_cq)(cq, cqe);

	if (got_status(&call, status))
		event.granted_cqe = cq->cqe;
	call_return(&call);
	return status;
}

static int modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
	TRACE(ibv_modify_cq);
	event.cq = changes(&call, cq);
	if (attr) {
		event.cq_count = attr->moderate.cq_count;
		event.cq_period = attr->moderate.cq_period;
		call_has(&call, attr->attr_mask & PROGRAM_MASK);
	}
	call_enter(&call);
	return finish_status(&call, provider(cq->context)->extended.modify_cq(cq, attr));
}

HOOK(ibv_destroy_cq, "IBVERBS_1.1");
int hook_ibv_destroy_cq(struct ibv_cq *cq)
{
	TRACE(ibv_destroy_cq);
	event.cq = destroys(&call, cq);
	if (call.subject) {
		event.unacked = call_unacked(&call);
		event.unacked_cq_events = (int32_t)load_relaxed(call.subject->unacked_cq_events);
		event.empty_polls =
			object_alive(call.subject) ? call.subject->live->empty_polls : 0;
	}
	call_enter(&call);
	return finish_status(&call, real(ibv_destroy_cq)(cq));
}

PATCHER(KIND_CONTEXT, patch_cq_calls)(struct object *context)
{
	PATCH_EXTENDED(context, create_cq_ex, create_cq_ex);
	PATCH_EXTENDED(context, modify_cq, modify_cq);
}
