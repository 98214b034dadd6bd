/* SPDX-License-Identifier: MIT */
/*
 * A traced call. A hook declares it with TRACE(), fills in the arguments, calls call_enter(), calls
 * the real function, and ends with one of the finish functions. A hook with results to gather first
 * tells the outcome with a got function, and then calls call_return().
 *
 * errno is the program's own at the real call and at the hook's return.
 */
#pragma once

#include "symbols.h"
#include "track.h"

enum call_effect {
	EFFECT_NONE,
	EFFECT_CHANGES,
	EFFECT_CREATES,
	EFFECT_DESTROYS,
};

struct call {
	struct call_record *record;
	size_t size;
	const void *tail;
	size_t tail_size;
	uint32_t classes;
	uint16_t like;
	uint8_t returns;
	bool traced;
	uint8_t effect;
	struct object *subject;
	uintptr_t frame;
	uint32_t epoch;
	int error;
	/* For --inject. */
	struct object *qp; /* the first that the call names */
	uint32_t injected_before;
	bool is_changed;
};

#define CALL_OF(name, record)                                                                 \
	{                                                                                     \
		record, sizeof(name##_event), .classes = CLASSES_##name, .like = LIKE_##name, \
					      .returns = RESULT_##name                        \
	}

/* Declares two variables in the hook: `event`, which is its record, and `call`. */
#define TRACE(name)                                                 \
	name##_event event = { .head.record.event = EVENT_##name }; \
	struct call call = CALL_OF(name, &event.head);              \
	call_begin(&call, __builtin_return_address(0), __builtin_frame_address(0))

/* The function that a HOOK() stands in for. It must be looked up after call_enter(). */
#define real_for(call, name)                                                            \
	((typeof(&hook_##name))symbol_real(&symbol_##name, __builtin_return_address(0), \
					   (call).returns == RETURNS_POINTER))

/* The same for the `call` that TRACE() has declared. */
#define real(name) real_for(call, name)

/*
 * If set, it sees each traced call just before its entry is published, and just before its return.
 */
extern void (*call_observer)(const struct call *call, bool entering)
	__attribute__((visibility("hidden")));

void call_begin(struct call *call, void *caller, void *frame);
void call_enter(struct call *call);
void call_return(struct call *call);

/* These return whether the call succeeded and is traced: whether to gather its results. */
bool got_status(struct call *call, int status);	  /* 0, or an errno, or -1 with errno set */
bool got_count(struct call *call, int64_t count); /* negative on failure */
bool got_pointer(struct call *call, const void *pointer);

int finish_status(struct call *call, int status);
int64_t finish_count(struct call *call, int64_t count);
void *finish_pointer(struct call *call, void *pointer);
void finish_void(struct call *call);

static inline bool call_failed(const struct call *call)
{
	return call->traced && call->record->failed;
}

static inline void call_has(struct call *call, uint32_t bits)
{
	call->record->record.present |= bits;
}

static inline void call_set_tail(struct call *call, const void *tail, size_t size)
{
	call->tail = tail;
	call->tail_size = tail ? size : 0;
}

struct object *call_object(struct call *call, enum kind kind, void *pointer);
uint32_t call_subject(struct call *call, enum kind kind, void *pointer, enum call_effect effect);
uint32_t call_created(struct call *call, enum kind kind, void *pointer,
		      const struct queue_shape *shape);

/* Each gives the serial number for a field. The last three also say what the call does to it. */
#define serial(call, pointer) serial_of(call_object(call, KIND_OF(pointer), pointer))
#define changes(call, pointer) call_subject(call, KIND_OF(pointer), pointer, EFFECT_CHANGES)
#define destroys(call, pointer) call_subject(call, KIND_OF(pointer), pointer, EFFECT_DESTROYS)
#define creates(call, pointer) call_created(call, KIND_OF(pointer), pointer, NULL)

/* Ends a call whose only result is a new object, to be named in `field`. */
#define finish_created(call, field, expression)             \
	({                                                  \
		typeof(expression) created_ = (expression); \
		if (got_pointer(call, created_))            \
			(field) = creates(call, created_);  \
		call_return(call);                          \
		created_;                                   \
	})

/* The events of the call's subject that a destroy would wait for. */
static inline uint32_t call_unacked(const struct call *call)
{
	int32_t count = call->subject ? (int32_t)load_relaxed(call->subject->unacked) : 0;

	return count > 0 ? count : 0;
}

static inline void count_unacked(struct object *object, int change)
{
	if (object)
		__atomic_add_fetch(&object->unacked, change, __ATOMIC_RELAXED);
}

/* Copies a name into a label field. */
void set_label(field_label label, const char *name);
