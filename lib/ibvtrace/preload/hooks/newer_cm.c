// SPDX-License-Identifier: MIT
/* The calls that librdmacm and libibumad have gained since rdma-core 44. */
#include <sys/epoll.h>

#include "../call.h"
#include "ibvtrace/convert.h"

NEWER_HOOK(int, rdma_resolve_addrinfo, "RDMACM_1.4", struct rdma_cm_id *id, const char *node,
	   const char *service, const struct rdma_addrinfo *hints)
{
	TRACE(rdma_resolve_addrinfo);
	event.cm_id = serial(&call, id);
	set_label(event.service, service);
	event.ai_flags = hints ? hints->ai_flags : 0;
	call_set_tail(&call, node, node ? strlen(node) : 0);
	call_enter(&call);
	return finish_status(&call, real(rdma_resolve_addrinfo)(id, node, service, hints));
}

NEWER_HOOK(int, rdma_query_addrinfo, "RDMACM_1.4", struct rdma_cm_id *id,
	   struct rdma_addrinfo **found)
{
	TRACE(rdma_query_addrinfo);
	event.cm_id = serial(&call, id);
	call_enter(&call);

	int status = real(rdma_query_addrinfo)(id, found);

	if (got_status(&call, status) && *found) {
		event.dst_addr = convert_address((*found)->ai_dst_addr, (*found)->ai_dst_len);
		call_has(&call, event.dst_addr.family ? HAS_ADDR : 0);
	}
	call_return(&call);
	return status;
}

NEWER_HOOK(int, rdma_write_cm_event, "RDMACM_1.4", struct rdma_cm_id *id,
	   enum rdma_cm_event_type type, int status, uint64_t arg)
{
	TRACE(rdma_write_cm_event);
	event.cm_id = serial(&call, id);
	event.event_type = type;
	event.status = status;
	event.arg = arg;
	call_enter(&call);
	return finish_status(&call, real(rdma_write_cm_event)(id, type, status, arg));
}

NEWER_HOOK(int, repoll_create, "RDMACM_1.5", int flags)
{
	TRACE(repoll_create);
	event.flags = flags;
	call_enter(&call);
	return (int)finish_count(&call, real(repoll_create)(flags));
}

NEWER_HOOK(int, repoll_ctl, "RDMACM_1.5", int epfd, int op, int fd, struct epoll_event *wanted)
{
	TRACE(repoll_ctl);
	event.epfd = epfd;
	event.op = op;
	event.fd = fd;
	event.events = wanted && op != EPOLL_CTL_DEL ? wanted->events : 0;
	call_enter(&call);
	return finish_status(&call, real(repoll_ctl)(epfd, op, fd, wanted));
}

NEWER_HOOK(int, repoll_wait, "RDMACM_1.5", int epfd, struct epoll_event *events, int most,
	   int timeout_ms)
{
	TRACE(repoll_wait);
	event.epfd = epfd;
	event.maxevents = most;
	event.timeout_ms = timeout_ms;
	call_enter(&call);
	return (int)finish_count(&call, real(repoll_wait)(epfd, events, most, timeout_ms));
}

NEWER_HOOK(int, umad_open_smi_port, "IBUMAD_1.3", const char *name, int port)
{
	TRACE(umad_open_smi_port);
	set_label(event.ca_name, name);
	event.portnum = port;
	call_enter(&call);
	return (int)finish_count(&call, real(umad_open_smi_port)(name, port));
}
