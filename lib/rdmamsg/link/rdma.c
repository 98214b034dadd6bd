// SPDX-License-Identifier: MIT
#include "link/rdma.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LISTEN_BACKLOG 1024
#define READ_DEPTH 4
#define RETRIES 7
#define ACK_TIMEOUT_UNIT_NS UINT64_C(4096)
#define MAX_ACK_TIMEOUT 18

/* Reject reasons: IBA volume 1, 12.6.7.2. */
#define REJECT_NO_SERVICE 8
#define REJECT_BY_PROGRAM 28

/* The private data of both sides: a name, and the version of what slots.h describes. */
static const char signature[8] = "rdmamsg\1";

struct rdma_acceptor {
	struct acceptor acceptor;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
};

static void rdma_unlisten(struct acceptor *acceptor)
{
	struct rdma_acceptor *rdma = container_of(acceptor, struct rdma_acceptor, acceptor);

	if (rdma->id)
		rdma_destroy_id(rdma->id);
	cm_close(rdma->channel);
	free(rdma);
}

static int bind_and_listen(struct rdma_cm_id *id, const union address *address)
{
	int only_ipv6 = 0;

	if (address->any.sa_family == AF_INET6 &&
	    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &only_ipv6, sizeof(int)))
		return fail_errno("listen to both IPv4 and IPv6");

	int err = cm_bind(id, address);

	if (!err)
		err = cm_check_device(id);
	if (!err && rdma_listen(id, LISTEN_BACKLOG))
		err = fail_errno("listen");
	return err;
}

static int rdma_start_listening(struct acceptor **acceptor, const union address *address)
{
	struct rdma_acceptor *rdma = calloc(1, sizeof(*rdma));

	if (!rdma)
		return fail(ENOMEM, "no memory for a listener");

	int err = cm_open(&rdma->channel, NULL);

	if (!err)
		err = cm_create_id(rdma->channel, &rdma->id, RDMA_PS_TCP);
	if (!err)
		err = bind_and_listen(rdma->id, address);
	if (err) {
		rdma_unlisten(&rdma->acceptor);
		return err;
	}
	rdma->acceptor = (struct acceptor){
		.transport = &rdma_transport,
		.fd = rdma->channel->fd,
		.port = ntohs(rdma_get_src_port(rdma->id)),
	};
	*acceptor = &rdma->acceptor;
	return 0;
}

static int new_link(struct link **link, struct rdmamsg *owner)
{
	struct rdma_link *rdma = calloc(1, sizeof(*rdma));

	if (!rdma)
		return fail(ENOMEM, "no memory for a connection");
	rdma->link = (struct link){ .transport = &rdma_transport, .owner = owner };
	rdma->link.traffic = NO_TRAFFIC;
	STAILQ_INIT(&rdma->transfers);
	*link = &rdma->link;
	return cm_open(&rdma->channel, &owner->task);
}

/*
 * 67 ms by default. Devices may wait four times as long, and must give up well within our timeout.
 */
static int set_ack_timeout(struct rdma_link *rdma)
{
	uint64_t longest = rdma->link.owner->settings.peer_timeout / 16 / (RETRIES + 1);
	uint8_t exponent = MAX_ACK_TIMEOUT;

	while (ACK_TIMEOUT_UNIT_NS << exponent > longest)
		exponent--;
	if (rdma_set_option(rdma->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &exponent,
			    sizeof(exponent)))
		return fail_errno("set the retransmission timeout");
	return 0;
}

