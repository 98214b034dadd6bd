// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "datagram/datagram.h"

#define RECEIVE_SLOTS 256
#define POLL_BATCH 32

/* The device puts the routing header before every datagram; this much keeps the data aligned. */
#define HEADROOM 64

/* Datagrams cannot hold their senders back, so past this much unread, they are dropped. */
#define MAX_UNREAD ((size_t)4 << 20)

static size_t slot_size(const struct endpoint *endpoint)
{
	return HEADROOM + endpoint->handle.max_send;
}

/* A request's wr_id is its slot: the receives', then the sends'. */
static char *slot_data(const struct endpoint *endpoint, const struct port *port, uint64_t slot)
{
	return (char *)port->buffers->addr + slot * slot_size(endpoint) + HEADROOM;
}

static int post_receive(struct endpoint *endpoint, struct port *port, uint64_t slot)
{
	struct ibv_sge sge = {
		.addr = (uintptr_t)slot_data(endpoint, port, slot) - sizeof(struct ibv_grh),
		.length = sizeof(struct ibv_grh) + endpoint->handle.max_send,
		.lkey = port->buffers->lkey,
	};
	struct ibv_recv_wr request = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *refused;
	int code = ibv_post_recv(port->id->qp, &request, &refused);

	return code ? fail_code(code, "post a receive") : 0;
}

int port_open(struct endpoint *endpoint, struct port *port)
{
	int sends = port == &endpoint->own ? SEND_SLOTS : 1;
	int slots = RECEIVE_SLOTS + sends;
	int err = buffers_open(&port->buffers, endpoint->pd, slots * slot_size(endpoint));

	if (!err)
		err = completions_open(&port->completions, port->id->verbs, slots,
				       &endpoint->handle.task);
	if (err)
		return err;

	struct ibv_qp_init_attr attributes = {
		.qp_type = IBV_QPT_UD,
		.send_cq = port->completions.cq,
		.recv_cq = port->completions.cq,
		.cap = { .max_send_wr = sends,
			 .max_recv_wr = RECEIVE_SLOTS,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
	};

	if (rdma_create_qp(port->id, endpoint->pd, &attributes))
		return fail_errno("create a queue pair");
	LIST_INSERT_HEAD(&endpoint->ports, port, all);
	for (int slot = 0; !err && slot < RECEIVE_SLOTS; slot++)
		err = post_receive(endpoint, port, slot);
	return err;
}

void port_close(struct port *port)
{
	if (port->id && port->id->qp) {
		LIST_REMOVE(port, all);
		rdma_destroy_qp(port->id);
	}
	completions_close(&port->completions);
	buffers_close(port->buffers);
	if (port->id)
		rdma_destroy_id(port->id);
	*port = (struct port){};
}

static void deliver(struct endpoint *endpoint, const struct port *port,
		    const struct ibv_wc *completion)
{
	struct rdmamsg *handle = &endpoint->handle;
	const char *data = slot_data(endpoint, port, completion->wr_id);
	struct rdmamsg_peer from =
		path_of_sender(endpoint, completion, (const struct ibv_grh *)data - 1);
	size_t size = completion->byte_len - sizeof(struct ibv_grh);

	/* Some devices loop a group's datagrams back to their sender, and some do not. */
	if (port->group && path_compare(&from, &endpoint->self) == 0)
		return;

	bool fits = size <= handle->max_send && handle->inbox.cost < MAX_UNREAD;
	struct message *message = fits ? message_new(size) : NULL;

	if (!message) {
		handle->stats.datagrams_dropped++;
		return;
	}
	memcpy(message->data, data, size);
	message->from = from;
	message->from.group = port->group;
	inbox_add(&handle->inbox, message);
}

static int complete(struct endpoint *endpoint, struct port *port, const struct ibv_wc *completion)
{
	bool is_send = completion->wr_id >= RECEIVE_SLOTS;

	if (is_send)
		route_put(endpoint->sending[endpoint->sends_done++ % SEND_SLOTS]);

	/* An unknown peer's datagram that is too long for a slot costs only itself. */
	if (!is_send && completion->status == IBV_WC_LOC_LEN_ERR)
		endpoint->handle.stats.datagrams_dropped++;
	else if (completion->status != IBV_WC_SUCCESS)
		return fail(EIO, "the endpoint broke: %s", ibv_wc_status_str(completion->status));
	else if (!is_send)
		deliver(endpoint, port, completion);
	return is_send ? 0 : post_receive(endpoint, port, completion->wr_id);
}

int port_poll(struct endpoint *endpoint, struct port *port)
{
	struct ibv_wc completions[POLL_BATCH];
	int count = POLL_BATCH;
	int total = 0;

	/* What arrives after the queue's whole depth was polled is left for the next poll. */
	while (count == POLL_BATCH && total < RECEIVE_SLOTS + SEND_SLOTS) {
		count = ibv_poll_cq(port->completions.cq, POLL_BATCH, completions);
		if (count < 0)
			return fail(EIO, "cannot poll the completion queue");
		for (int i = 0; i < count; i++) {
			int err = complete(endpoint, port, &completions[i]);

			if (err)
				return err;
		}
		total += count;
	}
	return total > 0;
}

int port_send(struct endpoint *endpoint, struct route *route, const void *data, size_t size)
{
	struct port *port = &endpoint->own;
	uint32_t index = endpoint->sends_posted % SEND_SLOTS;
	char *slot = slot_data(endpoint, port, RECEIVE_SLOTS + index);
	struct ibv_sge sge = { (uintptr_t)slot, size, port->buffers->lkey };
	struct ibv_send_wr *refused;
	struct ibv_send_wr request = {
		.wr_id = RECEIVE_SLOTS + index,
		.opcode = IBV_WR_SEND,
		/* Each one, because only its completion lets go of its address handle. */
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = &sge,
		.num_sge = size > 0,
		.wr.ud = { .ah = route->ah,
			   .remote_qpn = route->peer.qpn,
			   .remote_qkey = route->qkey },
	};

	if (size)
		memcpy(slot, data, size);

	int code = ibv_post_send(port->id->qp, &request, &refused);

	if (code)
		return fail_code(code, "post a send");
	route->references++;
	endpoint->sending[index] = route;
	endpoint->sends_posted++;
	return 0;
}
