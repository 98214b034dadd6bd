/* SPDX-License-Identifier: MIT */
/* The clock that stamps records: the TSC where the kernel trusts it, or else CLOCK_MONOTONIC. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

enum tick_source {
	TICKS_MONOTONIC,
	TICKS_TSC,
};

/* One moment on both clocks, and the rate between them. */
struct clock_map {
	uint64_t ticks;
	uint64_t ns;
	double ns_per_tick;
};

#ifdef __x86_64__
#define INLINE_TICKS TICKS_TSC
#else
#define INLINE_TICKS TICKS_MONOTONIC
#endif

/* Whether it is the source that the fastest code is compiled for. */
static inline bool ticks_are_inline(enum tick_source source)
{
	return source == INLINE_TICKS;
}

/* May be read a little early: right for a cause, such as a post. */
static inline uint64_t ticks_now(enum tick_source source)
{
#ifdef __x86_64__
	if (__builtin_expect(source == TICKS_TSC, 1))
		return __builtin_ia32_rdtsc();
#endif
	return clock_ns(CLOCK_MONOTONIC);
}

/*
 * Read after all that went before: an effect must not be stamped ahead of another thread's cause.
 */
static inline uint64_t ticks_after(enum tick_source source)
{
#ifdef __x86_64__
	__builtin_ia32_lfence();
#endif
	return ticks_now(source);
}

enum tick_source best_tick_source(void);

/* The present moment in ticks and on CLOCK_MONOTONIC, with the rate since `earlier` if given. */
struct clock_map clock_sample(enum tick_source source, const struct clock_map *earlier);

/* Both saturate, since a map read from a segment can hold anything. */
static inline uint64_t clock_span(const struct clock_map *map, uint64_t ticks)
{
	const double longest = 0x1p62;
	double ns = (double)(int64_t)ticks * map->ns_per_tick;

	if (__builtin_expect(ns >= 0 && ns < longest, 1))
		return (int64_t)ns;
	return ns > 0 ? (int64_t)longest : 0;
}

static inline uint64_t clock_time(const struct clock_map *map, uint64_t ticks)
{
	if (ticks >= map->ticks)
		return map->ns + clock_span(map, ticks - map->ticks);

	uint64_t before = clock_span(map, map->ticks - ticks);

	return before < map->ns ? map->ns - before : 0;
}
