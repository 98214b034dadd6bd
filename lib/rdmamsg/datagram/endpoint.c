// SPDX-License-Identifier: MIT
/* A datagram endpoint as a handle. */
#include <poll.h>
#include <stdio.h>

#include "datagram/datagram.h"

#define LOOKUP_BACKLOG 1024

/* Unwatches only: a call in another thread may be waiting with an id of its own. */
static void endpoint_stop(struct rdmamsg *handle)
{
	struct endpoint *endpoint = endpoint_of(handle);
	struct port *port;

	if (endpoint->channel)
		engine_unwatch(endpoint->channel->fd);
	LIST_FOREACH(port, &endpoint->ports, all)
		engine_unwatch(port->completions.channel->fd);
}

/* Returns whether `step` returned 1 for any port. */
static bool on_each_port(struct rdmamsg *handle, int (*step)(struct endpoint *, struct port *))
{
	struct endpoint *endpoint = endpoint_of(handle);
	struct port *port;
	bool any = false;

	LIST_FOREACH(port, &endpoint->ports, all) {
		int result = handle->failure.error ? 0 : step(endpoint, port);

		if (result < 0)
			handle_fail(handle, result);
		any |= result != 0;
	}
	return any;
}

static bool endpoint_poll(struct rdmamsg *handle)
{
	return on_each_port(handle, port_poll);
}

static int arm_port(struct endpoint *endpoint, struct port *port)
{
	return completions_arm(&port->completions, ARMED_ALL);
}

static bool endpoint_arm(struct rdmamsg *handle)
{
	return on_each_port(handle, arm_port);
}

static int service_port(struct endpoint *endpoint, struct port *port)
{
	completions_service(&port->completions, false);
	return 0;
}

static void endpoint_service(struct rdmamsg *handle)
{
	int err = lookup_service(endpoint_of(handle));

	if (err)
		handle_fail(handle, err);
	on_each_port(handle, service_port);
	handle_poll(handle);
}

/* What finds no receive posted is lost, so the engine stands by from the moment a call returns. */
static bool endpoint_is_busy(struct rdmamsg *handle)
{
	return true;
}

static uint32_t sends_in_flight(const struct endpoint *endpoint)
{
	return endpoint->sends_posted - endpoint->sends_done;
}

static int endpoint_events(struct rdmamsg *handle)
{
	if (handle->failure.error)
		return POLLHUP;
	return (inbox_first(&handle->inbox) ? POLLIN : 0) |
	       (sends_in_flight(endpoint_of(handle)) < SEND_SLOTS ? POLLOUT : 0);
}

static int endpoint_await(struct rdmamsg *handle, struct receiver *receiver, struct wait *wait)
{
	int err = 0;

	while (!err && !inbox_first(&handle->inbox)) {
		err = failure_report(&handle->failure);
		if (!err)
			err = handle_wait(handle, wait);
	}
	return err;
}

/* The table may have changed since the datagram arrived, so its sender is looked up only now. */
static void endpoint_taken(struct rdmamsg *handle, struct message *message)
{
	const struct route *route = table_find_address(endpoint_of(handle), &message->from);

	message->from.id = route ? route->peer.id : 0;
}

static int await_sends(struct rdmamsg *handle, uint32_t most, struct wait wait)
{
	int err = 0;

	while (!err && !handle->failure.error && sends_in_flight(endpoint_of(handle)) > most)
		err = handle_wait(handle, &wait);
	return err ? err : failure_report(&handle->failure);
}

static int endpoint_finish(struct rdmamsg *handle)
{
	int err = await_sends(handle, 0, wait_uninterruptible(handle->settings.peer_timeout));

	return err == -ECONNABORTED ? 0 : err;
}

static bool endpoint_linger(struct rdmamsg *handle, uint64_t elapsed)
{
	endpoint_finish(handle);
	return false;
}

static void endpoint_destroy(struct rdmamsg *handle)
{
	struct endpoint *endpoint = endpoint_of(handle);

	/* First the queue pair, whose sends may still use address handles. */
	port_close(&endpoint->own);
	while (sends_in_flight(endpoint))
		route_put(endpoint->sending[endpoint->sends_done++ % SEND_SLOTS]);
	table_clear(endpoint);
	if (endpoint->pd)
		ibv_dealloc_pd(endpoint->pd);
	cm_close(endpoint->channel);
}

