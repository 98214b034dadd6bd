// SPDX-License-Identifier: MIT
#include "adapter_clock.h"

#include "base/clock.h"

/* Two crystals drift apart by some microseconds in this time. */
#define ANCHOR_INTERVAL_NS SECOND

static bool anchor(struct adapter_clock *clock)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	if (ibv_query_rt_values_ex(clock->context, &values) ||
	    !(values.comp_mask & IBV_VALUES_MASK_RAW_CLOCK))
		return false;
	/* Providers put the whole count of ticks in the nanoseconds. */
	clock->anchor_ticks = values.raw_clock.tv_nsec;
	clock->anchor_time = clock_ns(CLOCK_REALTIME);
	return true;
}

bool adapter_clock_start_ticks(struct adapter_clock *clock, struct ibv_context *context)
{
	struct ibv_device_attr_ex attributes;

	if (ibv_query_device_ex(context, NULL, &attributes))
		return false;
	clock->context = context;
	clock->kilohertz = attributes.hca_core_clock;
	clock->mask = attributes.completion_timestamp_mask;
	return clock->kilohertz && clock->mask && anchor(clock);
}

void adapter_clock_begin_batch(struct adapter_clock *clock)
{
	clock->now = clock_ns(CLOCK_REALTIME);
	if (clock->stamping == STAMPING_TICKS &&
	    clock->now - clock->anchor_time > ANCHOR_INTERVAL_NS)
		anchor(clock);
}

static uint64_t ticks_to_ns(const struct adapter_clock *clock, uint64_t ticks)
{
	return ticks / clock->kilohertz * MILLISECOND +
	       ticks % clock->kilohertz * MILLISECOND / clock->kilohertz;
}

static uint64_t from_ticks(const struct adapter_clock *clock, uint64_t ticks)
{
	uint64_t after = (ticks - clock->anchor_ticks) & clock->mask;
	uint64_t before = (clock->anchor_ticks - ticks) & clock->mask;

	if (after <= before)
		return clock->anchor_time + ticks_to_ns(clock, after);
	return clock->anchor_time - ticks_to_ns(clock, before);
}

/* The adapter's wall clock is its PTP clock, which may keep TAI or never have been set. */
static uint64_t from_wall(struct adapter_clock *clock, uint64_t time)
{
	if (!clock->has_offset) {
		uint64_t apart = time > clock->now ? time - clock->now : clock->now - time;

		clock->offset = apart > SECOND ? clock->now - time : 0;
		clock->has_offset = true;
	}
	return time + clock->offset;
}

uint64_t adapter_clock_read(struct adapter_clock *clock, struct ibv_cq_ex *cq)
{
	switch (clock->stamping) {
	case STAMPING_WALL:
		return from_wall(clock, ibv_wc_read_completion_wallclock_ns(cq));
	case STAMPING_TICKS:
		return from_ticks(clock, ibv_wc_read_completion_ts(cq));
	default:
		return clock_ns(CLOCK_REALTIME);
	}
}
