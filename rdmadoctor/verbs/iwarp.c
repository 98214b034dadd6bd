// SPDX-License-Identifier: MIT
#include "iwarp.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#define STEP_MS 4000

#define CM_FUNCTIONS(each)                                                                         \
	each(create_event_channel) each(create_id) each(bind_addr) each(listen) each(resolve_addr) \
		each(resolve_route) each(create_qp) each(connect) each(accept) each(get_cm_event)  \
			each(ack_cm_event)

#define DECLARE(name) typeof(&rdma_##name) name;
#define FIND(name) &&(*(void **)&cm.name = dlsym(handle, "rdma_" #name))

static struct {
	CM_FUNCTIONS(DECLARE)
} cm;

/* Each step does nothing once one has failed. */
struct pairing {
	struct rdma_event_channel *events;
	struct failure failure;
};

#define STEP(pairing, name, ...)                                       \
	do {                                                           \
		if (!(pairing)->failure.error && cm.name(__VA_ARGS__)) \
			fail(pairing, "rdma_" #name, errno);           \
	} while (0)

static void fail(struct pairing *pairing, const char *call, int error)
{
	pairing->failure = (struct failure){ call, error ?: EIO };
}

/* Returns the id that the event is about. */
static struct rdma_cm_id *await_event(struct pairing *pairing, enum rdma_cm_event_type type,
				      const char *call)
{
	struct rdma_cm_event *event = NULL;

	if (!pairing->failure.error &&
	    poll(&(struct pollfd){ pairing->events->fd, POLLIN }, 1, STEP_MS) != 1)
		fail(pairing, call, ETIMEDOUT);
	STEP(pairing, get_cm_event, pairing->events, &event);
	if (!event)
		return NULL;

	struct rdma_cm_id *id = event->id;

	if (event->event != type)
		fail(pairing, call, event->status < 0 ? -event->status : ECONNREFUSED);
	cm.ack_cm_event(event);
	return id;
}

static void create_channel(struct pairing *pairing, struct channel *channel,
			   struct endpoint *endpoint, struct rdma_cm_id *id)
{
	if (pairing->failure.error || !id)
		return;
	*channel = (struct channel){
		.endpoint = endpoint,
		.peer = endpoint->address,
		.cq = verbs.create_cq(endpoint->context, 2 * CHANNEL_DEPTH, NULL, NULL, 0),
	};
	if (!channel->cq)
		fail(pairing, "ibv_create_cq", errno);

	struct ibv_qp_init_attr attr = {
		.send_cq = channel->cq,
		.recv_cq = channel->cq,
		.cap = { CHANNEL_DEPTH, 1, 1, 1 },
		.qp_type = IBV_QPT_RC,
	};

	STEP(pairing, create_qp, id, endpoint->pd, &attr);
	channel->qp = id->qp;
}

static struct sockaddr_storage address_of(const struct host_port *port)
{
	const struct in6_addr *address = &interface_routable_address(port->interface)->address;
	struct sockaddr_storage storage = { 0 };

	if (IN6_IS_ADDR_V4MAPPED(address))
		*(struct sockaddr_in *)&storage =
			(struct sockaddr_in){ AF_INET, 0, { address->s6_addr32[3] } };
	else
		*(struct sockaddr_in6 *)&storage =
			(struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_addr = *address };
	return storage;
}

struct failure connect_iwarp_pair(struct channel ends[2], struct endpoint *endpoint,
				  struct port_use use, size_t size)
{
	void *handle = dlopen("librdmacm.so.1", RTLD_NOW);

	if (!(handle CM_FUNCTIONS(FIND)))
		return (struct failure){ "loading librdmacm", ELIBACC };

	struct pairing state = { cm.create_event_channel() }, *pairing = &state;
	struct sockaddr_storage own = address_of(use.port);
	struct rdma_conn_param parameters = { .responder_resources = 1,
					      .initiator_depth = 1,
					      .retry_count = 7 };
	struct rdma_cm_id *listener = NULL, *client = NULL;

	if (!pairing->events)
		return (struct failure){ "rdma_create_event_channel", errno ?: EIO };
	STEP(pairing, create_id, pairing->events, &listener, NULL, RDMA_PS_TCP);
	STEP(pairing, create_id, pairing->events, &client, NULL, RDMA_PS_TCP);
	if (!listener || !client)
		return pairing->failure;
	STEP(pairing, bind_addr, listener, (struct sockaddr *)&own);
	STEP(pairing, listen, listener, 1);
	STEP(pairing, resolve_addr, client, (struct sockaddr *)&own, rdma_get_local_addr(listener),
	     STEP_MS / 2);
	await_event(pairing, RDMA_CM_EVENT_ADDR_RESOLVED, "rdma_resolve_addr");
	STEP(pairing, resolve_route, client, STEP_MS / 2);
	await_event(pairing, RDMA_CM_EVENT_ROUTE_RESOLVED, "rdma_resolve_route");
	if (!pairing->failure.error)
		pairing->failure = open_endpoint(endpoint, client->verbs, use, size);
	create_channel(pairing, &ends[0], endpoint, client);
	STEP(pairing, connect, client, &parameters);

	struct rdma_cm_id *server =
		await_event(pairing, RDMA_CM_EVENT_CONNECT_REQUEST, "rdma_connect");

	create_channel(pairing, &ends[1], endpoint, server);
	STEP(pairing, accept, server, &parameters);
	await_event(pairing, RDMA_CM_EVENT_ESTABLISHED, "rdma_connect");
	await_event(pairing, RDMA_CM_EVENT_ESTABLISHED, "rdma_accept");
	return pairing->failure;
}
