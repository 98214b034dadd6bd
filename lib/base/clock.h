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
