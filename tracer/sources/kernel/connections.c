/* The communication managers. */
#include "ibvtrace/convert.h"
#include "translator.h"

static struct net_address address_of(const struct probe_address *address)
{
	struct sockaddr_storage aligned = { 0 };

	memcpy(&aligned, address, sizeof(*address));
	return convert_address((const struct sockaddr *)&aligned, sizeof(*address));
}

static struct connection_parameters parameters_of(const struct probe_cm *cm)
{
	return (struct connection_parameters){ cm->responder_resources, cm->initiator_depth,
					       cm->retry_count, cm->rnr_retry_count };
}

static void describe_binding(const struct draft *draft, const struct probe_cm *cm)
{
	cma_bind_addr_event *call = (void *)draft->buffer;

	call->addr = address_of(&cm->destination);
	call->bound = address_of(&cm->source);
	call->context = name_context(draft);
	call->head.record.present = call->context ? HAS_CONTEXT : 0;
}

static void describe_offer(const struct draft *draft, const struct probe_cm *cm)
{
	cma_connect_event *call = (void *)draft->buffer;

	name_qp(draft, &cm->qp);
	call->qp_num = cm->qp_num;
	call->head.record.present = cm->has_parameters ? HAS_CONNECTION : 0;
	GROUP_SET(call, responder_resources, parameters_of(cm));
}

static void describe_call(const struct draft *draft, const struct probe_cm *cm)
{
	cma_resolve_addr_event *resolve = (void *)draft->buffer;
	cma_resolve_route_event *route = (void *)draft->buffer;
	cma_listen_event *listen = (void *)draft->buffer;

	switch (cm->head.type) {
	case PROBE_CM_BIND_ADDR:
		describe_binding(draft, cm);
		break;
	case PROBE_CM_RESOLVE_ADDR:
		resolve->dst_addr = address_of(&cm->destination);
		resolve->timeout_ms = cm->number;
		break;
	case PROBE_CM_RESOLVE_ROUTE:
		route->timeout_ms = cm->number;
		break;
	case PROBE_CM_LISTEN:
		listen->backlog = cm->number;
		listen->bound = address_of(&cm->source);
		break;
	case PROBE_CM_CONNECT:
	case PROBE_CM_ACCEPT:
		describe_offer(draft, cm);
		break;
	default:
		break;
	}
}

void translate_cm_call(const struct draft *draft)
{
	static const enum event_id ids[PROBE_EVENT_TYPES] = {
		[PROBE_CM_BIND_ADDR] = EVENT_cma_bind_addr,
		[PROBE_CM_RESOLVE_ADDR] = EVENT_cma_resolve_addr,
		[PROBE_CM_RESOLVE_ROUTE] = EVENT_cma_resolve_route,
		[PROBE_CM_LISTEN] = EVENT_cma_listen,
		[PROBE_CM_CONNECT] = EVENT_cma_connect,
		[PROBE_CM_ACCEPT] = EVENT_cma_accept,
		[PROBE_CM_REJECT] = EVENT_cma_reject,
		[PROBE_CM_DISCONNECT] = EVENT_cma_disconnect,
		[PROBE_CM_DESTROY_ID] = EVENT_cma_destroy_id,
	};
	const struct probe_cm *cm = (const void *)draft->event;
	const struct event_info *info = event_info(ids[cm->head.type]);
	struct record *record = draft_start(draft, info->id);

	/* Each of them begins with its id. */
	field_set(record, info->fields, name_cm_id(draft, cm));
	describe_call(draft, cm);
	if (info->tail)
		record_set_tail(draft->buffer, cm->private_data, cm->private_data_length);
	draft_publish(draft);
	if (cm->head.type == PROBE_CM_DESTROY_ID)
		forget_name(draft->owner, cm_key(cm->id));
}

void translate_cm_event(const struct draft *draft)
{
	const struct probe_cm *cm = (const void *)draft->event;
	cma_event_event *call = draft_start(draft, EVENT_cma_event);
	uint32_t *present = &call->head.record.present;

	call->event_type = (int32_t)cm->event;
	call->cm_id = name_cm_id(draft, cm);
	call->status = cm->number;
	call->src_addr = address_of(&cm->source);
	call->dst_addr = address_of(&cm->destination);
	call->context = name_context(draft);
	call->qp_num = cm->qp_num;
	GROUP_SET(call, responder_resources, parameters_of(cm));
	*present = HAS_ADDR | (call->context ? HAS_CONTEXT : 0);
	if (cm->has_parameters)
		*present |= HAS_CONNECTION | HAS_QP_NUM;
	record_set_tail(draft->buffer, cm->private_data, cm->private_data_length);
	draft_publish(draft);
}

void translate_send_rej(const struct draft *draft)
{
	const struct probe_send_rej *event = (const void *)draft->event;
	ib_send_cm_rej_event *record = draft_start(draft, EVENT_ib_send_cm_rej);

	record->context = name_context(draft);
	record->reason = (int32_t)event->reason;
	record->local_comm_id = event->local_id;
	record->remote_comm_id = event->remote_id;
	draft_publish(draft);
}
