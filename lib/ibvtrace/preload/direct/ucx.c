/*
 * Following a UCX worker's queues around ucp_worker_progress(), without looking at each every time.
 *
 * A request must be read before UCX polls a later completion of its QP and posts over it, which can
 * both happen in one call. So on entry we read the CQs of the send queues, and with each completion
 * its QP. For a completion that arrives only during the call, we try to have read the QP already:
 * the busiest one and one more in turn on every entry, and all of them when the program has just
 * been given work, as often as the calls and requests so far have paid for.
 */
#include "../symbols.h"
#include "queues.h"

#define BUCKETS 256
/* Credit is saved up for this many looks at every queue, at most. */
#define SAVED_ROUNDS 16

/* libucp has no symbol versions, and we do not need its headers. */
PLAIN_HOOK(int8_t, ucp_worker_create, void *context, const void *parameters, void **worker);
PLAIN_HOOK(void, ucp_worker_destroy, void *worker);
PLAIN_HOOK(unsigned int, ucp_worker_progress, void *worker);
PLAIN_HOOK(int8_t, ucp_worker_arm, void *worker);

#define real(name) \
	((typeof(&hook_##name))symbol_real(&symbol_##name, __builtin_return_address(0), false))

/* A search takes no lock. One that races with a change can miss, and that call reads nothing. */
static struct queue_group *buckets[BUCKETS];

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

ALWAYS_INLINE bool enter_group(struct queue_group *group)
{
	if (!load_relaxed(group->all.count) || unlikely(!thread_enter()))
		return false;
	if (unlikely(group->epoch != tracer.epoch)) {
		thread_leave();
		return false;
	}
	group_lock(group);
	return true;
}

ALWAYS_INLINE void leave_group(struct queue_group *group)
{
	group_unlock(group);
	thread_leave();
}

static void read_all(struct queue_group *group)
{
	if (!group || !enter_group(group))
		return;
	read_news(&group->all);
	leave_group(group);
}

NOINLINE static void spend_credit(struct queue_group *group)
{
	uint32_t count = group->all.count;

	group->worked = false;
	if (group->credit > SAVED_ROUNDS * count)
		group->credit = SAVED_ROUNDS * count;
	if (group->credit < count)
		return;
	group->credit -= count;
	read_news(&group->all);
}

ALWAYS_INLINE void before_progress(struct queue_group *group)
{
	if (!enter_group(group))
		return;
	if (++group->turn >= group->all.count) {
		group->turn = 0;
		group->credit += group->credit < UINT32_MAX / 2 ? group->all.count : 0;
	}
	if (likely(group->all.count) && unlikely(queue_has_news(group->all.at[group->turn])))
		queue_read(group->all.at[group->turn]);
	if (group->busiest && unlikely(queue_has_news(group->busiest)))
		queue_read(group->busiest);
	if (unlikely(group->worked))
		spend_credit(group);
	else if (likely(group->empty_polls))
		store_relaxed(*group->empty_polls, *group->empty_polls + 1);
	read_news(&group->send_cqs);
	leave_group(group);
}

NOINLINE static void after_work(struct queue_group *group)
{
	if (!enter_group(group))
		return;
	group->worked = true;
	read_news(&group->cqs);
	leave_group(group);
}

unsigned int hook_ucp_worker_progress(void *worker)
{
	struct queue_group *group = find_group(worker);

	if (unlikely(!group))
		return real(ucp_worker_progress)(worker);
	before_progress(group);

	unsigned int count = group->progress(worker);

	if (unlikely(count))
		after_work(group);
	return count;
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

		struct shield shield = tracer_lock();

		store_relaxed(group->worker, *worker);
		store_relaxed(group->next_in_bucket, *bucket_for(*worker));
		store_release(*bucket_for(*worker), group);
		tracer_unlock(shield);
	}
	thread_leave();
	read_all(status ? NULL : group);
	return status;
}

void hook_ucp_worker_destroy(void *worker)
{
	struct queue_group *group = NULL;

	if (load_relaxed(*bucket_for(worker)) && thread_enter()) {
		struct shield shield = tracer_lock();
		struct queue_group **link = bucket_for(worker);

		while (*link && (*link)->worker != worker)
			link = &(*link)->next_in_bucket;
		group = *link;
		if (group)
			store_release(*link, group->next_in_bucket);
		tracer_unlock(shield);
		thread_leave();
	}
	real(ucp_worker_destroy)(worker);
	if (group && thread_enter()) {
		group_release(group);
		thread_leave();
	}
}
