// SPDX-License-Identifier: MIT
/* libibumad: ports, agents, and management datagrams. */
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>

#include "../call.h"

IMPORT(umad_get_mad, "IBUMAD_1.0");

HOOK(umad_open_port, "IBUMAD_1.0");
int hook_umad_open_port(const char *name, int port)
{
	TRACE(umad_open_port);
	set_label(event.ca_name, name);
	event.portnum = port;
	call_enter(&call);
	return (int)finish_count(&call, real(umad_open_port)(name, port));
}

HOOK(umad_close_port, "IBUMAD_1.0");
int hook_umad_close_port(int port)
{
	TRACE(umad_close_port);
	event.portid = port;
	call_enter(&call);
	return finish_status(&call, real(umad_close_port)(port));
}

static void agent_begin(struct call *call, int port, int class, int version, int rmpp_version)
{
	umad_register_event *event = (umad_register_event *)call->record;

	event->portid = port;
	event->mgmt_class = class;
	event->class_version = version;
	event->rmpp_version = rmpp_version;
	call_enter(call);
}

HOOK(umad_register, "IBUMAD_1.0");
int hook_umad_register(int port, int class, int version, uint8_t rmpp_version,
		       long methods[16 / sizeof(long)])
{
	TRACE(umad_register);
	agent_begin(&call, port, class, version, rmpp_version);
	return (int)finish_count(&call,
				 real(umad_register)(port, class, version, rmpp_version, methods));
}

HOOK(umad_register_oui, "IBUMAD_1.0");
int hook_umad_register_oui(int port, int class, uint8_t rmpp_version, uint8_t oui[3],
			   long methods[16 / sizeof(long)])
{
	TRACE(umad_register_oui);
	agent_begin(&call, port, class, 1, rmpp_version);
	return (int)finish_count(&call,
				 real(umad_register_oui)(port, class, rmpp_version, oui, methods));
}

HOOK(umad_register2, "IBUMAD_1.0");
int hook_umad_register2(int port, struct umad_reg_attr *attr, uint32_t *agent)
{
	const struct umad_reg_attr *given = attr ?: &(struct umad_reg_attr){ 0 };

	TRACE(umad_register2);
	agent_begin(&call, port, given->mgmt_class, given->mgmt_class_version, given->rmpp_version);

	int status = real(umad_register2)(port, attr, agent);

	if (got_status(&call, status)) {
		event.agentid = *agent;
		call_has(&call, HAS_HANDLE);
	}
	call_return(&call);
	return status;
}

HOOK(umad_unregister, "IBUMAD_1.0");
int hook_umad_unregister(int port, int agent)
{
	TRACE(umad_unregister);
	event.portid = port;
	event.agentid = agent;
	call_enter(&call);
	return finish_status(&call, real(umad_unregister)(port, agent));
}

/* Where the MAD starts depends on the kernel's interface, which only the library knows. */
static struct mad_header describe_mad(struct call *call, struct ib_user_mad *umad, int length)
{
	typeof(&umad_get_mad) get_mad = imported(umad_get_mad);
	struct umad_hdr mad;

	if (!umad || !get_mad || length < (int)sizeof(mad))
		return (struct mad_header){ 0 };
	memcpy(&mad, get_mad(umad), sizeof(mad));
	call_has(call, HAS_ATTRIBUTES);
	return (struct mad_header){
		.transaction_id = be64toh(mad.tid),
		.mgmt_class = mad.mgmt_class,
		.method = mad.method,
		.attr_id = be16toh(mad.attr_id),
		.mad_status = be16toh(mad.status),
		.attr_mod = be32toh(mad.attr_mod),
		.lid = be16toh(umad->addr.lid),
		.qpn = be32toh(umad->addr.qpn),
	};
}

HOOK(umad_send, "IBUMAD_1.0");
int hook_umad_send(int port, int agent, void *umad, int length, int timeout_ms, int retries)
{
	TRACE(umad_send);
	/* Finding the function also finds the library that describe_mad() calls. */
	(void)real(umad_send);
	event.portid = port;
	event.agentid = agent;
	GROUP_SET(&event, transaction_id, describe_mad(&call, umad, length));
	event.length = length;
	event.timeout_ms = timeout_ms;
	event.retries = retries;
	call_enter(&call);
	return finish_status(&call,
			     real(umad_send)(port, agent, umad, length, timeout_ms, retries));
}

HOOK(umad_recv, "IBUMAD_1.0");
int hook_umad_recv(int port, void *umad, int *length, int timeout_ms)
{
	TRACE(umad_recv);
	event.portid = port;
	event.timeout_ms = timeout_ms;
	call_enter(&call);

	int agent = real(umad_recv)(port, umad, length, timeout_ms);

	if (got_count(&call, agent)) {
		GROUP_SET(&event, transaction_id, describe_mad(&call, umad, *length));
		event.length = *length;
		event.status = (int32_t)((struct ib_user_mad *)umad)->status;
	}
	call_return(&call);
	return agent;
}

HOOK(umad_poll, "IBUMAD_1.0");
int hook_umad_poll(int port, int timeout_ms)
{
	TRACE(umad_poll);
	event.portid = port;
	event.timeout_ms = timeout_ms;
	call_enter(&call);
	return finish_status(&call, real(umad_poll)(port, timeout_ms));
}
