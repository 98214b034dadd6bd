// SPDX-License-Identifier: MIT
/* Asynchronous events, and the events of completion channels. */
#include "../call.h"
#include "../facts.h"
#include "../inject/inject.h"
#include "../patch.h"

/* Laid out as the last fields of both events that have an element. */
struct element {
	uint32_t qp;
	uint32_t cq;
	uint32_t srq;
	uint32_t wq;
	uint32_t port_num;
};

/* Also counts the event against its object, which cannot be destroyed until it is acknowledged. */
static struct element describe_element(struct call *call, const struct ibv_async_event *event,
				       int change)
{
	struct element element = { 0 };

	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		element.cq = changes(call, event->element.cq);
		call_has(call, HAS_CQ);
		break;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		element.qp = changes(call, event->element.qp);
		call_has(call, HAS_QP);
		break;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		element.srq = changes(call, event->element.srq);
		call_has(call, HAS_SRQ);
		break;
	case IBV_EVENT_WQ_FATAL:
		element.wq = changes(call, event->element.wq);
		call_has(call, HAS_WQ);
		break;
	case IBV_EVENT_DEVICE_FATAL:
		break;
	default:
		element.port_num = event->element.port_num;
		call_has(call, HAS_PORT);
	}
	count_unacked(call->subject, change);
	return element;
}

HOOK(ibv_get_async_event, "IBVERBS_1.1");
int hook_ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *async)
{
	TRACE(ibv_get_async_event);
	event.context = serial(&call, context);
	call_enter(&call);

	int status = call.traced && tracer.injects ?
			     inject_get_async_event(&call.is_changed, context, async,
						    real(ibv_get_async_event)) :
			     real(ibv_get_async_event)(context, async);

	if (got_status(&call, status)) {
		event.event_type = async->event_type;
		GROUP_SET(&event, qp, describe_element(&call, async, 1));
		if (record_has(&event.head.record, HAS_PORT))
			publish_ports(context);
	}
	call_return(&call);
	return status;
}

HOOK(ibv_ack_async_event, "IBVERBS_1.1");
void hook_ibv_ack_async_event(struct ibv_async_event *async)
{
	TRACE(ibv_ack_async_event);
	if (async) {
		event.event_type = async->event_type;
		GROUP_SET(&event, qp, describe_element(&call, async, -1));
		call.effect = EFFECT_NONE;
	}
	call_enter(&call);
	if (!call.traced || !tracer.injects || !inject_takes_ack(async))
		real(ibv_ack_async_event)(async);
	finish_void(&call);
}

static uint32_t count_cq_events(struct call *call, struct ibv_cq *cq, uint32_t change)
{
	struct object *object = call_object(call, KIND_CQ, cq);

	if (object)
		__atomic_add_fetch(&object->unacked_cq_events, change, __ATOMIC_RELAXED);
	return serial_of(object);
}

HOOK(ibv_get_cq_event, "IBVERBS_1.1");
int hook_ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	TRACE(ibv_get_cq_event);
	event.channel = serial(&call, channel);
	call_enter(&call);

	int status = real(ibv_get_cq_event)(channel, cq, cq_context);

	if (got_status(&call, status))
		event.cq = count_cq_events(&call, *cq, 1);
	call_return(&call);
	return status;
}

HOOK(ibv_ack_cq_events, "IBVERBS_1.1");
void hook_ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	TRACE(ibv_ack_cq_events);
	event.cq = count_cq_events(&call, cq, -nevents);
	event.nevents = nevents;
	call_enter(&call);
	real(ibv_ack_cq_events)(cq, nevents);
	finish_void(&call);
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	TRACE(ibv_req_notify_cq);

	struct object *object = call_object(&call, KIND_CQ, cq);

	event.cq = serial_of(object);
	event.solicited_only = solicited_only;
	call_enter(&call);

	int status = provider(cq->context)->ops.req_notify_cq(cq, solicited_only);
	bool armed = got_status(&call, status);

	call_return(&call);
	/* After the record, so that another thread's poll cannot seem to come before the arming. */
	if (armed && object)
		store_release(object->live->armed, 1);
	return status;
}

PATCHER(KIND_CONTEXT, patch_event_calls)(struct object *context)
{
	PATCH_OP(context, req_notify_cq, req_notify_cq);
}
