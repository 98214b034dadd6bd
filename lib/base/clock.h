/* SPDX-License-Identifier: MIT */
/* Times and durations, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL

static inline uint64_t clock_ns(clockid_t id)
{
	struct timespec now;

	clock_gettime(id, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

/* This saturates, since both numbers can come from a damaged trace. */
static inline uint64_t per_second(uint64_t amount, uint64_t ns)
{
	double rate = (double)amount * SECOND / (double)(ns ?: 1);

	return rate < 0x1p63 ? (uint64_t)rate : INT64_MAX;
}
