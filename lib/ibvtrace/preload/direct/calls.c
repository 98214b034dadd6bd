// SPDX-License-Identifier: MIT
/*
 * Reading direct queues around control calls, and as the process ends. A request must be in the
 * records before the call that deregisters its memory, or destroys or resets its queue.
 */
#include "calls.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../call.h"
#include "../queue.h"

/* A failure is followed only by the flushes of its queue, so it is near the end of its CQ. */
#define RECENT_CQES 1024
#define MOST_CQES 16384
/* Programs can deregister memory at any rate, and have thousands of queues to sample. */
#define SAMPLING_PAUSE (10 * MILLISECOND)
/* At the end, a lock may be held by a thread that will never run again. */
#define LAST_WAITS 2000

/* A program can unmap a ring whose queue it has not destroyed. The adapter keeps the pages. */
static bool is_mapped(uint64_t address, size_t size)
{
	uint64_t start = address & -(uint64_t)getpagesize();

	return !syscall(SYS_msync, start, address + size - start, MS_ASYNC);
}

static struct ring_view view_of(const struct object *object)
{
	const struct direct_queue *queue = object_alive(object) ? object->direct[0] : NULL;
	struct ring_view view = { .serial = serial_of(object) };

	if (queue && queue->ring.ring_format &&
	    is_mapped(queue->ring.ring_addr, ring_bytes(&queue->ring)) &&
	    (!queue->ring.doorbell_addr || is_mapped(queue->ring.doorbell_addr, sizeof(uint32_t))))
		view = (struct ring_view){ queue->ring, (void *)queue->ring.ring_addr,
					   view.serial };
	return view;
}

static void publish_sampled(struct record *record, void *context)
{
	struct object *qp = ((struct direct_queue *)context)->object;

	record->depth = self.depth;
	publish_fact(record, record->size - record->tail, record_tail(record), record->tail,
		     record->event == EVENT_queue_indexes ? NULL : &qp->facts);
}

/* A program may take a QP's rings only to learn its numbers, and still use the verbs. */
static bool is_sampled_qp(const struct direct_queue *queue)
{
	const struct object *qp = queue->object;

	return queue->visibility != VISIBILITY_FOLLOWED && object_alive(qp) &&
	       qp->kind == KIND_QP && queue == qp->direct[0] && !qp->kept_error &&
	       (!qp->live->send.posted || queue->next);
}

static void sample(struct direct_queue *queue, bool is_last)
{
	if (!is_sampled_qp(queue))
		return;

	struct object *qp = queue->object;
	struct qp_sample sample = {
		.qp_num = qp->number,
		.qp_type = qp->qp_type,
		.send = view_of(qp),
		.send_cq = view_of(qp->send_cq),
		.recv_cq = view_of(qp->recv_cq),
		.most_cqes = is_last ? MOST_CQES : RECENT_CQES,
		.with_failures = !queue->failed,
		.emit = publish_sampled,
		.name_address = queue->reader ? queue->reader->name_address : NULL,
		.context = queue,
	};

	if (sample.send.bytes)
		sample.posted = be32toh(load_acquire(*(uint32_t *)queue->ring.doorbell_addr));
	/* A queue that was followed for a while has published its requests up to there. */
	sample.unread = queue->next ? sample.posted - queue->next : UINT16_MAX;
	sample.with_indexes = is_last && sample.posted;
	if (sample_qp(&sample)) {
		queue->failed = true;
		counter_add(&qp->live->send.errors, 1, true);
	}
}

static void read_group(struct queue_group *group, bool with_samples, bool is_last)
{
	read_news(&group->all);
	for (uint32_t i = 0; with_samples && i < group->all.count; i++)
		sample(group->all.at[i], is_last);
}

#define for_each_group(group)                                                                  \
	for (struct queue_group *group = load_acquire(all_groups); group; group = group->next) \
		if (load_acquire(group->epoch) == tracer.epoch && load_relaxed(group->all.count))

static void read_all_groups(bool may_sample)
{
	static uint64_t next_sampling;
	uint64_t now = may_sample ? clock_ns(CLOCK_MONOTONIC) : 0;
	bool with_samples = now > load_relaxed(next_sampling);

	if (with_samples)
		store_relaxed(next_sampling, now + SAMPLING_PAUSE);
	for_each_group(group) {
		group_lock(group);
		read_group(group, with_samples, false);
		group_unlock(group);
	}
}

/* Closing a device destroys its queues, and the program may then free their rings. */
static void remove_queues_of(const struct context_state *context)
{
	for_each_group(group) {
		group_lock(group);
		read_news(&group->all);
		for (uint32_t i = 0; i < group->all.count; i++) {
			if (group->all.at[i]->object->context == context)
				sample(group->all.at[i], true);
		}
		for (uint32_t i = group->all.count; i--;) {
			if (group->all.at[i]->object->context == context)
				queue_remove(group->all.at[i]);
		}
		group_unlock(group);
	}
}

static bool call_resets(const struct call *call)
{
	return call->like == EVENT_ibv_modify_qp && modify_resets((const void *)call->record);
}

