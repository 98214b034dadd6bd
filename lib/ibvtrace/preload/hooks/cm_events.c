// SPDX-License-Identifier: MIT
/* librdmacm's events. */
#include "../call.h"
#include "cm.h"
#include "ibvtrace/convert.h"

static bool is_datagram(const struct rdma_cm_event *got)
{
	return got->event == RDMA_CM_EVENT_MULTICAST_JOIN ||
	       got->event == RDMA_CM_EVENT_MULTICAST_ERROR || got->id->qp_type == IBV_QPT_UD;
}

/* The kernel pads private data with zeroes, so its own length is not known. */
static void describe_private_data(struct call *call, const uint8_t *data, size_t length)
{
	while (data && length && !data[length - 1])
		length--;
	call_set_tail(call, data, length);
}

static void describe_parameters(struct call *call, const struct rdma_cm_event *got)
{
	rdma_get_cm_event_event *event = (rdma_get_cm_event_event *)call->record;
	const struct rdma_conn_param *connection = &got->param.conn;
	const struct rdma_ud_param *datagram = &got->param.ud;
	enum rdma_cm_event_type type = got->event;

	if (type == RDMA_CM_EVENT_MULTICAST_JOIN ||
	    (type == RDMA_CM_EVENT_ESTABLISHED && is_datagram(got))) {
		event->qp_num = datagram->qp_num;
		event->qkey = datagram->qkey;
		GROUP_SET(event, ah_port_num, convert_vector(&datagram->ah_attr));
		call_has(call, HAS_QP_NUM | HAS_DATAGRAM | grh_bit(&datagram->ah_attr));
	} else if (!is_datagram(got) && connection->qp_num &&
		   (type == RDMA_CM_EVENT_CONNECT_REQUEST ||
		    type == RDMA_CM_EVENT_CONNECT_RESPONSE || type == RDMA_CM_EVENT_ESTABLISHED)) {
		event->qp_num = connection->qp_num;
		GROUP_SET(event, responder_resources, convert_parameters(connection));
		call_has(call, HAS_QP_NUM | HAS_CONNECTION);
	}

	/* In a multicast event the pointer is the program's own context, and points to no data. */
	if (type >= RDMA_CM_EVENT_CONNECT_REQUEST && type <= RDMA_CM_EVENT_ESTABLISHED)
		describe_private_data(call, connection->private_data, connection->private_data_len);
}

/* A request and its new id, which the calls beneath may already have met. */
static void describe_request(struct call *call, const struct rdma_cm_event *got)
{
	rdma_get_cm_event_event *event = (rdma_get_cm_event_event *)call->record;
	struct object *known = object_find(KIND_CM_ID, got->id);

	event->listen_id = serial(call, got->listen_id);
	call_has(call, HAS_LISTENER);
	if (object_alive(known) && known->adopted && known->kept.count < 2)
		event->cm_id = changes(call, got->id);
	else
		event->cm_id = creates(call, got->id);
}

/* The id whose destruction waits for the event's acknowledgement. */
static struct object *charged_id(struct call *call, const struct rdma_cm_event *got)
{
	bool request = got->event == RDMA_CM_EVENT_CONNECT_REQUEST;
	struct object *id =
		call->traced ? object_find(KIND_CM_ID, request ? got->listen_id : got->id) : NULL;

	return object_alive(id) ? id : NULL;
}

HOOK(rdma_get_cm_event, "RDMACM_1.0");
int hook_rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **out)
{
	TRACE(rdma_get_cm_event);
	event.cm_channel = serial(&call, channel);
	call_enter(&call);

	int status = real(rdma_get_cm_event)(channel, out);

	if (got_status(&call, status)) {
		const struct rdma_cm_event *got = *out;

		event.event_type = got->event;
		event.status = got->status;
		event.event_address = (uintptr_t)got;
		if (got->event == RDMA_CM_EVENT_CONNECT_REQUEST)
			describe_request(&call, got);
		else
			event.cm_id = changes(&call, got->id);
		event.src_addr = convert_address(rdma_get_local_addr(got->id), ANY_LENGTH);
		event.dst_addr = convert_address(rdma_get_peer_addr(got->id), ANY_LENGTH);
		event.context = serial(&call, got->id->verbs);
		call_has(&call, (event.dst_addr.family ? HAS_ADDR : 0) |
					(event.context ? HAS_CONTEXT : 0));
		describe_parameters(&call, got);
		count_unacked(charged_id(&call, got), 1);
	}
	call_return(&call);
	return status;
}

HOOK(rdma_ack_cm_event, "RDMACM_1.0");
int hook_rdma_ack_cm_event(struct rdma_cm_event *got)
{
	TRACE(rdma_ack_cm_event);
	/* The id of a request may be gone by now, which is no mistake: it is only named. */
	if (got && call.traced) {
		event.cm_id = serial_of(object_find(KIND_CM_ID, got->id));
		event.event_type = got->event;
		event.event_address = (uintptr_t)got;
		count_unacked(charged_id(&call, got), -1);
	}
	call_enter(&call);
	return finish_status(&call, real(rdma_ack_cm_event)(got));
}
