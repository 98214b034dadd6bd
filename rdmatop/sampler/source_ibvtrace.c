/* Exact counters from the segments of programs that run under ibvtrace. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "host/launcher.h"
#include "host/proc.h"
#include "ibvtrace/segment_reader.h"
#include "sources.h"

/*
 * A program makes its segment before its first context, so one search holds for as long as it keeps
 * that context. After an exec it has another.
 */
struct search {
	uint64_t owner;
	uint64_t context;
	struct segment_view segment; /* all zeroes if it has none that this user may read */
};

struct searches {
	struct search *items;
	size_t count;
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

static struct search search_for(const struct owner *owner, struct searches *earlier)
{
	const struct object_list *contexts = &owner->lists[RDMARES_CONTEXT];
	struct search search = { .owner = owner->serial };
	pid_t pid = owner->id.pid;

	if (contexts->count)
		search.context =
			(uint64_t)contexts->objects[0]->device << 32 | contexts->objects[0]->id;
	for (size_t i = 0; i < earlier->count; i++) {
		struct search *old = &earlier->items[i];

		if (old->owner == search.owner && old->context == search.context) {
			search = *old;
			*old = (struct search){ 0 };
			return search;
		}
	}

	/* The full search reads every mapping, and a program may have two for each QP. */
	if (segment_open_descriptor(&search.segment, pid) == -ENOENT && preloads_ibvtrace(pid))
		segment_open_process(&search.segment, pid);
	return search;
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

static void read_segment(struct snapshot *snapshot, const struct owner *owner,
			 const struct segment_view *segment)
{
	const struct object_list *qps = &owner->lists[RDMARES_QP];
	struct visit visit = { snapshot, owner->id.pid };

	if (segment_visit_qps(segment, visit_qp, &visit))
		return;

	/* Nothing in a corrupt segment can be believed. */
	for (size_t i = 0; i < qps->count; i++) {
		struct exact_counters *exact =
			&snapshot_edit_traffic(snapshot, qps->objects[i])->exact;

		if (exact->source == ibvtrace_source.name)
			*exact = unknown_traffic.exact;
	}
}

static void forget(struct searches *searches)
{
	for (size_t i = 0; i < searches->count; i++)
		segment_close(&searches->items[i].segment);
	free(searches->items);
}

static void *open_source(void)
{
	return allocate(sizeof(struct searches));
}

static void collect(void *state, struct snapshot *snapshot)
{
	struct searches *earlier = state;
	struct searches now = { allocate_array(snapshot->shown_count, sizeof(*now.items)) };

	for (size_t i = 0; i < snapshot->shown_count; i++) {
		const struct owner *owner = snapshot->shown[i];

		if (!owner->id.pid || !owner->lists[RDMARES_QP].count)
			continue;

		struct search *search = &now.items[now.count++];

		*search = search_for(owner, earlier);
		if (search->segment.header)
			read_segment(snapshot, owner, &search->segment);
	}
	forget(earlier);
	*earlier = now;
}

static void close_source(void *state)
{
	forget(state);
	free(state);
}

const struct source ibvtrace_source = { "ibvtrace", open_source, collect, close_source };
