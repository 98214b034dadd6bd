// SPDX-License-Identifier: MIT
/*
 * The kernel names the thread that created an object, and nobody once that thread has exited.
 * Objects hang together (QP, MR, SRQ -> PD -> context <- CQ; CM id -> QP), so one known owner
 * tells the owner of the rest.
 */
#include "owners.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/count.h"
#include "host/proc.h"

#define THREAD_CACHE_SIZE 1024

struct thread_cache {
	process_lookup *process_of;
	struct {
		pid_t thread;
		pid_t process;
	} slots[THREAD_CACHE_SIZE];
};

pid_t rdmares_process_of(pid_t thread)
{
	uint64_t process;

	if (proc_status_number(thread, "Tgid:", 10, &process))
		return (pid_t)process;
	/* Where /proc hides other users' threads, a live thread has to stand for its process. */
	return getpgid(thread) < 0 && errno == ESRCH ? 0 : thread;
}

static pid_t cached_process_of(struct thread_cache *cache, pid_t thread)
{
	size_t slot = (size_t)thread % THREAD_CACHE_SIZE;

	if (!thread)
		return 0;
	if (cache->slots[slot].thread != thread) {
		cache->slots[slot].thread = thread;
		cache->slots[slot].process = cache->process_of(thread);
	}
	return cache->slots[slot].process;
}

static bool is_owned(const struct rdmares_object *object)
{
	return object->owner.pid || object->owner.module[0];
}

static void inherit(struct rdmares_object *object, const struct rdmares_object *from)
{
	if (object && from && !is_owned(object))
		object->owner.pid = from->owner.pid;
}

/* Only for contexts and CM ids: their ids are not reused, and all else can be reached from them. */
static void remember(struct rdmares *res, const struct rdmares *previous, enum rdmares_kind kind,
		     struct thread_cache *cache)
{
	rdmares_for_each(object, res, kind) {
		if (is_owned(object))
			continue;

		const struct rdmares_object *old =
			rdmares_find(previous, kind, object->device, object->id);

		if (old && old->owner.pid &&
		    cached_process_of(cache, old->owner.pid) == old->owner.pid)
			object->owner.pid = old->owner.pid;
	}
}

static struct rdmares_object *parent_of(const struct rdmares *res, enum rdmares_kind kind,
					const struct rdmares_object *object)
{
	switch (kind) {
	case RDMARES_CM_ID:
		return rdmares_find(res, RDMARES_QP, object->device, object->cm_id.lqpn);
	case RDMARES_PD:
	case RDMARES_CQ:
		return rdmares_find(res, RDMARES_CONTEXT, object->device, object->ctxn);
	default:
		return rdmares_find(res, RDMARES_PD, object->device, object->pdn);
	}
}

static const enum rdmares_kind parents_first[] = {
	RDMARES_PD, RDMARES_CQ, RDMARES_QP, RDMARES_MR, RDMARES_SRQ, RDMARES_CM_ID,
};

#define CHILD_KINDS COUNT(parents_first)

static void pass_down(struct rdmares *res)
{
	for (size_t i = 0; i < CHILD_KINDS; i++) {
		rdmares_for_each(object, res, parents_first[i]) {
			if (!is_owned(object))
				inherit(object, parent_of(res, parents_first[i], object));
		}
	}
}

static void pass_up(struct rdmares *res)
{
	for (size_t i = CHILD_KINDS; i-- > 0;) {
		rdmares_for_each(object, res, parents_first[i])
			inherit(parent_of(res, parents_first[i], object), object);
	}
}

/* A QP that rdma_cm made for a kernel consumer bears rdma_cm's name; its CM id has the real one. */
static void name_kernel_qps(struct rdmares *res)
{
	rdmares_for_each(cm_id, res, RDMARES_CM_ID) {
		struct rdmares_object *qp = parent_of(res, RDMARES_CM_ID, cm_id);

		if (qp && cm_id->owner.module[0] && strcmp(qp->owner.module, "rdma_cm") == 0)
			qp->owner = cm_id->owner;
	}
}

/* An object whose creator has exited since the dump, and that has no other owner, is gone too. */
static void drop_exited(struct rdmares_table *table)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->count; i++) {
		if (table->objects[i].creator && !is_owned(&table->objects[i]))
			continue;
		if (kept != i)
			table->objects[kept] = table->objects[i];
		kept++;
	}
	table->count = kept;
}

void rdmares_find_owners(struct rdmares *res, const struct rdmares *previous,
			 process_lookup *process_of)
{
	struct thread_cache cache = { .process_of = process_of };
	bool orphans = false;

	for (int kind = 0; kind < RDMARES_KINDS; kind++) {
		rdmares_for_each(object, res, kind) {
			object->owner.pid = cached_process_of(&cache, object->creator);
			orphans |= !is_owned(object);
		}
	}
	name_kernel_qps(res);
	if (!orphans)
		return;

	if (previous) {
		remember(res, previous, RDMARES_CONTEXT, &cache);
		remember(res, previous, RDMARES_CM_ID, &cache);
	}
	pass_down(res);
	pass_up(res);
	pass_down(res);
	for (int kind = 0; kind < RDMARES_KINDS; kind++)
		drop_exited(&res->tables[kind]);
}
