// SPDX-License-Identifier: MIT
/* librdmacm: channels, ids, addresses, and the queues that belong to an id. */
#include <rdma/rdma_verbs.h>

#include "../call.h"
#include "../facts.h"
#include "ibvtrace/convert.h"

HOOK(rdma_create_event_channel, "RDMACM_1.0");
struct rdma_event_channel *hook_rdma_create_event_channel(void)
{
	TRACE(rdma_create_event_channel);
	call_enter(&call);

	struct rdma_event_channel *channel = real(rdma_create_event_channel)();

	if (got_pointer(&call, channel)) {
		event.cm_channel = creates(&call, channel);
		event.fd = channel->fd;
	} else if (call.traced) {
		publish_subsystem("rdma_cm");
	}
	call_return(&call);
	return channel;
}

HOOK(rdma_destroy_event_channel, "RDMACM_1.0");
void hook_rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	TRACE(rdma_destroy_event_channel);
	event.cm_channel = destroys(&call, channel);
	call_enter(&call);
	real(rdma_destroy_event_channel)(channel);
	finish_void(&call);
}

HOOK(rdma_create_id, "RDMACM_1.0");
int hook_rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
			enum rdma_port_space ps)
{
	TRACE(rdma_create_id);
	event.cm_channel = serial(&call, channel);
	event.ps = ps;
	call_enter(&call);

	int status = real(rdma_create_id)(channel, id, context, ps);

	if (got_status(&call, status))
		event.cm_id = creates(&call, *id);
	call_return(&call);
	return status;
}

HOOK(rdma_destroy_id, "RDMACM_1.0");
int hook_rdma_destroy_id(struct rdma_cm_id *id)
{
	TRACE(rdma_destroy_id);
	event.cm_id = destroys(&call, id);
	/* The library acknowledges the event that a synchronous id holds. */
	if (object_alive(call.subject) && call_unacked(&call))
		event.unacked = call_unacked(&call) - !!id->event;
	call_enter(&call);
	return finish_status(&call, real(rdma_destroy_id)(id));
}

HOOK(rdma_create_ep, "RDMACM_1.0");
int hook_rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *info, struct ibv_pd *pd,
			struct ibv_qp_init_attr *attr)
{
	TRACE(rdma_create_ep);
	event.pd = serial(&call, pd);
	if (info) {
		event.src_addr = convert_address(info->ai_src_addr, info->ai_src_len);
		event.dst_addr = convert_address(info->ai_dst_addr, info->ai_dst_len);
		event.ai_flags = info->ai_flags;
	}
	call_enter(&call);

	int status = real(rdma_create_ep)(id, info, pd, attr);

	/* The id is created inside the library, and first seen in the calls beneath this one. */
	if (got_status(&call, status))
		event.cm_id = changes(&call, *id);
	call_return(&call);
	return status;
}

HOOK(rdma_destroy_ep, "RDMACM_1.0");
void hook_rdma_destroy_ep(struct rdma_cm_id *id)
{
	TRACE(rdma_destroy_ep);
	event.cm_id = serial(&call, id);
	call_enter(&call);
	real(rdma_destroy_ep)(id);
	finish_void(&call);
}

HOOK(rdma_migrate_id, "RDMACM_1.0");
int hook_rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
	TRACE(rdma_migrate_id);
	event.cm_id = changes(&call, id);
	event.cm_channel = serial(&call, channel);
	event.unacked = call_unacked(&call);
	call_enter(&call);
	return finish_status(&call, real(rdma_migrate_id)(id, channel));
}

HOOK(rdma_set_option, "RDMACM_1.0");
int hook_rdma_set_option(struct rdma_cm_id *id, int level, int name, void *value, size_t length)
{
	TRACE(rdma_set_option);
	event.cm_id = serial(&call, id);
	event.option = LEVELLED_OPTION(level, name);
	event.optlen = length;
	call_enter(&call);

	int status = real(rdma_set_option)(id, level, name, value, length);

	if (got_status(&call, status) && (length == 1 || length == sizeof(int))) {
		event.value = length == 1 ? *(uint8_t *)value : *(int *)value;
		call_has(&call, HAS_ATTRIBUTES);
	}
	call_return(&call);
	return status;
}

HOOK(rdma_get_devices, "RDMACM_1.0");
struct ibv_context **hook_rdma_get_devices(int *num_devices)
{
	TRACE(rdma_get_devices);
	call_enter(&call);

	struct ibv_context **list = real(rdma_get_devices)(num_devices);

	if (got_pointer(&call, list)) {
		while (list[event.num_devices])
			event.num_devices++;
	}
	call_return(&call);
	return list;
}

HOOK(rdma_free_devices, "RDMACM_1.0");
void hook_rdma_free_devices(struct ibv_context **list)
{
	TRACE(rdma_free_devices);
	call_enter(&call);
	real(rdma_free_devices)(list);
	finish_void(&call);
}

