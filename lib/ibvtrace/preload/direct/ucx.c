// SPDX-License-Identifier: MIT
/*
 * Following a UCX worker's queues around ucp_worker_progress(), without looking at each every time.
 *
 * A request must be read before UCX posts over it, which it can once it has polled a later
 * completion of that QP. So we read the CQs, and with each completion its QP: before and after the
 * call, and within it before UCX posts the requests that were waiting for room. The busiest QP is
 * also read on every entry, and all queues in turn while the worker is idle.
 */
#include "../symbols.h"
#include "queues.h"

#define BUCKETS 256
/* After this many idle calls, this many queues have their turn. */
#define TURN 32

/* UCX has no symbol versions, and we do not need its headers. */
PLAIN_HOOK(int8_t, ucp_worker_create, void *context, const void *parameters, void **worker);
PLAIN_HOOK(void, ucp_worker_destroy, void *worker);
PLAIN_HOOK(unsigned int, ucp_worker_progress, void *worker);
PLAIN_HOOK(int8_t, ucp_worker_arm, void *worker);
PLAIN_HOOK(void, ucs_arbiter_dispatch_nonempty, void *arbiter, unsigned int per_group,
	   void *callback, void *argument);

#define real(name) \
	((typeof(&hook_##name))symbol_real(&symbol_##name, __builtin_return_address(0), false))

/* A search takes no lock. One that races with a change can miss, and that call reads nothing. */
static struct queue_group *buckets[BUCKETS];

/* The group of this thread's latest progress call. */
static __thread struct queue_group *progressing __attribute__((tls_model("initial-exec")));

ALWAYS_INLINE struct queue_group **bucket_for(const void *worker)
{
	return &buckets[bucket_of((uintptr_t)worker) % BUCKETS];
}

ALWAYS_INLINE struct queue_group *find_group(const void *worker)
{
	struct queue_group *group = load_acquire(*bucket_for(worker));

	while (likely(group) && unlikely(load_relaxed(group->worker) != worker))
		group = load_acquire(group->next_in_bucket);
	return group;
}

ALWAYS_INLINE bool enter_group(struct queue_group *group, const void *caller)
{
	if (!load_relaxed(group->all.count) || unlikely(!thread_enter()))
		return false;
	if (unlikely(group->epoch != tracer.epoch)) {
		thread_leave();
		return false;
	}
	group_lock(group);
	group->caller = (uintptr_t)caller;
	return true;
}

ALWAYS_INLINE void leave_group(struct queue_group *group)
{
	group_unlock(group);
	thread_leave();
}

static void read_all(struct queue_group *group)
{
	if (!group || !enter_group(group, NULL))
		return;
	read_news(&group->all);
	leave_group(group);
}

static void take_turns(struct queue_group *group)
{
	uint32_t count = group->all.count;
	uint32_t first = group->turn < count ? group->turn : 0;

	group->turn = count - first < TURN ? count : first + TURN;
	read_news(&(struct queue_list){ group->all.at + first, group->turn - first });
	if (group->cqs.count)
		store_relaxed(group->cqs.at[0]->object->live->empty_polls,
			      load_relaxed(group->idle_calls));
}

NOINLINE static void read_before(struct queue_group *group, const void *caller)
{
	if (!enter_group(group, caller))
		return;
	if (!group->owner && group->may_have_owner)
		store_relaxed(group->owner, &self);
	read_news(&(struct queue_list){ group->cqs.at, group->send_cq_count });
	if (group->busiest && queue_has_news(group->busiest))
		queue_read(group->busiest);
	leave_group(group);
}

NOINLINE static unsigned int read_in_turn(struct queue_group *group, const void *caller)
{
	if (enter_group(group, caller)) {
		take_turns(group);
		leave_group(group);
	}
	return 0;
}

/* Whether one of the first `*count` words may have changed. See group_wait_for_owner(). */
ALWAYS_INLINE bool may_have_news(struct queue_group *group, const uint8_t *count)
{
	bool found = false;

	if (unlikely(load_relaxed(group->owner) != &self) || unlikely(!thread_is_ready()) ||
	    unlikely(group->epoch != tracer.epoch))
		return true;
	store_relaxed(group->owner_is_looking, true);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	for (unsigned int i = load_acquire(*count); i--;)
		found |= load_relaxed(*load_relaxed(group->words[i].word)) !=
			 load_relaxed(group->words[i].seen);
	store_release(group->owner_is_looking, false);
	return found;
}

NOINLINE static unsigned int read_after(struct queue_group *group, unsigned int count,
					const void *caller)
{
	if (may_have_news(group, &group->words_after) && enter_group(group, caller)) {
		read_news(&group->cqs);
		leave_group(group);
	}
	return count;
}

unsigned int hook_ucp_worker_progress(void *worker)
{
	struct queue_group *group = find_group(worker);

	if (unlikely(!group))
		return real(ucp_worker_progress)(worker);
	if (unlikely(may_have_news(group, &group->words_before)))
		read_before(group, __builtin_return_address(0));
	progressing = group;

	unsigned int count = group->progress(worker);
	uint64_t idle_calls = load_relaxed(group->idle_calls) + 1;

	if (unlikely(count))
		return read_after(group, count, __builtin_return_address(0));
	store_relaxed(group->idle_calls, idle_calls);
	return likely(idle_calls % TURN) ? 0 : read_in_turn(group, __builtin_return_address(0));
}

/* Each transport posts its waiting requests through this, as soon as it has polled a completion. */
void hook_ucs_arbiter_dispatch_nonempty(void *arbiter, unsigned int per_group, void *callback,
					void *argument)
{
	struct queue_group *group = progressing;

	if (group && may_have_news(group, &group->words_before))
		read_before(group, __builtin_return_address(0));
	real(ucs_arbiter_dispatch_nonempty)(arbiter, per_group, callback, argument);
}

/* The program is about to sleep, perhaps for good, so what it has posted must be known by now. */
int8_t hook_ucp_worker_arm(void *worker)
{
	read_all(find_group(worker));
	return real(ucp_worker_arm)(worker);
}

int8_t hook_ucp_worker_create(void *context, const void *parameters, void **worker)
{
	struct worker_creation creation = { 0 };

	worker_creation = &creation;

	int8_t status = real(ucp_worker_create)(context, parameters, worker);
	struct queue_group *group = creation.group;

	worker_creation = NULL;
	if (!group || !thread_enter())
		return status;
	if (status) {
		group_release(group);
	} else {
		group->progress = real(ucp_worker_progress);

		struct saved_state saved_state = tracer_lock();

		store_relaxed(group->worker, *worker);
		store_relaxed(group->next_in_bucket, *bucket_for(*worker));
		store_release(*bucket_for(*worker), group);
		tracer_unlock(saved_state);
	}
	thread_leave();
	read_all(status ? NULL : group);
	return status;
}

void hook_ucp_worker_destroy(void *worker)
{
	struct queue_group *group = NULL;

	if (load_relaxed(*bucket_for(worker)) && thread_enter()) {
		struct saved_state saved_state = tracer_lock();
		struct queue_group **link = bucket_for(worker);

		while (*link && (*link)->worker != worker)
			link = &(*link)->next_in_bucket;
		group = *link;
		if (group)
			store_release(*link, group->next_in_bucket);
		tracer_unlock(saved_state);
		thread_leave();
	}
	real(ucp_worker_destroy)(worker);
	if (group && thread_enter()) {
		group_release(group);
		thread_leave();
	}
}
