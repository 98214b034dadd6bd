// SPDX-License-Identifier: MIT
/*
 * mr-stale. A registration pins the pages that were mapped at that time, and the adapter goes on
 * using those whatever is mapped later: ib_umem_get() in Linux's core/umem.c.
 */
#include "buffers.h"

#define RELEASES_KEPT 8

/* The latest releases under a region. Addresses are as requests give them. */
struct releases {
	uint64_t count;
	struct release {
		struct mark mark;
		uint64_t addr;
		uint64_t length;
		char call[16];
	} at[RELEASES_KEPT];
};

static struct releases *releases_of(const struct region *region)
{
	static const char key;

	return ATTACHED(struct releases, &region->object, &key);
}

void note_release(const struct step *step)
{
	const pages_released_event *event = (const void *)step->record;
	const struct region *region = process_object(step->process, KIND_MR, event->mr);

	if (!region)
		return;

	struct releases *releases = releases_of(region);
	struct release *release = &releases->at[releases->count++ % RELEASES_KEPT];

	*release = (struct release){ mark_of(step->record), event->addr, event->length };
	memcpy(release->call, event->call, sizeof(release->call) - 1);
	buffer_notes(step->process)->has_releases = true;
}

/* One range of a request. */
struct use {
	const struct object *owner;
	const struct request *request;
	const struct region *region;
	uint64_t addr;
	uint64_t length;
	uint64_t since; /* the adapter cannot have used the range before this time */
	bool is_remote;
};

static const struct release *release_under(const struct use *use)
{
	const struct region *region = use->region;

	if (!is_alive(&region->object) || region->object.kind != KIND_MR ||
	    !region_covers(region, use->addr, use->length))
		return NULL;
	for (size_t i = 0; i < RELEASES_KEPT; i++) {
		const struct release *release = &releases_of(region)->at[i];

		/* Registering again pins the pages that are there by then. */
		if (release->mark.time > region->changed.time && release->mark.time < use->since &&
		    spans_overlap(release->addr, release->length, use->addr, use->length))
			return release;
	}
	return NULL;
}

static void check_use(struct rules *rules, const struct use *use)
{
	const struct release *release = use->region ? release_under(use) : NULL;

	if (!release)
		return;

	const struct object *region = &use->region->object;
	const struct process *from = use->owner->process;
	const struct request *request = use->request;
	struct finding *finding = about_request(rules, RULE_MR_STALE, use->owner, request);
	const bool adapter_reads = use->is_remote ?
					   request->opcode == IBV_WR_RDMA_READ :
					   request->is_send && !request_is(request, WR_FETCHES);

	set_message(finding, "%s uses %s pages that %s() released after they were registered",
		    request->is_send ? the_opcode(request) : "a receive",
		    use->is_remote ? "the peer's" : "its MR's",
		    the_text(release->call, strlen(release->call)));
	add_detail(finding, use->is_remote ? "target" : "buffer", "%#" PRIx64 " + %" PRIu64,
		   use->addr, use->length);
	add_detail(finding, "region", "%s, %#" PRIx64 " + %" PRIu64 ", registered %s",
		   the_object(region), use->region->start, use->region->length,
		   the_caller(region, region->created, from));
	add_detail(finding, "released", "%#" PRIx64 " + %" PRIu64 ", %s", release->addr,
		   release->length, the_caller(region, release->mark, from));
	add_detail(
		finding, "effect", "%s",
		adapter_reads ?
			"the adapter reads the old pages, not what is at that address now" :
			"the adapter writes the old pages, and the data never shows at that address");
	show_now(rules, finding);
}

void check_local_pages(struct rules *rules, const struct object *owner,
		       const struct request *request, uint64_t length, uint64_t since)
{
	if (!buffer_notes(owner->process)->has_releases)
		return;
	for (unsigned int i = 0; length && i < request->sge_count; i++) {
		const struct sge *sge = &request_sges(request)[i];
		const uint64_t used = sge->length < length ? sge->length : length;
		const struct region *region =
			find_region(&owner->process->lkeys, owner->context, sge->lkey);

		/* A key that has passed to a newer MR says nothing of this request. */
		if (region && region->object.created.time <= request->posted.time)
			check_use(rules,
				  &(struct use){ owner, request, region, sge->addr, used, since });
		length -= used;
	}
}

void check_remote_pages(struct rules *rules, const struct qp *qp, const struct request *request,
			const struct qp *target)
{
	const struct process *process = target->object.process;
	const uint64_t skew = process->host == qp->object.process->host ? 0 : STALL;

	/* The time of a request from a ring is when it was read, which can be long after it ran. */
	if (!buffer_notes(process)->has_releases || request_is_direct(request))
		return;
	check_use(rules, &(struct use){ &qp->object, request,
					find_region(&process->rkeys, target->object.context,
						    request->rkey),
					request->remote_addr, request->length,
					request->posted.time - skew, .is_remote = true });
}