/* Gets ready to connect or accept, once the id has its device. */
static int prepare(struct rdma_link *rdma, struct rdma_conn_param *parameters)
{
	struct ibv_device_attr limits;
	int err = cm_check_device(rdma->id);

	if (!err)
		err = context_choose(rdma->id);
	if (err)
		return err;

	int code = ibv_query_device(rdma->id->verbs, &limits);

	if (code)
		return fail_code(code, "query the device");
	*parameters = (struct rdma_conn_param){
		.private_data = rdma->greeting,
		.private_data_len = sizeof(rdma->greeting),
		.responder_resources = MIN(READ_DEPTH, limits.max_qp_rd_atom),
		.initiator_depth = MIN(READ_DEPTH, limits.max_qp_init_rd_atom),
		.retry_count = RETRIES,
		/*
		 * Credits rule out "receiver not ready", so one is a fault, not a reason to wait.
		 */
		.rnr_retry_count = 0,
	};
	rdma->link.device = rdma->id->verbs->device->name;
	address_copy(&rdma->link.local, rdma_get_local_addr(rdma->id));
	address_copy(&rdma->link.remote, rdma_get_peer_addr(rdma->id));

	err = set_ack_timeout(rdma);
	if (!err)
		err = queues_open(rdma);
	memcpy(rdma->greeting, signature, sizeof(signature));
	rdma->greeting[sizeof(signature)] = rdma->slots.posts_small ? SLOTS_SMALL : SLOTS_LARGE;
	return err;
}

static int check_signature(const struct cm_event *event)
{
	if (memcmp(event->private_data, signature, sizeof(signature)) != 0)
		return fail(EPROTO, "the peer does not speak this version of the rdmamsg protocol");
	return 0;
}

static enum first_slots slots_of_peer(const struct cm_event *event)
{
	return event->private_data[sizeof(signature)];
}

static int take_answer(struct rdma_link *rdma, const struct cm_event *event)
{
	int err = check_signature(event);

	return err ? err : queues_meet_peer(rdma, slots_of_peer(event));
}

static int answer(struct rdma_link *rdma, const struct cm_event *request)
{
	struct rdma_conn_param parameters;

	if (rdma_migrate_id(rdma->id, rdma->channel))
		return fail_errno("take over the connection");

	int err = prepare(rdma, &parameters);

	if (!err)
		err = queues_meet_peer(rdma, slots_of_peer(request));
	if (err)
		return err;
	parameters.responder_resources =
		MIN(parameters.responder_resources, request->conn.responder_resources);
	parameters.initiator_depth = MIN(parameters.initiator_depth, request->conn.initiator_depth);
	return rdma_accept(rdma->id, &parameters) ? fail_errno("accept") : 0;
}

static int rdma_accept_one(struct link **link, struct rdmamsg *owner, struct acceptor *acceptor)
{
	struct rdma_acceptor *listening = container_of(acceptor, struct rdma_acceptor, acceptor);
	struct cm_event event;
	int err = cm_next(listening->channel, &event);

	if (err < 0)
		return err;
	if (!err || event.type != RDMA_CM_EVENT_CONNECT_REQUEST)
		return -EAGAIN;

	err = check_signature(&event);
	if (!err)
		err = new_link(link, owner);
	if (!err) {
		rdma_of(*link)->id = event.id;
		err = answer(rdma_of(*link), &event);
	}
	if (err)
		rdma_reject(event.id, signature, sizeof(signature));
	if (err && !(*link && rdma_of(*link)->id))
		rdma_destroy_id(event.id);
	return err;
}

static void rdma_refer(struct acceptor *acceptor, uint16_t port)
{
	struct rdma_acceptor *listening = container_of(acceptor, struct rdma_acceptor, acceptor);
	uint8_t referral[sizeof(signature) + 2] = { [sizeof(signature)] = port >> 8, port & 0xff };
	struct cm_event event;

	if (cm_next(listening->channel, &event) <= 0 || event.type != RDMA_CM_EVENT_CONNECT_REQUEST)
		return;
	memcpy(referral, signature, sizeof(signature));
	rdma_reject(event.id, referral, sizeof(referral));
	rdma_destroy_id(event.id);
}

static int rdma_dial(struct link **link, struct rdmamsg *owner, const union address *source,
		     const union address *destination)
{
	int err = new_link(link, owner);

	if (err)
		return err;

	struct rdma_link *rdma = rdma_of(*link);

	err = cm_create_id(rdma->channel, &rdma->id, RDMA_PS_TCP);
	return err ? err : cm_resolve(rdma->id, source, destination);
}

static int request_connection(struct rdma_link *rdma)
{
	struct rdma_conn_param parameters;
	int err = prepare(rdma, &parameters);

	if (!err && rdma_connect(rdma->id, &parameters))
		err = fail_errno("connect");
	return err;
}

