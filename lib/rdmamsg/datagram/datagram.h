/* SPDX-License-Identifier: MIT */
/*
 * A datagram endpoint. A queue pair has one Q_Key, and groups have their own, so each group that
 * is joined gets a queue pair to receive on. Everything is sent from the endpoint's own, and so
 * answers come back to it, whichever kind of group the question went to.
 */
#pragma once

#include "core/handle.h"
#include "link/verbs.h"

#define SEND_SLOTS 64

/* A UD queue pair with its buffers. Every request has a slot, and every slot room in the CQ. */
struct port {
	struct rdma_cm_id *id;
	struct completions completions;
	struct ibv_mr *buffers;
	uint32_t group;
	LIST_ENTRY(port) all;
};

/* An entry of the address table, or the cached route to a sender that is not in it. */
struct route {
	struct rdmamsg_peer peer;
	struct ibv_ah *ah;
	uint32_t qkey;
	struct port *port; /* a group's */
	union address group_address;
	/* The table's, and one for each send in flight, which must not lose its address handle. */
	unsigned int references;
	TAILQ_ENTRY(route) unknown_peers;
};

/* A call that waits for the connection manager. */
struct lookup {
	struct rdma_cm_id *id;
	bool is_answered;
	struct rdma_ud_param answer;
	struct failure failure;
	LIST_ENTRY(lookup) all;
};

struct endpoint {
	struct rdmamsg handle;
	struct rdma_event_channel *channel;
	struct ibv_pd *pd;
	struct port own;
	LIST_HEAD(, port) ports;
	LIST_HEAD(, lookup) lookups;

	/* Where this endpoint is, as its peers see it. */
	struct rdmamsg_peer self;
	bool is_ethernet;
	/* Our GID's index for packets inside UDP (RoCE v2), and for those that are not. */
	uint8_t udp_gid_index;
	uint8_t plain_gid_index;

	/* Sends complete in order. */
	struct route *sending[SEND_SLOTS];
	uint32_t sends_posted;
	uint32_t sends_done;

	/* Trees of routes, for tsearch(). */
	void *by_id;
	void *by_address;
	uint32_t last_id;
	TAILQ_HEAD(, route) unknown_peers;
	unsigned int unknown_peer_count;
};

extern const struct handle_ops endpoint_ops;

static inline struct endpoint *endpoint_of(struct rdmamsg *handle)
{
	return container_of(handle, struct endpoint, handle);
}

/* endpoint.c */
/* Like handle_enter(), but refuses an endpoint that has failed. */
int endpoint_enter(struct rdmamsg *handle);
/* The host's address of the endpoint's own family. Called without the lock, as it may be slow. */
int endpoint_resolve(struct rdmamsg *handle, union address *address, const char *host,
		     const char *port);

/* bind.c */
/* Binds the endpoint's own id to a local address that has a device. */
int bind_local(struct endpoint *endpoint, const char *host, const char *port, const char *toward);

/* port.c */
/* Gives the port's id, which is bound, a queue pair with its receives posted. */
int port_open(struct endpoint *endpoint, struct port *port);
void port_close(struct port *port);
/* Returns 1 if anything completed. */
int port_poll(struct endpoint *endpoint, struct port *port);
int port_send(struct endpoint *endpoint, struct route *route, const void *data, size_t size);

/* paths.c */
/* Learns the addresses and the MTU of the endpoint's device. */
int path_learn_local(struct endpoint *endpoint);
struct rdmamsg_peer path_of_sender(const struct endpoint *endpoint, const struct ibv_wc *completion,
				   const struct ibv_grh *header);
struct rdmamsg_peer path_of_answer(const struct endpoint *endpoint,
				   const struct rdma_ud_param *answer);
struct ibv_ah_attr path_back_to(const struct endpoint *endpoint, const struct rdmamsg_peer *peer);
int path_compare(const struct rdmamsg_peer *a, const struct rdmamsg_peer *b);

/* table.c */
struct route *table_find_address(struct endpoint *endpoint, const struct rdmamsg_peer *peer);
/* The entry with the peer's id; with none, a route to its address. */
int table_route(struct endpoint *endpoint, const struct rdmamsg_peer *peer, struct route **route);
/* Enters what the connection manager found, or returns the entry that it has already. */
int table_add(struct endpoint *endpoint, struct rdma_ud_param *answer, struct route **route);
void table_remove(struct endpoint *endpoint, struct route *route);
void table_clear(struct endpoint *endpoint);
void route_put(struct route *route);

/* lookup.c */
/* Waits for the answer to what was just asked on `id`. */
int lookup_await(struct endpoint *endpoint, struct rdma_cm_id *id, struct rdma_ud_param *answer);
/* Takes the connection manager's events, and answers those who look this endpoint up. */
int lookup_service(struct endpoint *endpoint);

/* groups.c */
/* Leaves the group, and frees its port. */
void group_close(struct route *route);
