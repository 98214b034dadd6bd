/* SPDX-License-Identifier: MIT */
/*
 * The clock of a recording. The recorder stamps each event with the time of its call, which has
 * passed. If the consumer daemon closed a packet at the real time, the next event would go back,
 * and readers would stop there. So all three processes load a clock plug-in that reads this page.
 */
#pragma once

#include <stdint.h>

#define CLOCK_MODULE "libibvtrace-lttng-clock.so"

/* The number of a descriptor for the page. */
#define ENV_TRACE_CLOCK "IBVTRACE_CLOCK_FD"

struct trace_clock {
	uint64_t now; /* on CLOCK_MONOTONIC; while 0, the real time is used */
	/* In this process the clock fails, which ends a wait for room in a buffer. */
	int32_t quitter;
};
