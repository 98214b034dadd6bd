// SPDX-License-Identifier: MIT
/* Looking peers up by host and port, and answering those who look us up, through rdma_cm. */
#include "datagram/datagram.h"

int lookup_await(struct endpoint *endpoint, struct rdma_cm_id *id, struct rdma_ud_param *answer)
{
	struct rdmamsg *handle = &endpoint->handle;
	struct wait wait = { .timeout = handle->settings.connect_timeout, .interruptible = true };
	struct lookup lookup = { .id = id };
	int err = 0;

	LIST_INSERT_HEAD(&endpoint->lookups, &lookup, all);
	while (!err && !lookup.is_answered && !handle->failure.error)
		err = handle_wait(handle, &wait);
	LIST_REMOVE(&lookup, all);

	*answer = lookup.answer;
	if (!err)
		err = failure_report(&handle->failure);
	return err ? err : failure_report(&lookup.failure);
}

static int advance(struct endpoint *endpoint, struct lookup *lookup, const struct cm_event *event)
{
	struct rdma_conn_param parameters = {};

	switch (event->type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return cm_resolve_route(lookup->id, endpoint->handle.settings.connect_timeout);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return rdma_connect(lookup->id, &parameters) ? fail_errno("look the peer up") : 0;
	case RDMA_CM_EVENT_ESTABLISHED:
	case RDMA_CM_EVENT_MULTICAST_JOIN:
		lookup->answer = event->ud;
		lookup->is_answered = true;
		return 0;
	default:
		return cm_failure(event);
	}
}

static void advance_lookup(struct endpoint *endpoint, const struct cm_event *event)
{
	struct lookup *lookup;

	LIST_FOREACH(lookup, &endpoint->lookups, all) {
		int err = lookup->id == event->id ? advance(endpoint, lookup, event) : 0;

		if (err) {
			failure_keep(&lookup->failure, err);
			lookup->is_answered = true;
		}
	}
	endpoint->handle.changed = true;
}

int lookup_service(struct endpoint *endpoint)
{
	struct rdma_conn_param parameters = { .qp_num = endpoint->self.qpn };
	struct cm_event event;
	int result = cm_next(endpoint->channel, &event);

	if (result <= 0)
		return result;
	if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL)
		return cm_failure(&event);

	if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		/* No connection comes of it. If the answer fails, the other end asks again. */
		rdma_accept(event.id, &parameters);
		rdma_destroy_id(event.id);
	} else {
		advance_lookup(endpoint, &event);
	}
	return 0;
}

static int look_up(struct endpoint *endpoint, const union address *address, struct route **route)
{
	union address source = endpoint->handle.local;
	struct rdma_ud_param answer;
	struct rdma_cm_id *id;
	int err = cm_create_id(endpoint->channel, &id, RDMA_PS_UDP);

	if (err)
		return err;
	address_set_port(&source, 0);
	err = cm_resolve(id, &source, address);
	if (!err)
		err = lookup_await(endpoint, id, &answer);
	rdma_destroy_id(id);
	return err ? err : table_add(endpoint, &answer, route);
}

int rdmamsg_add_peer(struct rdmamsg *endpoint, struct rdmamsg_peer *peer, const char *host,
		     const char *port)
{
	union address address;
	struct route *route;
	int err = port ? endpoint_resolve(endpoint, &address, host, port) :
			 fail(EINVAL, "a peer needs a port");

	if (!err && address_is_multicast(&address))
		err = fail(EINVAL, "%s is a group, which must be joined", host);
	if (!err)
		err = endpoint_enter(endpoint);
	if (err)
		return err;

	err = look_up(endpoint_of(endpoint), &address, &route);
	if (err)
		set_reason("cannot reach %s port %s: %s", host, port, rdmamsg_reason());
	else
		*peer = route->peer;
	handle_leave(endpoint);
	return err;
}
