// SPDX-License-Identifier: MIT
/* object-invalid, object-busy and leak. */
#include <stdlib.h>

#include "base/memory.h"
#include "checks.h"

#define LISTED 8

struct finding *invalid_object(struct rules *rules, const struct step *step, enum kind kind,
			       uint32_t serial)
{
	const struct object *object = process_object(step->process, kind, serial);

	if (serial && (!object || is_alive(object)))
		return NULL;

	struct finding *finding = about_call(rules, RULE_OBJECT_INVALID, step);
	const struct open_call *outer =
		step->record->depth && step->thread->depth ? step->thread->calls[0] : NULL;

	if (object) {
		set_message(finding, "%s was given %s, which was destroyed %s earlier",
			    step->info->name, the_object(object),
			    the_duration(time_between(object->destroyed.time, step->record->time)));
		if (object->created.place.caller)
			add_detail(finding, "created", "%s",
				   the_caller(object, object->created, step->process));
		add_detail(finding, "destroyed", "%s",
			   the_caller(object, object->destroyed, step->process));
		set_fix(finding,
			"set the pointer to NULL when the object is destroyed, and test it before use");
	} else {
		set_message(finding, "%s was given NULL for its %s", step->info->name,
			    kind_name(kind));
		set_fix(finding,
			"check the result of the call that creates the %s, and skip this call if there is none",
			kind_name(kind));
	}
	if (outer)
		add_detail(finding, "inside", "%s", the_call(&outer->entry.record));
	/* The library is about to use freed memory, or to crash. */
	show_now(rules, finding);
	return finding;
}

/*
 * The calls use their first argument, and any that they destroy, without looking:
 * libibverbs/verbs.c.
 */
static bool must_exist(const struct step *step, const struct field *field)
{
	const ibv_create_qp_event *qp = (const void *)step->record;
	const ibv_create_srq_event *srq = (const void *)step->record;

	if (step->record->event == EVENT_ibv_create_qp)
		return field->type->kind == KIND_PD && !qp->context;
	if (step->record->event == EVENT_ibv_create_srq)
		return field->type->kind == KIND_PD && !srq->context;
	return field == step->info->fields && field->role != ROLE_OPT;
}

/* The latest CM events that were acknowledged, and so freed. */
struct freed_events {
	uint64_t count;
	struct freed_event {
		uint64_t address;
		struct mark acknowledged;
	} at[64];
};

static struct freed_events *freed_events_of(const struct process *process)
{
	static const char key;

	return ATTACHED(struct freed_events, process, &key);
}

static struct freed_event *find_freed_event(const struct process *process, uint64_t address)
{
	struct freed_events *freed = freed_events_of(process);

	for (size_t i = 0; address && i < COUNT(freed->at); i++) {
		if (freed->at[i].address == address)
			return &freed->at[i];
	}
	return NULL;
}

/* A new event can have the address of one that was freed. */
void note_cm_event(const struct step *step)
{
	const rdma_get_cm_event_event *event = (const void *)step->record;
	struct freed_event *freed = find_freed_event(step->process, event->event_address);

	if (freed)
		freed->address = 0;
}

static struct finding *check_acknowledgement(struct rules *rules, const struct step *step)
{
	const uint64_t address = ((const rdma_ack_cm_event_event *)step->record)->event_address;
	const struct freed_event *earlier = find_freed_event(step->process, address);
	struct freed_events *freed = freed_events_of(step->process);

	if (!earlier || step->process->calls_lost || step->process->history_lost) {
		freed->at[freed->count++ % COUNT(freed->at)] =
			(struct freed_event){ address, mark_of(step->record) };
		return NULL;
	}

	struct finding *finding = about_call(rules, RULE_OBJECT_INVALID, step);

	set_message(finding,
		    "rdma_ack_cm_event was given an event which was acknowledged %s earlier",
		    the_duration(time_between(earlier->acknowledged.time, step->record->time)));
	add_detail(finding, "first", "by %s", the_site(step->process, earlier->acknowledged.place));
	add_detail(finding, "effect", "acknowledging frees the event, so this frees it twice");
	set_fix(finding,
		"acknowledge each event once, and copy what is needed from it before that");
	show_now(rules, finding);
	return finding;
}

struct finding *check_arguments(struct rules *rules, const struct step *step)
{
	if (step->info->classes & CLASS_KERNEL)
		return NULL;
	if (step->info->like == EVENT_rdma_ack_cm_event)
		return check_acknowledgement(rules, step);
	for (const struct field *field = step->info->fields; field->name; field++) {
		if (field->type->format != FORMAT_OBJECT || !field_valid(step->record, field))
			continue;

		uint32_t serial = field_get(step->record, field);
		struct finding *finding =
			serial || must_exist(step, field) ?
				invalid_object(rules, step, field->type->kind, serial) :
				NULL;

		if (finding)
			return finding;
	}
	return NULL;
}

