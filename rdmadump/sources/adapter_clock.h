/* SPDX-License-Identifier: MIT */
/* Turns the timestamps in an adapter's completions into wall time. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

enum stamping {
	STAMPING_HOST, /* none: a frame gets the time at which it is polled */
	STAMPING_TICKS,
	STAMPING_WALL,
};

struct adapter_clock {
	enum stamping stamping;
	struct ibv_context *context;
	uint64_t now; /* the host's, at the start of the batch */

	uint64_t kilohertz;
	uint64_t mask;
	uint64_t anchor_ticks; /* the adapter's count at the host's time below */
	uint64_t anchor_time;

	bool has_offset;
	uint64_t offset;
};

/* False if the adapter's ticks cannot be related to the host's clock. */
bool adapter_clock_start_ticks(struct adapter_clock *clock, struct ibv_context *context);
void adapter_clock_begin_batch(struct adapter_clock *clock);
/* The time of the completion being polled. `cq` is unused with STAMPING_HOST. */
uint64_t adapter_clock_read(struct adapter_clock *clock, struct ibv_cq_ex *cq);
