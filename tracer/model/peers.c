// SPDX-License-Identifier: MIT
/* Which QP an address and a number lead to, in any traced process on any host. */
#include <stdlib.h>

#include "apply.h"
#include "base/memory.h"

#define SUBNET_PREFIX 8 /* bytes of a GID */

bool have_same_device_name(const struct qp *qp, const struct qp *other)
{
	return !strcmp(object_device(&qp->object), object_device(&other->object));
}

static bool share_device(const struct qp *qp, const struct qp *other)
{
	return qp->object.process->host == other->object.process->host &&
	       *object_device(&qp->object) && have_same_device_name(qp, other);
}

/* A number names one QP of a device, so its last holder has gone, or is this QP before a fork. */
static void displace(struct model *model, struct qp *holder, bool inherited)
{
	if (inherited && is_alive(&holder->object)) {
		holder->send.uncertain = holder->recv.uncertain = true;
		holder->state = IBV_QPS_UNKNOWN;
		unpair_qp(holder);
	}
	if (!qp_runs(holder))
		unindex_qp(model, holder);
}

void index_qp(struct model *model, struct qp *qp, bool inherited)
{
	struct list *same_number = map_get(&model->qp_numbers, qp->number);

	if (!same_number) {
		same_number = allocate(sizeof(*same_number));
		map_put(&model->qp_numbers, qp->number, same_number);
	}
	list_append(same_number, &qp->numbered);
	list_for_each(struct qp, other, same_number, numbered) {
		if (other != qp && share_device(qp, other))
			displace(model, other, inherited);
	}
}

void unindex_qp(struct model *model, struct qp *qp)
{
	struct list *same_number = map_get(&model->qp_numbers, qp->number);

	if (!same_number || (!qp->numbered.previous && same_number->first != &qp->numbered))
		return;
	list_remove(same_number, &qp->numbered);
	if (!same_number->count) {
		map_remove(&model->qp_numbers, qp->number, same_number);
		free(same_number);
	}
}

static bool port_has_address(const struct port *port, const struct address_vector *address)
{
	const struct port_attributes *attributes = &port->attributes;

	for (size_t i = 0; address->is_global && i < port->gid_count; i++) {
		if (!memcmp(&port->gids[i].gid, &address->dgid, sizeof(address->dgid)))
			return true;
	}
	return !address->is_global && attributes->link_layer != IBV_LINK_LAYER_ETHERNET &&
	       attributes->lid && (address->dlid ^ attributes->lid) >> (attributes->lmc & 7) == 0;
}

bool qp_has_address(const struct qp *qp, const struct address_vector *address)
{
	const struct context *context = object_context(&qp->object);
	const struct port *own = qp_port(qp);

	if (own)
		return port_has_address(own, address);
	for (size_t i = 0; context && i < context->port_count; i++) {
		if (port_has_address(&context->ports[i], address))
			return true;
	}
	return false;
}

bool qp_points_at(const struct qp *qp, const struct qp *other)
{
	const uint32_t addressed = IBV_QP_AV | IBV_QP_DEST_QPN;
	struct address_vector address = qp_address(qp);

	return (qp->mask & addressed) == addressed && qp->attributes.dest_qp_num == other->number &&
	       qp_has_address(other, &address);
}

bool qp_runs(const struct qp *qp)
{
	const struct process *process = qp->object.process;

	return is_alive(&qp->object) && (!process->ended || process->how == ENDING_RUNNING);
}

/* A LID means something only within a subnet, and each rail of a cluster can be one of its own. */
static bool may_share_subnet(const struct qp *qp, const struct qp *other)
{
	const struct port *ours = qp_port(qp);
	const struct port *theirs = qp_port(other);
	const gid_event *our_gid = port_gid(ours, 0);
	const gid_event *their_gid = port_gid(theirs, 0);

	if (our_gid && their_gid && memcmp(&our_gid->gid, &their_gid->gid, SUBNET_PREFIX) != 0)
		return false;
	if (!ours || !theirs || ours->attributes.lid != theirs->attributes.lid)
		return true;
	/* No two ports of a subnet have one LID. Containers give one port several host names. */
	return our_gid && their_gid &&
			       memcmp(&our_gid->gid, &their_gid->gid, sizeof(our_gid->gid)) ?
		       false :
		       have_same_device_name(qp, other) && ours->number == theirs->number;
}

/* Separate networks can use the same addresses, and numbers come round again. */
static int likelihood(const struct qp *qp, const struct qp *from)
{
	return 8 * qp_runs(qp) + 4 * have_same_device_name(qp, from) + 2 * qp_points_at(qp, from) +
	       (qp->object.process->host == from->object.process->host);
}

struct qp *find_qp(const struct model *model, const struct qp *from,
		   const struct address_vector *address, uint32_t number)
{
	const struct list *same_number = map_get(&model->qp_numbers, number);
	struct qp *best = NULL;

	if (!same_number)
		return NULL;
	list_for_each(struct qp, qp, same_number, numbered) {
		if (qp_has_address(qp, address) &&
		    (address->is_global || may_share_subnet(from, qp)) &&
		    (!best || likelihood(qp, from) >= likelihood(best, from)))
			best = qp;
	}
	return best;
}

struct qp *qp_target(const struct model *model, const struct qp *qp)
{
	const uint32_t addressed = IBV_QP_AV | IBV_QP_DEST_QPN;
	struct address_vector address = qp_address(qp);

	if (qp->peer || (qp->mask & addressed) != addressed)
		return qp->peer;

	struct qp *target = find_qp(model, qp, &address, qp->attributes.dest_qp_num);

	/* One that was gone before this QP was created has only had the same number. */
	uint64_t gone = !target			      ? 0 :
			target->object.destroyed.time ?:
							target->object.process->ended;

	return gone && !qp_runs(target) && gone < qp->object.process->started ? NULL : target;
}

struct qp *request_target(const struct qp *qp, const struct request *request)
{
	const struct process *process = qp->object.process;

	if (!qp_type_is(qp->type, QP_ADDRESSED))
		return qp_target(process->model, qp);

	const struct address_handle *ah = process_object(process, KIND_AH, request->ah);

	return ah && ah->object.origin ?
		       find_qp(process->model, qp, &ah->address, request->remote_qpn) :
		       NULL;
}

void leave_peer(const struct qp *qp)
{
	struct qp *peer = qp->peer;

	if (!peer)
		return;
	peer->counted = false;
	peer->carried_over |= peer->addressed.time && (qp->messages || peer->send.count);
}

static bool has_had_traffic(const struct qp *qp)
{
	return qp->sends_done || qp->receives_done || qp->carried_over;
}

void unpair_qp(struct qp *qp)
{
	leave_peer(qp);
	if (qp->peer)
		qp->peer->peer = NULL;
	qp->peer = NULL;
}

void link_peers(struct qp *qp, struct qp *other, bool counted)
{
	unpair_qp(qp);
	unpair_qp(other);
	qp->peer = other;
	other->peer = qp;
	qp->had_peer = other->had_peer = true;
	qp->stray_sender = other->stray_sender = 0;
	qp->counted = other->counted = counted && !has_had_traffic(qp) && !has_had_traffic(other);
}

void pair_qp(const struct model *model, struct qp *qp)
{
	unpair_qp(qp);

	struct qp *other = qp_is_connected_type(qp) ? qp_target(model, qp) : NULL;

	if (!other || !qp_runs(other))
		return;
	if (!qp_points_at(other, qp)) {
		other->stray_sender = qp->number;
		return;
	}
	link_peers(qp, other, true);
}