/* Objects of one kind that were created at one place. */
struct group {
	const struct object *first;
	uint64_t count;
};

struct census {
	struct map index;
	struct group *groups;
	size_t count;
	uint64_t total;
};

static void census_add(struct census *census, const struct object *object)
{
	struct place place = object->created.place;
	uint64_t key = hash_mix(hash_mix(object->kind, place.caller), place.up);
	size_t number = (uintptr_t)map_get(&census->index, key);

	if (!number) {
		APPEND(census->groups, census->count)->first = object;
		map_put(&census->index, key, (void *)(number = census->count));
	}
	census->groups[number - 1].count++;
	census->total++;
}

static void census_report(struct census *census, struct finding *finding, const char *label)
{
	for (size_t i = 0; i < census->count && i < LISTED; i++) {
		const struct group *group = &census->groups[i];
		const struct object *first = group->first;

		add_detail(finding, i ? "" : label, "%s%s, created %s", the_object(first),
			   group->count > 1 ? phrase(" and %" PRIu64 " more", group->count - 1) :
					      "",
			   the_caller(first, first->created, first->process));
	}
	if (census->count > LISTED)
		add_detail(finding, "", "and those of %s",
			   counted(census->count - LISTED, "more call site"));
	map_free(&census->index);
	free(census->groups);
}

static bool was_made_with(const struct object *user, const struct object *object)
{
	for (const struct field *field = event_info(user->origin->event)->fields; field->name;
	     field++) {
		if (field->type->kind == object->kind && field->role <= ROLE_OPT &&
		    field_valid(user->origin, field) &&
		    field_get(user->origin, field) == object->serial)
			return true;
	}
	return false;
}

static bool uses(const struct object *user, const struct object *object)
{
	const struct region *region = (const struct region *)user;

	if (user->kind == KIND_MW && object->kind == KIND_MR)
		return region->bound_to == object->serial && !region->invalidated.time;
	return user->origin && user != object && was_made_with(user, object);
}

static struct finding *still_attached(struct rules *rules, const struct step *step)
{
	list_for_each(struct membership, membership, &step->model->groups, link) {
		if (membership->member != step->subject)
			continue;

		struct finding *finding = about_call(rules, RULE_OBJECT_BUSY, step);

		set_message(finding,
			    "%s cannot be destroyed while it is attached to a multicast group",
			    the_object(step->subject));
		add_detail(finding, "group", "%s, attached %s", the_gid(&membership->group),
			   the_caller(step->subject, membership->since, step->process));
		set_fix(finding, "call ibv_detach_mcast() or rdma_leave_multicast() first");
		return finding;
	}
	return NULL;
}

/*
 * The NOTES of ibv_alloc_pd(3), ibv_create_cq(3), ibv_create_srq(3), ibv_create_qp(3) and
 * ibv_reg_mr(3).
 */
struct finding *explain_busy(struct rules *rules, const struct step *step)
{
	const struct object *object = step->subject;
	struct census census = { 0 };
	int error = call_error(step);

	/* Soft-RoCE says EINVAL for a region with windows. */
	if (!step->info->gone || !object || (error != EBUSY && error != EINVAL))
		return NULL;
	list_for_each(struct object, user, &step->process->alive, link) {
		if (uses(user, object))
			census_add(&census, user);
	}
	if (!census.total)
		return still_attached(rules, step);

	struct finding *finding = about_call(rules, RULE_OBJECT_BUSY, step);

	set_message(finding, "%s cannot be destroyed while %s use%s it", the_object(object),
		    census.total == 1 ? the_object(census.groups->first) :
					counted(census.total, "object"),
		    census.total == 1 ? "s" : "");
	census_report(&census, finding, "used by");
	return finding;
}

/* librdmacm keeps a context, a PD and a channel of its own for as long as it likes. */
static bool is_programs_own(const struct object *object)
{
	const struct record *origin = object->origin;

	if (!origin || event_info(origin->event)->classes & (CLASS_ADOPTED | CLASS_KERNEL))
		return false;
	return !origin->depth || (object->kind != KIND_CONTEXT && object->kind != KIND_PD &&
				  object->kind != KIND_CM_CHANNEL);
}

void check_leaks(struct rules *rules, const struct process *process)
{
	struct census census = { 0 };

	if (process->how != ENDING_EXIT || process->calls_lost)
		return;
	list_for_each(struct object, object, &process->alive, link) {
		if (is_programs_own(object) && !object->destroying.time)
			census_add(&census, object);
	}
	if (!census.total)
		return;

	struct finding *finding = about_place(rules, RULE_LEAK, process, (struct place){ 0 }, 0);

	set_message(finding, "%s still alive at exit",
		    census.total == 1 ? "1 object was" :
					phrase("%" PRIu64 " objects were", census.total));
	census_report(&census, finding, "alive");
}
