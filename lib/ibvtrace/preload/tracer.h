/* SPDX-License-Identifier: MIT */
/* The state of the preload library: one struct for the process, and one for each thread. */
#pragma once

#include <errno.h>

#include "base/count.h"
#include "ibvtrace/segment.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))

struct tracer {
	uint32_t epoch; /* changes in a forked child, which makes every object unknown again */
	enum tick_source source;
	struct segment_header *segment; /* NULL if none could be created: calls then pass through */
	uint32_t pid;
	bool forked;
	bool emits; /* into LTTng sessions */
	bool checks_buffers;
	bool injects;
	bool has_fast_path; /* the clock is read inline, and posts are only recorded */
};

/* Where the program made a call. See struct record. */
struct site {
	uint64_t caller;
	int32_t up;
};

enum thread_state {
	THREAD_NEW = 1,
	/* In our own code. A hook that finds this was called by a signal handler. */
	THREAD_BUSY,
	/* In a call that we made, or an opaque one. Hooks pass through. */
	THREAD_QUIET,
	/* This and all above mean ready to record. Each process has its own: see fork_guard. */
	THREAD_FIRST_READY,
};

#ifdef __x86_64__
#define LARGEST_PAGE 4096
#else
#define LARGEST_PAGE 65536
#endif

/*
 * _Fork() and the clone system call run no fork handlers, but the kernel zeroes this page in every
 * child. A thread that a child inherited is then not ready, and cannot write its parent's ring.
 */
struct fork_guard {
	_Alignas(LARGEST_PAGE) uint8_t ready; /* the state of a ready thread; 0 before the start */
};

struct open_call {
	uintptr_t frame;
	uint16_t like;
};

struct thread {
	uint8_t state;
	uint8_t ready; /* fork_guard.ready, as it was when the thread started recording */
	uint8_t depth;
	/* In abort() or _exit(), which a handler may call from inside malloc(). */
	bool avoids_malloc;
	_Alignas(8) uint32_t pid; /* laid out as in a record */
	uint32_t tid;
	uint8_t *cursor; /* the free part of the ring's current page */
	uint8_t *limit;
	uint64_t bias; /* a position less its address */
	uint64_t records;
	struct ring *ring;
	struct site outer; /* of the outermost call, while depth is not 0 */
	struct open_call open[OPEN_CALLS];
	/* While --inject fails a call, its hook gets these in place of the real ones. */
	void *substitute;
	struct context_state *substitute_provider;
};

extern struct tracer tracer __attribute__((visibility("hidden")));
extern struct fork_guard fork_guard __attribute__((visibility("hidden")));
extern __thread struct thread self __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Notes the status with which the process is about to exit. This is safe in a signal handler. */
void tracer_exits(int status);

bool thread_enter_slowly(void);

ALWAYS_INLINE bool thread_is_ready(void)
{
	return self.state == load_relaxed(fork_guard.ready);
}

/* Starts our part of a hook. Returns false if the hook must pass its call through unrecorded. */
ALWAYS_INLINE bool thread_enter(void)
{
	if (unlikely(!thread_is_ready()))
		return thread_enter_slowly();
	self.state = THREAD_BUSY;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return true;
}

ALWAYS_INLINE void thread_leave(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	self.state = self.ready;
}

/*
 * Brackets anything that can make a system call, so that the program keeps its errno and is not
 * cancelled where it could not have been without us.
 */
struct saved_state {
	int error;
	int cancel_state;
};

struct saved_state save_state(void);
void restore_state(struct saved_state saved_state);

/* Guards the segment's allocator and the object tables. Never call the dynamic loader under it. */
struct saved_state tracer_lock(void);
void tracer_unlock(struct saved_state saved_state);

ALWAYS_INLINE __attribute__((no_sanitize("address"))) struct site site_at(void *caller, void *frame)
{
	/*
	 * The frame pointer is trusted only if it points just above us, as a small wrapper's does.
	 */
	const uintptr_t *above = *(const uintptr_t **)frame;
	struct site site = { (uintptr_t)caller };

	if (unlikely(self.depth))
		return self.outer;
	if (unlikely((uintptr_t)above - (uintptr_t)frame - 16 < 160 && !((uintptr_t)above % 16))) {
		int64_t distance = (int64_t)(above[1] - site.caller);

		site.up = distance == (int32_t)distance ? (int32_t)distance : 0;
	}
	return site;
}

#define THIS_SITE site_at(__builtin_return_address(0), __builtin_frame_address(0))
