// SPDX-License-Identifier: MIT
/* librdmacm: from binding to disconnecting. */
#include "../call.h"
#include "cm.h"
#include "ibvtrace/convert.h"

HOOK(rdma_bind_addr, "RDMACM_1.0");
int hook_rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	TRACE(rdma_bind_addr);
	event.cm_id = changes(&call, id);
	event.addr = convert_address(addr, ANY_LENGTH);
	call_enter(&call);

	int status = real(rdma_bind_addr)(id, addr);

	if (got_status(&call, status)) {
		event.bound = convert_address(rdma_get_local_addr(id), ANY_LENGTH);
		event.context = serial(&call, id->verbs);
		call_has(&call, event.context ? HAS_CONTEXT : 0);
	}
	call_return(&call);
	return status;
}

HOOK(rdma_resolve_addr, "RDMACM_1.0");
int hook_rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *source,
			   struct sockaddr *destination, int timeout_ms)
{
	TRACE(rdma_resolve_addr);
	event.cm_id = changes(&call, id);
	event.src_addr = convert_address(source, ANY_LENGTH);
	event.dst_addr = convert_address(destination, ANY_LENGTH);
	event.timeout_ms = timeout_ms;
	call_enter(&call);
	return finish_status(&call, real(rdma_resolve_addr)(id, source, destination, timeout_ms));
}

HOOK(rdma_resolve_route, "RDMACM_1.0");
int hook_rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	TRACE(rdma_resolve_route);
	event.cm_id = serial(&call, id);
	event.timeout_ms = timeout_ms;
	call_enter(&call);
	return finish_status(&call, real(rdma_resolve_route)(id, timeout_ms));
}

HOOK(rdma_listen, "RDMACM_1.0");
int hook_rdma_listen(struct rdma_cm_id *id, int backlog)
{
	TRACE(rdma_listen);
	event.cm_id = changes(&call, id);
	event.backlog = backlog;
	call_enter(&call);

	int status = real(rdma_listen)(id, backlog);

	if (got_status(&call, status))
		event.bound = convert_address(rdma_get_local_addr(id), ANY_LENGTH);
	call_return(&call);
	return status;
}

HOOK(rdma_get_request, "RDMACM_1.0");
int hook_rdma_get_request(struct rdma_cm_id *listener, struct rdma_cm_id **id)
{
	TRACE(rdma_get_request);
	event.listen_id = serial(&call, listener);
	call_enter(&call);

	int status = real(rdma_get_request)(listener, id);

	if (got_status(&call, status))
		event.cm_id = serial(&call, *id);
	call_return(&call);
	return status;
}

/* The private data is copied: it may be an event's, which a synchronous id frees in the call. */
static void connect_begin(struct call *call, struct rdma_cm_id *id,
			  const struct rdma_conn_param *param, uint8_t data[UINT8_MAX])
{
	rdma_connect_event *event = (rdma_connect_event *)call->record;

	event->cm_id = changes(call, id);
	if (param) {
		GROUP_SET(event, responder_resources, convert_parameters(param));
		call_has(call, HAS_CONNECTION);
		if (param->private_data)
			call_set_tail(call,
				      memcpy(data, param->private_data, param->private_data_len),
				      param->private_data_len);
		/* The library takes it from the id's QP, if that has one. */
		if (object_alive(call->subject) && !id->qp)
			event->qp_num = param->qp_num;
	}
	call_enter(call);
}

HOOK(rdma_connect, "RDMACM_1.0");
int hook_rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	uint8_t data[UINT8_MAX];

	TRACE(rdma_connect);
	connect_begin(&call, id, param, data);
	return finish_status(&call, real(rdma_connect)(id, param));
}

HOOK(rdma_accept, "RDMACM_1.0");
int hook_rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	uint8_t data[UINT8_MAX];

	TRACE(rdma_accept);
	connect_begin(&call, id, param, data);
	return finish_status(&call, real(rdma_accept)(id, param));
}

HOOK(rdma_reject, "RDMACM_1.0");
int hook_rdma_reject(struct rdma_cm_id *id, const void *data, uint8_t length)
{
	TRACE(rdma_reject);
	event.cm_id = changes(&call, id);
	call_set_tail(&call, data, length);
	call_enter(&call);
	return finish_status(&call, real(rdma_reject)(id, data, length));
}

