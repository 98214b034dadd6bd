// SPDX-License-Identifier: MIT
#include "psn.h"
#include "rdmares/constants.h"
#include "steps.h"

static const struct port *port_of(const struct snapshot *now, const struct rdmares_object *qp)
{
	for (size_t i = 0; i < now->port_count; i++) {
		const struct port *port = &now->ports[i];

		if (port->device->index == qp->device && port->link->number == qp->port)
			return port;
	}
	return NULL;
}

static struct rate queue_rate(const struct snapshot *now, const struct rdmares_object *object,
			      const struct rdmares_qp *old, enum direction direction)
{
	const struct rdmares_qp *qp = &object->qp;
	uint32_t old_psn = direction == SEND ? old->sq_psn : old->rq_psn;
	uint32_t psn = direction == SEND ? qp->sq_psn : qp->rq_psn;
	uint8_t ready = direction == SEND ? RDMARES_QP_RTS : RDMARES_QP_RTR;

	if (psn == RDMARES_NONE || old_psn == RDMARES_NONE)
		return (struct rate){ NAN };
	if (qp->state == old->state && (qp->state < ready || qp->state == RDMARES_QP_ERR))
		return (struct rate){ 0 };

	/* On the way to being ready, again or for the first time, a QP is given new PSNs. */
	if (old->state < ready || qp->state < ready || old->state == RDMARES_QP_ERR)
		return (struct rate){ NAN };
	return psn_rate(old_psn, psn, port_of(now, object), now->interval);
}

static struct rate exact_rate(uint64_t old, uint64_t count, double interval)
{
	if (old == RDMARES_UNKNOWN || count == RDMARES_UNKNOWN || count < old)
		return (struct rate){ NAN };
	return (struct rate){ (double)(count - old) / interval };
}

static void follow_qp(struct snapshot *now, const struct snapshot *before,
		      const struct rdmares_object *qp)
{
	const struct rdmares_object *old = earlier_qp(before, qp);

	if (!old)
		return;

	struct traffic *traffic = snapshot_edit_traffic(now, qp);
	const struct exact_counters *exact = &traffic->exact;
	const struct exact_counters *earlier = &snapshot_traffic(before, old)->exact;
	bool live = psns_are_live(rdmares_device(&now->res, qp->device), &qp->qp);

	for (int way = 0; way < DIRECTIONS; way++) {
		if (live)
			traffic->packets[way] = queue_rate(now, qp, &old->qp, way);
		if (exact->source != earlier->source)
			continue;
		traffic->requests[way] = exact_rate(earlier->requests[way], exact->requests[way],
						    now->counters_interval);
		traffic->bytes[way] =
			exact_rate(earlier->bytes[way], exact->bytes[way], now->counters_interval);
	}
}

static void add_rate(struct rate *sum, struct rate part)
{
	sum->at_least |= part.at_least || isnan(part.per_second);
	if (isnan(sum->per_second))
		sum->per_second = part.per_second;
	else if (!isnan(part.per_second))
		sum->per_second += part.per_second;
}

static void add_count(uint64_t *sum, uint64_t part)
{
	if (*sum == RDMARES_UNKNOWN)
		*sum = part;
	else if (part != RDMARES_UNKNOWN)
		*sum += part;
}

static void add_exact(struct exact_counters *sum, const struct exact_counters *part)
{
	if (!part->source)
		return;
	if (!sum->source)
		sum->source = part->source;
	for (int way = 0; way < DIRECTIONS; way++) {
		add_count(&sum->requests[way], part->requests[way]);
		add_count(&sum->bytes[way], part->bytes[way]);
		add_count(&sum->outstanding[way], part->outstanding[way]);
		add_count(&sum->depth[way], part->depth[way]);
	}
	add_count(&sum->error_completions, part->error_completions);
	if (isnan(known(sum->oldest_send_ns)) ||
	    known(part->oldest_send_ns) > known(sum->oldest_send_ns))
		sum->oldest_send_ns = part->oldest_send_ns;
}

static void follow_owner(struct snapshot *now, const struct snapshot *before, struct owner *owner)
{
	const struct object_list *qps = &owner->lists[RDMARES_QP];
	struct traffic *sum = &owner->traffic;

	for (size_t i = 0; i < qps->count; i++) {
		follow_qp(now, before, qps->objects[i]);

		const struct traffic *part = snapshot_traffic(now, qps->objects[i]);

		for (int way = 0; before && way < DIRECTIONS; way++) {
			add_rate(&sum->packets[way], part->packets[way]);
			add_rate(&sum->requests[way], part->requests[way]);
			add_rate(&sum->bytes[way], part->bytes[way]);
		}
		add_exact(&sum->exact, &part->exact);
		owner->stalled_qps += known(part->exact.oldest_send_ns) >= STALLED_NS;
	}
	for (int way = 0; owner->hidden_qps && way < DIRECTIONS; way++)
		sum->packets[way].at_least = true;
}

static void follow_address_handles(const struct snapshot *now, const struct snapshot *before,
				   struct owner *owner)
{
	const struct owner *old = before ? snapshot_owner(before, &owner->id) : NULL;

	owner->first_address_handles = owner->address_handles;
	if (!old || old->serial != owner->serial || old->first_address_handles == RDMARES_UNKNOWN)
		return;
	owner->first_address_handles = old->first_address_handles;
	if (known(owner->address_handles) > known(old->address_handles))
		owner->grew_at = now->monotonic_ns;
}

void sample_traffic(struct snapshot *now, const struct snapshot *before)
{
	for (size_t i = 0; i < now->shown_count; i++) {
		follow_owner(now, before, now->shown[i]);
		follow_address_handles(now, before, now->shown[i]);
	}
}