const struct handle_ops endpoint_ops = {
	.noun = "datagram endpoint",
	.poll = endpoint_poll,
	.service = endpoint_service,
	.arm = endpoint_arm,
	.is_busy = endpoint_is_busy,
	.events = endpoint_events,
	.await = endpoint_await,
	.taken = endpoint_taken,
	.finish = endpoint_finish,
	.linger = endpoint_linger,
	.stop = endpoint_stop,
	.destroy = endpoint_destroy,
};

int endpoint_enter(struct rdmamsg *handle)
{
	int err = handle_enter(handle, &endpoint_ops);

	if (err)
		return err;
	err = failure_report(&handle->failure);
	if (err)
		handle_leave(handle);
	return err;
}

int endpoint_resolve(struct rdmamsg *handle, union address *address, const char *host,
		     const char *port)
{
	struct addresses addresses;
	int err = host && *host ? endpoint_enter(handle) : fail(EINVAL, "no address was given");

	if (err)
		return err;
	handle_leave(handle);
	err = address_resolve(&addresses, host, port);
	if (err)
		return err;

	sa_family_t family = handle->local.any.sa_family;
	const union address *found = address_of_family(&addresses, family);

	if (!found)
		return fail(EAFNOSUPPORT, "the endpoint is on IPv%d, and %s is not",
			    family == AF_INET ? 4 : 6, host);
	*address = *found;
	return 0;
}

static int open_endpoint(struct endpoint *endpoint, const char *host, const char *port,
			 const char *toward)
{
	struct rdmamsg *handle = &endpoint->handle;
	int err = cm_open(&endpoint->channel, &handle->task);

	if (!err)
		err = bind_local(endpoint, host, port, toward);
	if (!err)
		err = cm_check_device(endpoint->own.id);
	if (!err)
		err = context_choose(endpoint->own.id);
	if (!err)
		err = path_learn_local(endpoint);
	if (err)
		return err;

	struct rdma_cm_id *id = endpoint->own.id;

	endpoint->pd = ibv_alloc_pd(id->verbs);
	if (!endpoint->pd)
		return fail_errno("allocate a protection domain");
	err = port_open(endpoint, &endpoint->own);
	if (err)
		return err;

	endpoint->self.qpn = id->qp->qp_num;
	handle->transport = RDMAMSG_RDMA;
	snprintf(handle->transport_reason, REASON_SIZE, "RDMA on %s", id->verbs->device->name);
	return rdma_listen(id, LOOKUP_BACKLOG) ? fail_errno("listen") : 0;
}

int rdmamsg_bind(struct rdmamsg **handle, const char *host, const char *port,
		 const struct rdmamsg_options *options)
{
	struct settings settings;
	int err = settings_read(&settings, options, 0);

	*handle = NULL;
	if (!err && options && options->transport == RDMAMSG_TCP)
		err = fail(EPROTONOSUPPORT, "datagrams need RDMA");
	if (!err)
		err = handle_new(handle, sizeof(struct endpoint), &endpoint_ops, &settings);
	if (err)
		return err;

	struct endpoint *endpoint = endpoint_of(*handle);

	handle_lock(*handle);
	TAILQ_INIT(&endpoint->unknown_peers);
	err = open_endpoint(endpoint, host, port, options ? options->toward : NULL);
	if (err)
		failure_keep(&(*handle)->failure, err);
	handle_leave(*handle);
	if (!err)
		return 0;
	handle_free(*handle);
	*handle = NULL;
	return fail(-err, "cannot open a datagram endpoint: %s", rdmamsg_reason());
}

static int send_datagram(struct endpoint *endpoint, const void *data, size_t size,
			 const struct rdmamsg_peer *to, int flags)
{
	struct rdmamsg *handle = &endpoint->handle;
	struct route *route;

	if (size > handle->max_send)
		return fail(EMSGSIZE, "the datagram has %zu bytes, and the link carries %zu", size,
			    handle->max_send);

	int err = await_sends(handle, SEND_SLOTS - 1, wait_as_asked(handle, flags));

	if (!err)
		err = table_route(endpoint, to, &route);
	if (!err)
		err = port_send(endpoint, route, data, size);
	if (err)
		return err;
	handle->stats.messages_sent++;
	handle->stats.bytes_sent += size;
	return 0;
}

int rdmamsg_sendto(struct rdmamsg *endpoint, const void *data, size_t size,
		   const struct rdmamsg_peer *to, int flags)
{
	int err = check_flags(flags, RDMAMSG_DONTWAIT);

	if (!err)
		err = endpoint_enter(endpoint);
	if (err)
		return err;
	err = send_datagram(endpoint_of(endpoint), data, size, to, flags);
	handle_leave(endpoint);
	return err;
}
