// SPDX-License-Identifier: MIT
/* The communication managers. */
#include <rdma/rdma_cma.h>
#include <stdlib.h>

#include "ibvtrace/convert.h"
#include "translator.h"

#define STORAGE_LIFETIME (250 * MILLISECOND)

/* An owner has this name for an id whose end has been announced. No kind of object has bit 63. */
static uint64_t ending_key(uint64_t id)
{
	return cm_key(id) | 1ULL << 63;
}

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

static void name_storage(const struct draft *draft, const struct probe_cm *cm, char *name)
{
	struct translator *translator = draft->translator;
	union rdmares_address peer;

	/* A controller's hundred queues end together. */
	if (translator->time - translator->storage_read_at > STORAGE_LIFETIME) {
		free(translator->storage.users);
		translator->storage = rdmares_read_storage();
		translator->storage_read_at = translator->time;
	}
	memcpy(&peer, &cm->destination, sizeof(peer));
	rdmares_name_storage(&translator->storage, draft->owner->module, &peer, name);
}

static bool ends_connection(const struct probe_cm *cm)
{
	if (cm->head.type != PROBE_CM_EVENT)
		return cm->head.type == PROBE_CM_DISCONNECT;
	return cm->event == RDMA_CM_EVENT_DISCONNECTED || cm->event == RDMA_CM_EVENT_ADDR_CHANGE ||
	       cm->event == RDMA_CM_EVENT_DEVICE_REMOVAL;
}

/* A connection may be older than the trace, so its first sign of ending says what it was. */
static void announce_end(const struct draft *draft, const struct probe_cm *cm)
{
	struct probe_qp qp = { .exists = true, cm->own_qp_num, IBV_QPT_RC };

	if (!*draft->owner->module || !cm->own_qp_num || !ends_connection(cm) ||
	    known_name(draft, ending_key(cm->id), NULL))
		return;

	cma_connection_end_event *record = draft_start(draft, EVENT_cma_connection_end);

	record->cm_id = name_cm_id(draft, cm);
	record->qp = name_qp(draft, &qp);
	record->src_addr = address_of(&cm->source);
	record->dst_addr = address_of(&cm->destination);
	record->event_type = (int32_t)cm->event;
	name_storage(draft, cm, record->serves);
	record->head.present = (cm->head.type == PROBE_CM_EVENT ? HAS_ATTRIBUTES : 0) |
			       (*record->serves ? HAS_HANDLE : 0);
	draft_publish(draft);
	set_name(draft->owner, ending_key(cm->id), record->cm_id);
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

	announce_end(draft, cm);

	struct record *record = draft_start(draft, info->id);

	/* Each of them begins with its id. */
	field_set(record, info->fields, name_cm_id(draft, cm));
	describe_call(draft, cm);
	if (info->tail)
		record_set_tail(draft->buffer, cm->private_data, cm->private_data_length);
	draft_publish(draft);
	if (cm->head.type == PROBE_CM_DESTROY_ID) {
		forget_name(draft->owner, cm_key(cm->id));
		forget_name(draft->owner, ending_key(cm->id));
	}
}

void translate_cm_event(const struct draft *draft)
{
	const struct probe_cm *cm = (const void *)draft->event;

	announce_end(draft, cm);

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