HOOK(rdma_reject_ece, "RDMACM_1.3");
int hook_rdma_reject_ece(struct rdma_cm_id *id, const void *data, uint8_t length)
{
	TRACE(rdma_reject_ece);
	event.cm_id = changes(&call, id);
	call_set_tail(&call, data, length);
	call_enter(&call);
	return finish_status(&call, real(rdma_reject_ece)(id, data, length));
}

HOOK(rdma_establish, "RDMACM_1.2");
int hook_rdma_establish(struct rdma_cm_id *id)
{
	TRACE(rdma_establish);
	event.cm_id = changes(&call, id);
	call_enter(&call);
	return finish_status(&call, real(rdma_establish)(id));
}

HOOK(rdma_disconnect, "RDMACM_1.0");
int hook_rdma_disconnect(struct rdma_cm_id *id)
{
	TRACE(rdma_disconnect);
	event.cm_id = changes(&call, id);
	call_enter(&call);
	return finish_status(&call, real(rdma_disconnect)(id));
}

HOOK(rdma_notify, "RDMACM_1.0");
int hook_rdma_notify(struct rdma_cm_id *id, enum ibv_event_type type)
{
	TRACE(rdma_notify);
	event.cm_id = serial(&call, id);
	event.event_type = type;
	call_enter(&call);
	return finish_status(&call, real(rdma_notify)(id, type));
}

HOOK(rdma_init_qp_attr, "RDMACM_1.2");
int hook_rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask)
{
	TRACE(rdma_init_qp_attr);
	event.cm_id = serial(&call, id);
	event.qp_state = attr ? attr->qp_state : IBV_QPS_UNKNOWN;
	call_enter(&call);

	int status = real(rdma_init_qp_attr)(id, attr, mask);

	if (got_status(&call, status))
		event.attr_mask = *mask;
	call_return(&call);
	return status;
}

HOOK(rdma_join_multicast, "RDMACM_1.0");
int hook_rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *addr, void *context)
{
	TRACE(rdma_join_multicast);
	event.cm_id = changes(&call, id);
	event.addr = convert_address(addr, ANY_LENGTH);
	call_enter(&call);
	return finish_status(&call, real(rdma_join_multicast)(id, addr, context));
}

HOOK(rdma_join_multicast_ex, "RDMACM_1.1");
int hook_rdma_join_multicast_ex(struct rdma_cm_id *id, struct rdma_cm_join_mc_attr_ex *attr,
				void *context)
{
	TRACE(rdma_join_multicast_ex);
	event.cm_id = changes(&call, id);
	if (attr && attr->comp_mask & RDMA_CM_JOIN_MC_ATTR_ADDRESS)
		event.addr = convert_address(attr->addr, ANY_LENGTH);
	if (attr && attr->comp_mask & RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS)
		event.join_flags = (int32_t)attr->join_flags;
	call_enter(&call);
	return finish_status(&call, real(rdma_join_multicast_ex)(id, attr, context));
}

HOOK(rdma_leave_multicast, "RDMACM_1.0");
int hook_rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *addr)
{
	TRACE(rdma_leave_multicast);
	event.cm_id = changes(&call, id);
	event.addr = convert_address(addr, ANY_LENGTH);
	event.unacked = call_unacked(&call);
	call_enter(&call);
	return finish_status(&call, real(rdma_leave_multicast)(id, addr));
}

HOOK(rdma_set_local_ece, "RDMACM_1.3");
int hook_rdma_set_local_ece(struct rdma_cm_id *id, struct ibv_ece *ece)
{
	TRACE(rdma_set_local_ece);
	event.cm_id = serial(&call, id);
	if (ece) {
		event.vendor_id = ece->vendor_id;
		event.options = ece->options;
	}
	call_enter(&call);
	return finish_status(&call, real(rdma_set_local_ece)(id, ece));
}

HOOK(rdma_get_remote_ece, "RDMACM_1.3");
int hook_rdma_get_remote_ece(struct rdma_cm_id *id, struct ibv_ece *ece)
{
	TRACE(rdma_get_remote_ece);
	event.cm_id = serial(&call, id);
	call_enter(&call);

	int status = real(rdma_get_remote_ece)(id, ece);

	if (got_status(&call, status)) {
		event.vendor_id = ece->vendor_id;
		event.options = ece->options;
	}
	call_return(&call);
	return status;
}
