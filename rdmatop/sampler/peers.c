// SPDX-License-Identifier: MIT
/*
 * Netlink gives a QP's remote QP number, but not the host that it is on. Two local QPs that name
 * each other are peers for certain if their CM ids' addresses say so, and probably if their PSNs
 * agree: hosts that run the same program hand out the same QP numbers.
 */
#include "psn.h"
#include "rdmares/constants.h"
#include "rdmares/storage.h"
#include "steps.h"

/* How far apart a sender's and its receiver's PSNs may be, with packets in flight. */
#define PSN_WINDOW 65536
#define NO_MATCH UINT32_MAX

const struct rdmares_object *earlier_qp(const struct snapshot *before,
					const struct rdmares_object *qp)
{
	const struct rdmares_object *old =
		before ? rdmares_find(&before->res, RDMARES_QP, qp->device, qp->id) : NULL;

	/* Adapters reuse QP numbers at once. */
	if (!old || old->pdn != qp->pdn || old->qp.type != qp->qp.type ||
	    old->qp.rqpn != qp->qp.rqpn)
		return NULL;
	return old;
}

static bool are_ends(const struct rdmares_cm_id *one, const struct rdmares_cm_id *other)
{
	return rdmares_same_address(&one->source, &other->destination) &&
	       rdmares_same_address(&one->destination, &other->source);
}

static uint32_t psn_gap(const struct rdmares_qp *sender, const struct rdmares_qp *receiver)
{
	uint32_t ahead = (sender->sq_psn - receiver->rq_psn) % PSN_SPACE;

	if (sender->state < RDMARES_QP_RTS)
		return 0;
	return ahead < PSN_SPACE / 2 ? ahead : PSN_SPACE - ahead;
}

static uint32_t psn_mismatch(const struct rdmares_object *one, const struct rdmares_object *other)
{
	uint32_t gap = psn_gap(&one->qp, &other->qp) + psn_gap(&other->qp, &one->qp);
	bool unused = !(one->qp.sq_psn | one->qp.rq_psn | other->qp.sq_psn | other->qp.rq_psn);

	/* A host's devices number their QPs alike, so between two of them zeroes prove nothing. */
	if (gap > PSN_WINDOW || (unused && one->device != other->device))
		return NO_MATCH;
	return gap;
}

static bool were_peers(const struct snapshot *before, const struct rdmares_object *one,
		       const struct rdmares_object *other)
{
	const struct rdmares_object *old = earlier_qp(before, one);
	const struct rdmares_object *old_peer = old ? snapshot_qp(before, old)->peer : NULL;

	return old_peer && old_peer == earlier_qp(before, other);
}

static bool is_connected(const struct rdmares_object *object)
{
	return !object->is_unlisted && object->qp.rqpn != RDMARES_NONE &&
	       object->qp.state >= RDMARES_QP_RTR;
}

static void find_peer(struct snapshot *now, const struct snapshot *before,
		      const struct rdmares_object *object)
{
	struct qp *qp = snapshot_qp(now, object);
	uint32_t least = NO_MATCH;

	for (size_t i = 0; i < now->res.device_count; i++) {
		const struct rdmares_object *other = rdmares_find(
			&now->res, RDMARES_QP, now->res.devices[i].index, object->qp.rqpn);

		if (!other || other == object || !is_connected(other) ||
		    other->qp.rqpn != object->qp.lqpn || other->qp.type != object->qp.type)
			continue;

		const struct rdmares_object *other_cm_id = snapshot_qp(now, other)->cm_id;

		if (qp->cm_id && other_cm_id && are_ends(&qp->cm_id->cm_id, &other_cm_id->cm_id)) {
			qp->peer = other;
			qp->peer_is_certain = true;
			return;
		}
		if (qp->cm_id || other_cm_id)
			continue;

		/* On a fast adapter, the PSNs move on between the reading of one and the other. */
		uint32_t mismatch = psn_mismatch(object, other);

		if (mismatch == NO_MATCH && were_peers(before, object, other))
			mismatch = PSN_WINDOW;
		if (mismatch <= least)
			qp->peer = mismatch < least ? other : NULL;
		if (mismatch < least)
			least = mismatch;
	}
}

void sample_qps(struct snapshot *now, const struct snapshot *before)
{
	now->qps = allocate_array(now->res.tables[RDMARES_QP].count, sizeof(*now->qps));
	now->traffic = allocate_array(now->res.tables[RDMARES_QP].count, sizeof(*now->traffic));

	rdmares_for_each(cm_id, &now->res, RDMARES_CM_ID) {
		const struct rdmares_object *qp =
			rdmares_find(&now->res, RDMARES_QP, cm_id->device, cm_id->cm_id.lqpn);

		/* A CM id keeps the number of a QP that is gone, which another may have by now. */
		if (qp && qp->owner.pid == cm_id->owner.pid)
			snapshot_qp(now, qp)->cm_id = cm_id;
	}
	rdmares_for_each(qp, &now->res, RDMARES_QP) {
		if (is_connected(qp))
			find_peer(now, before, qp);
	}
}
