// SPDX-License-Identifier: MIT
/* Exact counters from the segments of programs that run under ibvtrace. */
#include <errno.h>
#include <stdlib.h>

#include "host/launcher.h"
#include "host/proc.h"
#include "ibvtrace/semantics.h"
#include "kept_records.h"
#include "rdmares/constants.h"
#include "rdmares/table.h"
#include "sources.h"
#include "steps.h"

/*
 * A program creates its segment before its first context, so one search holds for as long as it
 * keeps that context. After an exec it has another.
 */
struct search {
	pid_t pid;
	uint64_t context;
	struct segment_view segment; /* all zeroes if it has none that this user may read */
	uint64_t address_handles;
	bool has_unlisted_qps;
};

struct visit {
	struct snapshot *snapshot;
	pid_t pid;
};

static bool preloads_ibvtrace(pid_t pid)
{
	char **environment = proc_environment(pid);
	const char *preloads = environment_value(environment, "LD_PRELOAD");
	bool found = preloads && strstr(preloads, "ibvtrace");

	free(environment);
	return found;
}

/* `earlier` maps pids to the last sample's searches, and loses the one that is taken over. */
static struct search *search_for(const struct rdmares_object *context, struct map *earlier)
{
	uint64_t key = (uint64_t)context->device << 32 | context->id;
	pid_t pid = context->owner.pid;
	struct search *search = map_get(earlier, pid);

	if (search && search->context == key) {
		map_remove(earlier, pid, search);
		return search;
	}
	search = allocate(sizeof(*search));
	*search = (struct search){ pid, key };

	/* The full search reads every mapping, and a program may have two for each QP. */
	if (segment_open_descriptor(&search->segment, pid) == -ENOENT && preloads_ibvtrace(pid))
		segment_open_process(&search->segment, pid);
	return search;
}

static void describe_qp(struct rdmares_object *object, const struct kept_qp *kept)
{
	bool has_failed = kept->failure_time > kept->state_time &&
			  qp_type_is(object->qp.type, QP_RELIABLE) &&
			  !qp_type_is(object->qp.type, QP_SURVIVES_ERRORS);

	object->port = kept->port;
	object->qp.rqpn = qp_type_is(object->qp.type, QP_CONNECTED) ? kept->rqpn : RDMARES_NONE;
	object->qp.state = has_failed ? RDMARES_QP_ERR : kept->state;
}

static bool has_context_on(const struct rdmares *res, pid_t pid, uint32_t device)
{
	rdmares_for_each(context, res, RDMARES_CONTEXT) {
		if (context->device == device && context->owner.pid == pid)
			return true;
	}
	return false;
}

/* DEVX QPs and DCTs are only in the segment. `listed` is the part of the table that is sorted. */
static void add_unlisted_qps(struct rdmares *res, struct search *search, size_t listed)
{
	struct block_walk walk = segment_walk(&search->segment, BLOCK_LIVE_STATE);
	struct kept_records kept = kept_records_read(&search->segment);
	size_t before = res->tables[RDMARES_QP].count;
	struct live_state live;

	while (segment_next_live_state(&walk, &live)) {
		const struct rdmares_device *device = rdmares_device_named(res, live.device);
		struct rdmares_table table = { res->tables[RDMARES_QP].objects, listed };

		if (live.kind != KIND_QP || !device || live.number <= 1 ||
		    rdmares_table_find(&table, device->index, live.number) ||
		    !has_context_on(res, search->pid, device->index))
			continue;

		struct rdmares_object *object =
			add_unlisted(res, RDMARES_QP, device->index, live.number, search->pid);
		const struct kept_qp *attributes = map_get(&kept.qps, live.serial);

		object->qp = (struct rdmares_qp){ live.number,	RDMARES_NONE, RDMARES_NONE,
						  RDMARES_NONE, live.qp_type, IBV_QPS_RESET };
		if (attributes)
			describe_qp(object, attributes);
		else if (!kept.is_whole)
			object->qp.state = RDMARES_QP_STATE_UNKNOWN;
	}
	/* Nothing in a corrupt segment can be believed. */
	if (walk.broken)
		res->tables[RDMARES_QP].count = before;
	search->has_unlisted_qps = res->tables[RDMARES_QP].count > before;
	search->address_handles = kept.address_handles;
	kept_records_free(&kept);
}

