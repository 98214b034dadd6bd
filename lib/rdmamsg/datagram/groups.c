// SPDX-License-Identifier: MIT
/* Multicast groups. */
#include <stdlib.h>

#include "datagram/datagram.h"

/* In a send, this bit of a Q_Key means "use the queue pair's own instead". */
#define CONTROLLED_QKEY 0x80000000u

static void close_port(struct port *port, union address *group)
{
	/* A queue pair that is still attached cannot be destroyed. */
	if (group)
		rdma_leave_multicast(port->id, &group->any);
	port_close(port);
	free(port);
}

void group_close(struct route *route)
{
	close_port(route->port, &route->group_address);
	route->port = NULL;
}

/* The port space decides how the group's address maps to the fabric's, and its Q_Key. */
static int bind_port(struct endpoint *endpoint, struct port *port, bool is_ipoib)
{
	union address local = endpoint->handle.local;
	int err =
		cm_create_id(endpoint->channel, &port->id, is_ipoib ? RDMA_PS_IPOIB : RDMA_PS_UDP);

	address_set_port(&local, 0);
	if (!err)
		err = cm_bind(port->id, &local);
	if (!err)
		err = context_choose(port->id);
	if (err == -EINVAL && is_ipoib)
		return fail(EPROTONOSUPPORT,
			    "%s has no IPoIB groups, which need an InfiniBand port",
			    endpoint->own.id->verbs->device->name);
	return err;
}

static int ask_to_join(struct endpoint *endpoint, struct port *port, union address *group,
		       int flags)
{
	bool receives = !(flags & RDMAMSG_SEND_ONLY);
	struct rdma_cm_join_mc_attr_ex request = {
		.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
		.join_flags = receives ? RDMA_MC_JOIN_FLAG_FULLMEMBER :
					 RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER,
		.addr = &group->any,
	};
	int err = bind_port(endpoint, port, flags & RDMAMSG_IPOIB);

	if (!err && receives)
		err = port_open(endpoint, port);
	if (err || rdma_join_multicast_ex(port->id, &request, NULL) == 0)
		return err;
	if (endpoint->is_ethernet && group->any.sa_family == AF_INET6)
		return fail(EAFNOSUPPORT, "Linux has no IPv6 groups on RoCE v2");
	return fail_errno("join the group");
}

static int enter_group(struct endpoint *endpoint, struct port *port, struct route **route)
{
	struct rdma_ud_param answer;
	int err = lookup_await(endpoint, port->id, &answer);

	if (!err && answer.qkey & CONTROLLED_QKEY)
		err = fail(EPERM, "the group has the privileged Q_Key %#x", answer.qkey);
	if (!err)
		err = table_add(endpoint, &answer, route);
	if (!err && (*route)->port)
		err = fail(EADDRINUSE, "the endpoint is in that group already");
	return err;
}

static int join(struct endpoint *endpoint, struct rdmamsg_peer *peer, union address *group,
		int flags)
{
	struct port *port = calloc(1, sizeof(*port));
	struct route *route;

	if (!port)
		return fail(ENOMEM, "no memory for a group");

	int err = ask_to_join(endpoint, port, group, flags);

	if (err) {
		close_port(port, NULL);
		return err;
	}
	err = enter_group(endpoint, port, &route);
	if (err) {
		close_port(port, group);
		return err;
	}
	port->group = route->peer.id;
	route->port = port;
	route->group_address = *group;
	*peer = route->peer;
	return 0;
}

int rdmamsg_join(struct rdmamsg *endpoint, struct rdmamsg_peer *group, const char *address,
		 int flags)
{
	union address resolved;
	int err = check_flags(flags, RDMAMSG_IPOIB | RDMAMSG_SEND_ONLY);

	if (!err)
		err = endpoint_resolve(endpoint, &resolved, address, NULL);
	if (!err && !address_is_multicast(&resolved))
		err = fail(EINVAL, "%s is not a multicast address", address);
	if (!err)
		err = endpoint_enter(endpoint);
	if (err)
		return err;
	err = join(endpoint_of(endpoint), group, &resolved, flags);
	handle_leave(endpoint);
	return err;
}

/* Locks the endpoint, unless it fails. */
static int enter_with_group(struct rdmamsg *endpoint, const struct rdmamsg_peer *group,
			    struct route **route)
{
	int err = endpoint_enter(endpoint);

	if (err)
		return err;
	if (group->id && table_route(endpoint_of(endpoint), group, route) == 0 && (*route)->port)
		return 0;
	handle_leave(endpoint);
	return fail(ENOENT, "the endpoint is in no such group");
}

int rdmamsg_leave(struct rdmamsg *endpoint, const struct rdmamsg_peer *group)
{
	struct route *route;
	int err = enter_with_group(endpoint, group, &route);

	if (err)
		return err;
	table_remove(endpoint_of(endpoint), route);
	handle_leave(endpoint);
	return 0;
}

int rdmamsg_get_qkey(struct rdmamsg *endpoint, const struct rdmamsg_peer *group, uint32_t *qkey)
{
	struct route *route;
	int err = enter_with_group(endpoint, group, &route);

	if (err)
		return err;
	*qkey = route->qkey;
	handle_leave(endpoint);
	return 0;
}

int rdmamsg_set_qkey(struct rdmamsg *endpoint, const struct rdmamsg_peer *group, uint32_t qkey)
{
	struct ibv_qp_attr attributes = { .qp_state = IBV_QPS_RTS, .qkey = qkey };
	struct route *route;

	if (qkey & CONTROLLED_QKEY)
		return fail(EPERM, "Q_Key %#x is privileged: its top bit is set", qkey);

	int err = enter_with_group(endpoint, group, &route);

	if (err)
		return err;

	struct ibv_qp *qp = route->port->id->qp;
	int code = qp ? ibv_modify_qp(qp, &attributes, IBV_QP_STATE | IBV_QP_QKEY) : 0;

	if (!code)
		route->qkey = qkey;
	handle_leave(endpoint);
	return code ? fail_code(code, "set the Q_Key") : 0;
}
