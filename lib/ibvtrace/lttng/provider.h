/* SPDX-License-Identifier: MIT */
/*
 * The module that turns records into the LTTng-UST events "ibvtrace:*". It is loaded on demand:
 * by `ibvtrace record` into itself, and under `ibvtrace flight --lttng` into the program.
 */
#pragma once

#include "ibvtrace/clock.h"
#include "ibvtrace/record.h"

#define PROVIDER_MODULE "libibvtrace-lttng.so"
#define PROVIDER_SYMBOL "ibvtrace_provider"

/* In a program's environment: the path of the module that it is to load. */
#define ENV_PROVIDER "IBVTRACE_LTTNG"

struct provider {
	/* Registers every event, once. Any thread may call it. */
	bool (*start_in_program)(void);

	/*
	 * A recorder has one thread, and registers each event at its first use. Its timestamps lie
	 * in the past, and would ruin the trace of any other session. So it calls this before its
	 * own session starts, and claim() after: from then on it emits to that session alone.
	 * claim() returns false unless just one has come between.
	 */
	bool (*start_in_recorder)(void);
	bool (*claim)(void);

	/* Emits a record as a sink takes it. LTTng stamps it. Returns whether a session took it. */
	bool (*emit)(const struct record *record);
	/* The same for a record as a ring holds it, in the ticks of `clock`. */
	void (*emit_stored)(const struct record *stored, const struct clock_map *clock);
};