static void copy_counters(struct exact_counters *exact, const struct qp_counters *qp)
{
	if (qp->traffic_known) {
		exact->requests[SEND] = qp->sent_requests;
		exact->requests[RECEIVE] = qp->received_requests;
		exact->bytes[SEND] = qp->sent_bytes;
		exact->bytes[RECEIVE] = qp->received_bytes + qp->read_bytes;
		exact->error_completions = qp->error_completions;
	}
	if (qp->sends_known) {
		exact->outstanding[SEND] = qp->outstanding_sends;
		if (qp->oldest_send_known || !qp->outstanding_sends)
			exact->oldest_send_ns = qp->oldest_send_known ? qp->oldest_send_ns : 0;
	}
	if (qp->receives_known)
		exact->outstanding[RECEIVE] = qp->outstanding_receives;
	if (qp->send_depth)
		exact->depth[SEND] = qp->send_depth;
	if (qp->receive_depth)
		exact->depth[RECEIVE] = qp->receive_depth;
}

static void visit_qp(const struct qp_counters *counters, void *context)
{
	const struct visit *visit = context;
	const struct rdmares *res = &visit->snapshot->res;
	const struct rdmares_device *device = rdmares_device_named(res, counters->device);
	const struct rdmares_object *qp =
		device ? rdmares_find(res, RDMARES_QP, device->index, counters->qp_num) : NULL;

	/* A process speaks only for its own QPs. */
	if (!qp || qp->owner.pid != visit->pid)
		return;

	struct exact_counters *exact = source_claim(&ibvtrace_source, visit->snapshot, qp);

	if (exact)
		copy_counters(exact, counters);
}

static void read_segment(struct snapshot *snapshot, struct owner *owner,
			 const struct search *search)
{
	const struct object_list *qps = &owner->lists[RDMARES_QP];
	struct visit visit = { snapshot, owner->id.pid };

	if (segment_visit_qps(&search->segment, visit_qp, &visit)) {
		owner->is_traced = true;
		owner->address_handles = search->address_handles;
		if (search->has_unlisted_qps)
			owner->incomplete |= 1U << RDMARES_CQ;
		return;
	}

	/* Nothing in a corrupt segment can be believed. */
	for (size_t i = 0; i < qps->count; i++) {
		struct exact_counters *exact =
			&snapshot_edit_traffic(snapshot, qps->objects[i])->exact;

		if (exact->source == ibvtrace_source.name)
			*exact = unknown_traffic.exact;
	}
}

static void forget(struct map *searches)
{
	map_for_each(struct search, search, searches) {
		segment_close(&search->segment);
		free(search);
	}
	map_free(searches);
}

static void *open_source(void)
{
	return allocate(sizeof(struct map));
}

static void add_qps(void *state, struct snapshot *snapshot)
{
	struct rdmares *res = &snapshot->res;
	size_t listed = res->tables[RDMARES_QP].count;
	struct map *earlier = state;
	struct map now = { 0 };

	rdmares_for_each(context, res, RDMARES_CONTEXT) {
		if (!context->owner.pid || map_get(&now, context->owner.pid))
			continue;

		struct search *search = search_for(context, earlier);

		map_put(&now, search->pid, search);
		if (search->segment.header)
			add_unlisted_qps(res, search, listed);
	}
	rdmares_table_sort(&res->tables[RDMARES_QP]);
	forget(earlier);
	*earlier = now;
}

static void collect(void *state, struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->shown_count; i++) {
		const struct search *search = map_get(state, snapshot->shown[i]->id.pid);

		if (search && search->segment.header)
			read_segment(snapshot, snapshot->shown[i], search);
	}
}

static void close_source(void *state)
{
	forget(state);
	free(state);
}

const struct source ibvtrace_source = { "ibvtrace", open_source, collect, close_source,
					.add_qps = add_qps };
