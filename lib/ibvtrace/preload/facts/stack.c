// SPDX-License-Identifier: MIT
#include "stack.h"

#include <setjmp.h>
#include <unwind.h>

#include "../facts.h"
#include "../loader.h"

#define MOST_FRAMES 40
/* Stacks may take this much time, and a hundredth of the run; those of failures twice that. */
#define ALLOWANCE (50 * MILLISECOND)
#define SHARE 100

struct walk {
	uint64_t first; /* the frames before this one are our own */
	size_t count;
	uint64_t *frames;
	jmp_buf end;
};

static struct {
	uint32_t epoch;
	uint32_t count;
	uint64_t started;
	uint64_t spent;
	struct kept_list kept;
	/*
	 * This is a hash table that is never more than half full. A stack's id is its place in it.
	 */
	uint64_t digests[MOST_STACKS];
} stacks;

static __thread struct walk *walking __attribute__((tls_model("initial-exec")));

/*
 * For an address without unwind tables, libgcc reads the code there to see whether it returns from
 * a signal. At the bottom of a coroutine's stack that address can be anything, so the walk must end
 * first. The linker sends the calls of our own copy of libgcc here.
 */
const void *__real__Unwind_Find_FDE(void *address, void *bases);
const void *__wrap__Unwind_Find_FDE(void *address, void *bases);

const void *__wrap__Unwind_Find_FDE(void *address, void *bases)
{
	const void *found = __real__Unwind_Find_FDE(address, bases);

	if (!found && walking)
		_longjmp(walking->end, 1);
	return found;
}

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *argument)
{
	struct walk *walk = argument;
	uint64_t address = _Unwind_GetIP(context);

	if (walk->count ? address && !loader_is_ours((void *)address) : address == walk->first)
		walk->frames[walk->count++] = address;
	return walk->count < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/*
 * libgcc may take the loader's lock, which loader_iterate() keeps a forked child from inheriting.
 */
static int walk_stack(struct dl_phdr_info *info, size_t size, void *argument)
{
	walking = argument;
	if (!_setjmp(walking->end))
		_Unwind_Backtrace(take_frame, walking);
	walking = NULL;
	return 1;
}

static uint64_t digest_of(const void *bytes, size_t size)
{
	uint64_t digest = 1;

	for (size_t i = 0; i < size; i++)
		digest = (digest ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
	return digest ?: 1;
}

/* Returns false if the table is full. */
static bool find_id(uint64_t digest, uint32_t *id, bool *is_new)
{
	struct saved_state saved_state = tracer_lock();

	if (stacks.epoch != tracer.epoch) {
		memset(stacks.digests, 0, sizeof(stacks.digests));
		stacks.kept = (struct kept_list){ 0 };
		stacks.count = 0;
		stacks.epoch = tracer.epoch;
	}
	for (*id = digest % MOST_STACKS; stacks.digests[*id] && stacks.digests[*id] != digest;)
		*id = (*id + 1) % MOST_STACKS;
	*is_new = !stacks.digests[*id] && stacks.count < MOST_STACKS / 2;
	if (*is_new) {
		stacks.digests[*id] = digest;
		stacks.count++;
	}

	bool found = stacks.digests[*id];

	tracer_unlock(saved_state);
	return found;
}

static struct site capture(struct site site)
{
	uint64_t tail[(RECORD_MAX - sizeof(call_stack_event)) / sizeof(uint64_t) - 2];
	call_stack_event event = { .head.event = EVENT_call_stack, .up = site.up };
	struct walk walk = { site.caller, .frames = tail };
	bool is_new;

	loader_iterate(walk_stack, &walk);

	size_t size = walk.count * sizeof(*tail);

	size += python_stack((char *)tail + size, sizeof(tail) - size);
	if (!walk.count || !find_id(digest_of(tail, size), &event.id, &is_new))
		return site;
	if (is_new) {
		for (size_t i = 0; i < walk.count; i++)
			publish_modules(tail[i]);
		event.frame_count = walk.count;
		publish_fact(&event.head, sizeof(event), tail, size, &stacks.kept);
	}
	return (struct site){ site.caller, STACK_MARK + (int32_t)event.id };
}

struct site site_with_stack(struct site site, bool failed)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!load_relaxed(stacks.started))
		store_relaxed(stacks.started, now);

	int64_t age = (int64_t)(now - load_relaxed(stacks.started));

	if (!tracer.segment || !site.caller || names_stack(site.up) ||
	    (int64_t)load_relaxed(stacks.spent) > ((int64_t)ALLOWANCE + age / SHARE) << failed)
		return site;

	struct saved_state saved_state = save_state();

	site = capture(site);
	restore_state(saved_state);
	__atomic_fetch_add(&stacks.spent, clock_ns(CLOCK_MONOTONIC) - now, __ATOMIC_RELAXED);
	return site;
}
