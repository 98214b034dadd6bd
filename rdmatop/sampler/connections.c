// SPDX-License-Identifier: MIT
/*
 * Connections by peer, and those that were lost. Netlink does not say why a connection ended, and
 * an orderly disconnect leaves a QP in ERR too. So one counts as lost only if it ends while a
 * controller or a mount still needs it. Of other owners' losses, nothing is known.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "psn.h"
#include "rdmares/constants.h"
#include "rdmares/storage.h"
#include "steps.h"

/* Both ends of NFS close a connection that has been idle for minutes, and that is no loss. */
#define NFS_IDLE_NS (60 * SECOND)
/* How long a peer that has lost all its connections stays listed. */
#define MEMORY_NS (3600 * SECOND)

static int compare_peers(const void *left, const void *right)
{
	const struct peer *one = left, *other = right;
	struct sockaddr_in6 a = rdmares_widen(&one->address), b = rdmares_widen(&other->address);

	return compare_owner_ids(&one->owner, &other->owner)		       ?:
		       memcmp(&a.sin6_addr, &b.sin6_addr, sizeof(a.sin6_addr)) ?:
		       ntohs(a.sin6_port) - ntohs(b.sin6_port);
}

static struct peer *find_peer(const struct snapshot *snapshot, const struct peer *key)
{
	if (!snapshot || !snapshot->peer_count)
		return NULL;
	return bsearch(key, snapshot->peers, snapshot->peer_count, sizeof(*key), compare_peers);
}

/* The CM id of a connection that is up, or NULL. */
static const struct rdmares_object *connection_of(const struct snapshot *snapshot,
						  const struct rdmares_object *qp)
{
	const struct rdmares_object *id = qp ? snapshot_qp(snapshot, qp)->cm_id : NULL;

	return id && qp->qp.type == RDMARES_QP_RC && qp->qp.state == RDMARES_QP_RTS &&
			       id->cm_id.state == RDMARES_CM_CONNECT ?
		       id :
		       NULL;
}

/* Whether that connection is up in another snapshot too. QP numbers are reused, and CM ids not. */
static bool is_up_in(const struct snapshot *other, const struct rdmares_object *qp,
		     const struct rdmares_object *id)
{
	const struct rdmares_object *same =
		other ? connection_of(other,
				      rdmares_find(&other->res, RDMARES_QP, qp->device, qp->id)) :
			NULL;

	return same && same->id == id->id;
}

/* An accepted connection has its listener's port. A server's peers differ by host alone. */
static void mark_listening_ports(const struct owner *owner, uint8_t *ports)
{
	const struct object_list *ids = &owner->lists[RDMARES_CM_ID];

	memset(ports, 0, howmany(UINT16_MAX + 1, NBBY));
	for (size_t i = 0; i < ids->count; i++) {
		if (ids->objects[i]->cm_id.state == RDMARES_CM_LISTEN)
			setbit(ports, ids->objects[i]->cm_id.source.v4.sin_port);
	}
}

static struct peer key_of(const struct owner *owner, const struct rdmares_object *id,
			  const uint8_t *listening)
{
	struct peer key = { owner->id, id->cm_id.destination };

	if (isset(listening, id->cm_id.source.v4.sin_port))
		key.address.v4.sin_port = 0;
	return key;
}

/* What one connection adds to its peer's entry. Entries with one key are merged afterwards. */
static void add_connections(struct snapshot *now, const struct snapshot *before,
			    const struct owner *owner)
{
	const struct object_list *qps = &owner->lists[RDMARES_QP];
	uint8_t listening[howmany(UINT16_MAX + 1, NBBY)];

	mark_listening_ports(owner, listening);
	for (size_t i = 0; i < qps->count; i++) {
		const struct rdmares_object *qp = qps->objects[i];
		const struct rdmares_object *id = connection_of(now, qp);
		const struct rdmares_object *old = earlier_qp(before, qp);

		if (!id)
			continue;

		struct peer *peer = APPEND(now->peers, now->peer_count);

		*peer = key_of(owner, id, listening);
		peer->connections = 1;
		peer->news.opened = !is_up_in(before, qp, id);
		peer->news.has_psns = psns_are_live(rdmares_device(&now->res, qp->device), &qp->qp);
		peer->news.sent = !old || old->qp.sq_psn != qp->qp.sq_psn;
		peer->news.received = !old || old->qp.rq_psn != qp->qp.rq_psn;
	}
}

