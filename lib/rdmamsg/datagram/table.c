// SPDX-License-Identifier: MIT
/* The address table, and a small cache of routes to senders that are not in it. */
#include <search.h>
#include <stdlib.h>

#include "datagram/datagram.h"

#define MAX_UNKNOWN_PEERS 64

/* The trees hold routes, but compare only their first member. */
static int compare_ids(const void *left, const void *right)
{
	const struct rdmamsg_peer *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

static int compare_addresses(const void *left, const void *right)
{
	return path_compare(left, right);
}

static struct route *found(void *node)
{
	return node ? *(struct route **)node : NULL;
}

struct route *table_find_address(struct endpoint *endpoint, const struct rdmamsg_peer *peer)
{
	return found(tfind(peer, &endpoint->by_address, compare_addresses));
}

void route_put(struct route *route)
{
	if (--route->references)
		return;
	ibv_destroy_ah(route->ah);
	free(route);
}

static void leave_cache(struct endpoint *endpoint, struct route *route)
{
	TAILQ_REMOVE(&endpoint->unknown_peers, route, unknown_peers);
	endpoint->unknown_peer_count--;
}

void table_remove(struct endpoint *endpoint, struct route *route)
{
	if (route->peer.id)
		tdelete(route, &endpoint->by_id, compare_ids);
	else
		leave_cache(endpoint, route);
	tdelete(route, &endpoint->by_address, compare_addresses);
	if (route->port)
		group_close(route);
	route_put(route);
}

void table_clear(struct endpoint *endpoint)
{
	while (endpoint->by_address)
		table_remove(endpoint, found(endpoint->by_address));
}

/* Every route starts in the cache. */
static int new_route(struct endpoint *endpoint, const struct rdmamsg_peer *peer,
		     struct ibv_ah_attr *path, struct route **made)
{
	if (endpoint->unknown_peer_count == MAX_UNKNOWN_PEERS)
		table_remove(endpoint, TAILQ_FIRST(&endpoint->unknown_peers));

	struct route *route = malloc(sizeof(*route));

	if (!route)
		return fail(ENOMEM, "no memory for an address");
	*route = (struct route){ .peer = *peer, .qkey = RDMA_UDP_QKEY, .references = 1 };
	route->peer.group = 0;

	route->ah = ibv_create_ah(endpoint->pd, path);
	if (!route->ah) {
		int err = fail_errno("find the way to the peer");

		free(route);
		return err;
	}
	if (!tsearch(route, &endpoint->by_address, compare_addresses)) {
		route_put(route);
		return fail(ENOMEM, "no memory for an address");
	}
	TAILQ_INSERT_TAIL(&endpoint->unknown_peers, route, unknown_peers);
	endpoint->unknown_peer_count++;
	*made = route;
	return 0;
}

/* Ids are not used again, so a stale one cannot name somebody else. */
static int give_id(struct endpoint *endpoint, struct route *route)
{
	if (route->peer.id)
		return 0;
	if (endpoint->last_id == UINT32_MAX)
		return fail(ENOSPC, "the address table has used up its ids");

	route->peer.id = ++endpoint->last_id;
	if (!tsearch(route, &endpoint->by_id, compare_ids)) {
		route->peer.id = 0;
		return fail(ENOMEM, "no memory for an address");
	}
	leave_cache(endpoint, route);
	return 0;
}

int table_route(struct endpoint *endpoint, const struct rdmamsg_peer *peer, struct route **route)
{
	if (peer->id) {
		*route = found(tfind(peer, &endpoint->by_id, compare_ids));
		return *route ? 0 : fail(ENOENT, "peer %u is not in the address table", peer->id);
	}
	if (!peer->qpn)
		return fail(EDESTADDRREQ, "the peer has no address");

	struct ibv_ah_attr path = path_back_to(endpoint, peer);

	*route = table_find_address(endpoint, peer);
	return *route ? 0 : new_route(endpoint, peer, &path, route);
}

int table_add(struct endpoint *endpoint, struct rdma_ud_param *answer, struct route **route)
{
	struct rdmamsg_peer peer = path_of_answer(endpoint, answer);

	*route = table_find_address(endpoint, &peer);
	if (*route && (*route)->peer.id)
		return 0;

	/* The connection manager knows the path better than a guess from a packet. */
	if (*route)
		table_remove(endpoint, *route);

	int err = new_route(endpoint, &peer, &answer->ah_attr, route);

	if (err)
		return err;
	(*route)->qkey = answer->qkey;
	return give_id(endpoint, *route);
}

int rdmamsg_keep_peer(struct rdmamsg *endpoint, struct rdmamsg_peer *peer)
{
	struct route *route;
	int err = endpoint_enter(endpoint);

	if (err)
		return err;
	err = table_route(endpoint_of(endpoint), peer, &route);
	if (!err)
		err = give_id(endpoint_of(endpoint), route);
	if (!err)
		peer->id = route->peer.id;
	handle_leave(endpoint);
	return err;
}

int rdmamsg_remove_peer(struct rdmamsg *endpoint, const struct rdmamsg_peer *peer)
{
	struct route *route;
	int err = peer->id ? endpoint_enter(endpoint) :
			     fail(ENOENT, "the peer is not in the address table");

	if (err)
		return err;
	err = table_route(endpoint_of(endpoint), peer, &route);
	if (!err)
		table_remove(endpoint_of(endpoint), route);
	handle_leave(endpoint);
	return err;
}
