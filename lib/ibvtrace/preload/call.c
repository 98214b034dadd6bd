// SPDX-License-Identifier: MIT
#include "call.h"

#include "call/inject.h"
#include "facts.h"
#include "facts/stack.h"
#include "ring.h"

void (*call_observer)(const struct call *call, bool entering);

/* These get their stack only when they fail. */
#define CALLED_FOR_EACH_MESSAGE (CLASS_EVENT | CLASS_RSOCKET | CLASS_UMAD | CLASS_QUERY)

static void set_depth(unsigned int depth)
{
	self.depth = depth;
	if (self.ring)
		store_release(self.ring->open_count, depth < OPEN_CALLS ? depth : OPEN_CALLS);
}

/* A longjmp() out of a signal handler leaves calls that will never return. */
static void drop_abandoned_calls(uintptr_t frame)
{
	while (self.depth && self.depth <= OPEN_CALLS && self.open[self.depth - 1].frame <= frame)
		set_depth(self.depth - 1);
}

static bool inside_alias(const struct call *call)
{
	return (call->classes & CLASS_ALIASED) && self.depth && self.depth <= OPEN_CALLS &&
	       self.open[self.depth - 1].like == call->like;
}

void call_begin(struct call *call, void *caller, void *frame)
{
	call->error = errno;
	if (!thread_enter()) {
		if (self.state == THREAD_BUSY)
			count_dropped(false, 1);
		return;
	}
	call->frame = (uintptr_t)frame;
	drop_abandoned_calls(call->frame);
	if (inside_alias(call)) {
		thread_leave();
		return;
	}

	struct site site = site_at(caller, frame);
	struct record *record = &call->record->record;

	if (!self.depth && !(call->classes & CALLED_FOR_EACH_MESSAGE))
		site = site_with_stack(site, false);
	call->traced = true;
	call->epoch = tracer.epoch;
	record->caller = site.caller;
	record->caller_up = site.up;
	record->depth = self.depth;
	if (!self.depth)
		publish_modules(site.caller);
}

static void open_call(const struct call *call)
{
	const struct record *record = &call->record->record;

	if (!self.depth)
		self.outer = (struct site){ record->caller, record->caller_up };
	if (self.depth < OPEN_CALLS) {
		self.open[self.depth] = (struct open_call){ call->frame, call->like };
		if (self.ring) {
			struct record *copy = (struct record *)self.ring->open_calls[self.depth];

			memcpy(copy, record, call->size);
			copy->size = call->size;
			copy->tail = 0;
			if (record->size <= OPEN_CALL_SIZE)
				record_copy(copy, record, call->tail);
		}
	}
	set_depth(self.depth + (self.depth < UINT8_MAX));
}

void call_enter(struct call *call)
{
	if (!call->traced)
		return;
	if (load_relaxed(call_observer))
		call_observer(call, true);
	if (tracer.injects)
		inject_before_call(call);
	call->record->record.phase = PHASE_ENTER;
	ring_publish(&call->record->record, call->size, call->tail, call->tail_size);
	open_call(call);
	if (tracer.injects)
		inject_into_call(call);
	errno = call->error;
	thread_leave();
	if (call->classes & CLASS_OPAQUE)
		self.state = THREAD_QUIET;
}

static bool got(struct call *call, int64_t result, bool failed, int error)
{
	struct call_record *record = call->record;

	call->error = errno;
	/* A signal handler may have forked, leaving us in a child whose trace has not begun. */
	call->traced &= call->epoch == tracer.epoch;
	if (!call->traced)
		return false;
	self.state = THREAD_BUSY;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	record->duration = ticks_now(tracer.source) - record->record.time;
	record->result = result;
	record->failed = failed;
	record->error = failed ? error : 0;
	return !failed;
}

static int error_of(int64_t status)
{
	if (status == -1)
		return errno;
	return (int)(status < 0 ? -status : status);
}

bool got_status(struct call *call, int status)
{
	return got(call, status, status != 0, error_of(status));
}

bool got_count(struct call *call, int64_t count)
{
	return got(call, count, count < 0, error_of(count));
}

bool got_pointer(struct call *call, const void *pointer)
{
	return got(call, (int64_t)(uintptr_t)pointer, !pointer, errno);
}

static void keep_outcome(struct call *call)
{
	const struct record *record = &call->record->record;
	struct object *subject = call->subject;

	if (call->record->failed) {
		if (call->record->error != EAGAIN && !(call->classes & CLASS_OPTIONAL))
			keep_failure(record, call->tail);
		return;
	}
	if (!call->effect || !subject || subject->epoch != tracer.epoch)
		return;
	keep(&subject->kept, KEPT_PER_OBJECT + (call->effect == EFFECT_DESTROYS), record,
	     call->tail);
	if (call->effect == EFFECT_DESTROYS)
		object_destroy(subject);
}

void call_return(struct call *call)
{
	struct record *record = &call->record->record;

	if (!call->traced)
		return;
	if (tracer.injects)
		inject_after_call(call);
	if (load_relaxed(call_observer))
		call_observer(call, false);
	if (call->record->failed && call->record->error != EAGAIN && !record->depth)
		record->caller_up =
			site_with_stack((struct site){ record->caller, record->caller_up }, true)
				.up;
	record->phase = PHASE_RETURN;
	ring_publish(record, call->size, call->tail, call->tail_size);
	set_depth(record->depth);
	keep_outcome(call);
	errno = call->error;
	thread_leave();
}

int finish_status(struct call *call, int status)
{
	got_status(call, status);
	call_return(call);
	return status;
}

int64_t finish_count(struct call *call, int64_t count)
{
	got_count(call, count);
	call_return(call);
	return count;
}

void *finish_pointer(struct call *call, void *pointer)
{
	got_pointer(call, pointer);
	call_return(call);
	return pointer;
}

void finish_void(struct call *call)
{
	finish_status(call, 0);
}

struct object *call_object(struct call *call, enum kind kind, void *pointer)
{
	struct object *object = call->traced ? object_get(kind, pointer) : NULL;

	if (kind == KIND_QP && !call->qp)
		call->qp = object;
	return object;
}

uint32_t call_subject(struct call *call, enum kind kind, void *pointer, enum call_effect effect)
{
	call->subject = call_object(call, kind, pointer);
	call->effect = effect;
	return serial_of(call->subject);
}

uint32_t call_created(struct call *call, enum kind kind, void *pointer,
		      const struct queue_shape *shape)
{
	call->subject = track(kind, pointer, shape);
	call->effect = EFFECT_CREATES;
	return serial_of(call->subject);
}

void set_label(field_label label, const char *name)
{
	if (name)
		memcpy(label, name, strnlen(name, sizeof(field_label)));
}