static void add_ended(struct snapshot *now, const struct snapshot *before, const struct owner *old)
{
	const struct object_list *qps = &old->lists[RDMARES_QP];
	uint8_t listening[howmany(UINT16_MAX + 1, NBBY)];

	mark_listening_ports(old, listening);
	for (size_t i = 0; i < qps->count; i++) {
		const struct rdmares_object *was = qps->objects[i];
		const struct rdmares_object *id = connection_of(before, was);

		if (!id || is_up_in(now, was, id))
			continue;

		struct peer *peer = APPEND(now->peers, now->peer_count);

		*peer = key_of(old, id, listening);
		peer->news.ended = 1;
	}
}

static void merge(struct snapshot *now)
{
	size_t kept = 0;

	if (now->peer_count)
		qsort(now->peers, now->peer_count, sizeof(*now->peers), compare_peers);
	for (size_t i = 0; i < now->peer_count; i++) {
		const struct peer *part = &now->peers[i];
		struct peer *sum = kept ? &now->peers[kept - 1] : NULL;

		if (!sum || compare_peers(sum, part)) {
			now->peers[kept++] = *part;
			continue;
		}
		sum->connections += part->connections;
		sum->news.opened += part->news.opened;
		sum->news.ended += part->news.ended;
		sum->news.has_psns |= part->news.has_psns;
		sum->news.sent |= part->news.sent;
		sum->news.received |= part->news.received;
	}
	now->peer_count = kept;
}

static bool ends_are_losses(const struct peer *peer, const struct peer *old, uint64_t now_ns)
{
	if (!strcmp(peer->owner.module, "rpcrdma") && !old->unanswered_since &&
	    now_ns - old->active_at > NFS_IDLE_NS)
		return false;
	/* With several controllers at one address, one that has been deleted took its own along. */
	return peer->is_needed && !strcmp(peer->serves, old->serves);
}

static void follow_peer(struct peer *peer, const struct peer *old, uint64_t now_ns)
{
	if (old) {
		uint64_t lost = ends_are_losses(peer, old, now_ns) ? peer->news.ended : 0;

		peer->lost = old->lost + lost;
		peer->reconnects = MIN(old->reconnects + peer->news.opened, peer->lost);
		peer->is_storage = old->is_storage;
		peer->connected_at = old->connected_at;
		peer->active_at = old->active_at;
		if (peer->connections && !peer->news.received)
			peer->unanswered_since = old->unanswered_since	 ?:
							 peer->news.sent ? now_ns :
									   0;
	}
	peer->is_storage |= peer->is_needed;
	if (peer->connections)
		peer->connected_at = now_ns;
	if (peer->news.sent || peer->news.received)
		peer->active_at = now_ns;
	peer->waiting_ns = RDMARES_UNKNOWN;
	if (old && peer->is_needed && peer->news.has_psns)
		peer->waiting_ns = peer->unanswered_since ? now_ns - peer->unanswered_since : 0;
}

static bool is_remembered(const struct peer *peer, uint64_t now_ns)
{
	return peer->connections || peer->is_needed ||
	       (peer->lost && now_ns - peer->connected_at < MEMORY_NS);
}

void sample_connections(struct snapshot *now, const struct snapshot *before)
{
	struct rdmares_storage storage = rdmares_read_storage();
	size_t kept = 0;

	for (size_t i = 0; i < now->shown_count; i++)
		add_connections(now, before, now->shown[i]);
	for (size_t i = 0; before && i < before->shown_count; i++)
		add_ended(now, before, before->shown[i]);
	for (size_t i = 0; before && i < before->peer_count; i++)
		*APPEND(now->peers, now->peer_count) =
			(struct peer){ before->peers[i].owner, before->peers[i].address };
	merge(now);
	for (size_t i = 0; i < now->peer_count; i++) {
		struct peer peer = now->peers[i];
		struct owner *owner = snapshot_owner(now, &peer.owner);

		peer.is_needed = rdmares_name_storage(&storage, peer.owner.module, &peer.address,
						      peer.serves);
		follow_peer(&peer, find_peer(before, &peer), now->monotonic_ns);
		if (!owner || !is_remembered(&peer, now->monotonic_ns))
			continue;
		now->peers[kept++] = peer;
		owner->has_storage |= peer.is_storage;
		owner->connections_lost += peer.lost;
		owner->reconnects += peer.reconnects;
	}
	now->peer_count = kept;
	free(storage.users);
}
