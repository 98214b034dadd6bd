// SPDX-License-Identifier: MIT
#include "epoch.h"

#include "base/clock.h"

int64_t epoch_offset(void)
{
	static int64_t offset;

	if (!offset)
		offset = (int64_t)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC));
	return offset;
}