HOOK(rdma_getaddrinfo, "RDMACM_1.0");
int hook_rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
			  struct rdma_addrinfo **found)
{
	TRACE(rdma_getaddrinfo);
	call_set_tail(&call, node, node ? strlen(node) : 0);
	set_label(event.service, service);
	if (hints) {
		event.ai_flags = hints->ai_flags;
		event.ai_port_space = hints->ai_port_space;
	}
	call_enter(&call);

	int status = real(rdma_getaddrinfo)(node, service, hints, found);

	if (got_status(&call, status)) {
		event.src_addr = convert_address((*found)->ai_src_addr, (*found)->ai_src_len);
		event.dst_addr = convert_address((*found)->ai_dst_addr, (*found)->ai_dst_len);
		call_has(&call, (event.src_addr.family ? HAS_SOURCE : 0) |
					(event.dst_addr.family ? HAS_ADDR : 0));
	}
	/* Other results are getaddrinfo()'s own codes. */
	if (status != -1)
		event.head.error = 0;
	call_return(&call);
	return status;
}

HOOK(rdma_freeaddrinfo, "RDMACM_1.0");
void hook_rdma_freeaddrinfo(struct rdma_addrinfo *info)
{
	TRACE(rdma_freeaddrinfo);
	call_enter(&call);
	real(rdma_freeaddrinfo)(info);
	finish_void(&call);
}

static __be16 finish_port(struct call *call, __be16 port)
{
	((rdma_get_src_port_event *)call->record)->port = be16toh(port);
	finish_void(call);
	return port;
}

HOOK(rdma_get_src_port, "RDMACM_1.0");
__be16 hook_rdma_get_src_port(struct rdma_cm_id *id)
{
	TRACE(rdma_get_src_port);
	event.cm_id = serial(&call, id);
	call_enter(&call);
	return finish_port(&call, real(rdma_get_src_port)(id));
}

HOOK(rdma_get_dst_port, "RDMACM_1.0");
__be16 hook_rdma_get_dst_port(struct rdma_cm_id *id)
{
	TRACE(rdma_get_dst_port);
	event.cm_id = serial(&call, id);
	call_enter(&call);
	return finish_port(&call, real(rdma_get_dst_port)(id));
}

static void queue_begin(struct call *call, struct rdma_cm_id *id, struct ibv_pd *pd)
{
	rdma_create_srq_event *event = (rdma_create_srq_event *)call->record;

	event->cm_id = changes(call, id);
	event->pd = serial(call, pd);
	call_enter(call);
}

static int finish_qp(struct call *call, struct rdma_cm_id *id, int status)
{
	if (got_status(call, status))
		((rdma_create_qp_event *)call->record)->qp = serial(call, id->qp);
	call_return(call);
	return status;
}

HOOK(rdma_create_qp, "RDMACM_1.0");
int hook_rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	TRACE(rdma_create_qp);
	event.qp_type = attr ? (int)attr->qp_type : 0;
	queue_begin(&call, id, pd);
	return finish_qp(&call, id, real(rdma_create_qp)(id, pd, attr));
}

HOOK(rdma_create_qp_ex, "RDMACM_1.0");
int hook_rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	TRACE(rdma_create_qp_ex);
	event.qp_type = attr ? (int)attr->qp_type : 0;
	queue_begin(&call, id, attr && attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL);
	return finish_qp(&call, id, real(rdma_create_qp_ex)(id, attr));
}

HOOK(rdma_destroy_qp, "RDMACM_1.0");
void hook_rdma_destroy_qp(struct rdma_cm_id *id)
{
	TRACE(rdma_destroy_qp);
	event.cm_id = changes(&call, id);
	call_enter(&call);
	real(rdma_destroy_qp)(id);
	finish_void(&call);
}

static int finish_srq(struct call *call, struct rdma_cm_id *id, int status)
{
	if (got_status(call, status))
		((rdma_create_srq_event *)call->record)->srq = serial(call, id->srq);
	call_return(call);
	return status;
}

HOOK(rdma_create_srq, "RDMACM_1.0");
int hook_rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	TRACE(rdma_create_srq);
	queue_begin(&call, id, pd);
	return finish_srq(&call, id, real(rdma_create_srq)(id, pd, attr));
}

HOOK(rdma_create_srq_ex, "RDMACM_1.0");
int hook_rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
	TRACE(rdma_create_srq_ex);
	queue_begin(&call, id, attr && attr->comp_mask & IBV_SRQ_INIT_ATTR_PD ? attr->pd : NULL);
	return finish_srq(&call, id, real(rdma_create_srq_ex)(id, attr));
}

HOOK(rdma_destroy_srq, "RDMACM_1.0");
void hook_rdma_destroy_srq(struct rdma_cm_id *id)
{
	TRACE(rdma_destroy_srq);
	event.cm_id = serial(&call, id);
	call_enter(&call);
	real(rdma_destroy_srq)(id);
	finish_void(&call);
}