static int rejection(struct rdma_link *rdma, const struct cm_event *event)
{
	if (event->status == REJECT_NO_SERVICE)
		return fail(ECONNREFUSED, "nobody listens on that port");
	if (event->status != REJECT_BY_PROGRAM)
		return fail(ECONNREFUSED, "the connection was rejected, with reason %d",
			    event->status);

	const uint8_t *port = event->private_data + sizeof(signature);
	int err = check_signature(event);

	if (!err)
		rdma->link.referred_port = port[0] << 8 | port[1];
	return err ? err :
		     fail(ECONNREFUSED, "the listener lacks RDMA resources, such as locked memory");
}

static int handle_event(struct rdma_link *rdma, const struct cm_event *event)
{
	switch (event->type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return cm_resolve_route(rdma->id, rdma->link.owner->settings.connect_timeout);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return request_connection(rdma);
	case RDMA_CM_EVENT_ESTABLISHED:
		rdma->link.is_up = true;
		/* Only the caller gets private data here; the listener had it with the request. */
		return event->conn.private_data_len ? take_answer(rdma, event) : 0;
	case RDMA_CM_EVENT_REJECTED:
		/* A listener that dies before it hears from us rejects a link that is up here. */
		return rdma->link.is_up ? link_fail_reset() : rejection(rdma, event);
	case RDMA_CM_EVENT_DISCONNECTED:
		/* What the peer sent before it went still counts. */
		while (queues_poll(&rdma->link) > 0)
			continue;
		return link_fail_reset();
	case RDMA_CM_EVENT_ADDR_CHANGE:
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		return 0;
	default:
		return cm_failure(event);
	}
}

static int rdma_service(struct link *link)
{
	struct rdma_link *rdma = rdma_of(link);
	struct cm_event event;
	int result = cm_next(rdma->channel, &event);

	if (result > 0)
		return handle_event(rdma, &event);
	return result ? result : buffers_return_idle(rdma);
}

static void rdma_take_event(struct link *link, bool has_shown)
{
	completions_service(&rdma_of(link)->completions, has_shown);
}

static void rdma_stop(struct link *link)
{
	struct rdma_link *rdma = rdma_of(link);

	if (link->is_up)
		rdma_disconnect(rdma->id);
	if (rdma->id && rdma->id->qp)
		rdma_destroy_qp(rdma->id);
}

static void rdma_destroy(struct link *link)
{
	struct rdma_link *rdma = rdma_of(link);

	queues_close(rdma);
	if (rdma->id)
		rdma_destroy_id(rdma->id);
	cm_close(rdma->channel);
	free(rdma);
}

static int rdma_pin(struct link *link, struct pin *pin, void *memory, size_t size, int access)
{
	unsigned int flags = 0;
	struct ibv_mr *mr;

	if (access & ACCESS_LOCAL_WRITE)
		flags |= IBV_ACCESS_LOCAL_WRITE;
	if (access & ACCESS_REMOTE_READ)
		flags |= IBV_ACCESS_REMOTE_READ;
	if (access & ACCESS_REMOTE_WRITE)
		flags |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE;

	int err = register_memory(&mr, rdma_of(link)->pd, memory, size, flags);

	if (!err)
		*pin = (struct pin){ mr, mr->lkey, mr->rkey };
	return err;
}

static void rdma_unpin(struct pin *pin)
{
	ibv_dereg_mr(pin->registration);
}

const struct transport rdma_transport = {
	.id = RDMAMSG_RDMA,
	.name = "RDMA",
	.listen = rdma_start_listening,
	.unlisten = rdma_unlisten,
	.refer = rdma_refer,
	.accept = rdma_accept_one,
	.dial = rdma_dial,
	.stop = rdma_stop,
	.destroy = rdma_destroy,
	.send = post_stream,
	.poll = queues_poll,
	.arm = queues_arm,
	.take_event = rdma_take_event,
	.service = rdma_service,
	.check_peer = queues_check_peer,
	.pin = rdma_pin,
	.unpin = rdma_unpin,
	.transfer = post_transfer,
};