/* While the call runs, the library may free the ring or clear its doorbell record. */
static void pause_queue(const struct call *call, struct direct_queue *queue)
{
	if (queue_has_news(queue))
		queue_read(queue);
	if (call->effect == EFFECT_DESTROYS || call_resets(call))
		sample(queue, true);
	if (call->like == EVENT_ibv_resize_cq) {
		queue_unfollow(queue, VISIBILITY_UNDECODED);
		queue->ring.ring_format = RING_NONE;
		queue_announce(queue);
	}
	/* UCX frees a ring even if its queue's destruction fails, so it is never read again. */
	if (call->effect == EFFECT_DESTROYS) {
		queue->ring.ring_format = RING_NONE;
		queue->failed = true;
	}
	if (!queue_is_followed(queue))
		return;
	queue->paused_word = queue->word;
	queue->word = &queue->seen;
	if (call->effect == EFFECT_DESTROYS)
		group_wait_for_owner(queue->group);
}

static void resume_queue(const struct call *call, struct direct_queue *queue)
{
	if (call->effect == EFFECT_DESTROYS && !call_failed(call)) {
		queue_remove(queue);
		return;
	}
	if (call->effect == EFFECT_DESTROYS) {
		queue_unfollow(queue, VISIBILITY_UNDECODED);
		if (queue == queue->object->direct[0])
			queue_announce(queue);
		return;
	}
	queue->word = queue->paused_word ?: queue->word;
	queue->paused_word = NULL;
	if (call_resets(call) && !call_failed(call)) {
		/* UCX starts again at index 0, but leaves the old count in the doorbell record. */
		queue->next = 0;
		queue->seen = *queue->word;
		queue->failed = false;
		/* The reset has dropped the kept copy of this. */
		if (queue == queue->object->direct[0])
			queue_announce(queue);
	}
}

static void around_queue_call(const struct call *call, struct object *object, bool entering)
{
	struct queue_group *group = object->direct[0]->group;

	group_lock(group);
	if (entering || object->kind == KIND_QP)
		read_news(&group->cqs);
	for (size_t i = 0; i < COUNT(object->direct); i++) {
		if (object->direct[i])
			(entering ? pause_queue : resume_queue)(call, object->direct[i]);
	}
	group_unlock(group);
}

static void observe(const struct call *call, bool entering)
{
	struct object *subject = object_alive(call->subject) ? call->subject : NULL;
	struct saved_state saved_state = save_state();

	if (subject && subject->direct[0] && call->effect != EFFECT_NONE)
		around_queue_call(call, subject, entering);
	else if (entering && subject && subject->kind == KIND_CONTEXT &&
		 call->effect == EFFECT_DESTROYS)
		remove_queues_of(subject->patched);
	else if (entering && call->classes & CLASS_MEMORY &&
		 !record_has(&call->record->record, HAS_UMEM))
		read_all_groups(call->effect == EFFECT_DESTROYS);
	restore_state(saved_state);
}

/* Publishes what the rings still hold, as the process is about to end. */
static void direct_finish(const void *caller)
{
	static uint32_t finished_pid;

	/* A child of vfork() shares our memory, and is not the process that ends. */
	if (!load_relaxed(call_observer) || tracer.pid != (uint32_t)getpid() || !thread_enter())
		return;

	struct saved_state saved_state = save_state();
	bool is_first =
		__atomic_exchange_n(&finished_pid, tracer.pid, __ATOMIC_RELAXED) != tracer.pid;

	self.avoids_malloc = true;
	for_each_group(group) {
		int waits = 0;

		while (__atomic_exchange_n(&group->locked, 1, __ATOMIC_ACQUIRE) &&
		       ++waits < LAST_WAITS)
			group_wait(group);
		if (waits == LAST_WAITS)
			continue;
		group->caller = (uintptr_t)caller;
		read_group(group, is_first, true);
		group_unlock(group);
	}
	self.avoids_malloc = false;
	restore_state(saved_state);
	thread_leave();
}

static void finish_at_exit(void)
{
	direct_finish(NULL);
}

void observe_calls(void)
{
	if (!__atomic_exchange_n(&call_observer, observe, __ATOMIC_RELAXED))
		atexit(finish_at_exit);
}

/* UCX aborts inside the progress call that finds a failure, and MPI_Abort() ends in _exit(). */
static void (*real_abort)(void);
static void (*real_exit)(int status);

/* This is done at load time, since dlsym() takes a lock and can allocate. */
__attribute__((constructor)) static void find_endings(void)
{
	real_abort = real_dlsym()(RTLD_NEXT, "abort");
	real_exit = real_dlsym()(RTLD_NEXT, "_exit");
}

/* These are not declared as never returning, so that their last call leaves no frame of ours. */
__attribute__((visibility("default"))) void hook_abort(void) __asm__("abort");
__attribute__((visibility("default"))) void hook_exit(int status) __asm__("_exit");

void hook_abort(void)
{
	if (!real_abort)
		find_endings();
	direct_finish(__builtin_return_address(0));
	real_abort();
}

void hook_exit(int status)
{
	if (!real_exit)
		find_endings();
	direct_finish(NULL);
	tracer_exits(status);
	real_exit(status);
}
