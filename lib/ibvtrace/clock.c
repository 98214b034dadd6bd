// SPDX-License-Identifier: MIT
#include "clock.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum tick_source best_tick_source(void)
{
#ifdef __x86_64__
	char name[8] = "";
	int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
		      O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return TICKS_MONOTONIC;

	ssize_t length = read(fd, name, sizeof(name) - 1);

	close(fd);
	if (length > 0 && !strcmp(name, "tsc\n"))
		return TICKS_TSC;
#endif
	return TICKS_MONOTONIC;
}

struct clock_map clock_sample(enum tick_source source, const struct clock_map *earlier)
{
	struct clock_map map = { .ns_per_tick = earlier ? earlier->ns_per_tick : 1 };
	uint64_t narrowest = UINT64_MAX;

	if (source == TICKS_MONOTONIC) {
		map.ticks = map.ns = clock_ns(CLOCK_MONOTONIC);
		return map;
	}

	/* The best of three, as the thread can be preempted between the two clocks. */
	for (int i = 0; i < 3; i++) {
		uint64_t before = ticks_after(source);
		uint64_t ns = clock_ns(CLOCK_MONOTONIC);
		uint64_t width = ticks_after(source) - before;

		if (width < narrowest) {
			narrowest = width;
			map.ticks = before + width / 2;
			map.ns = ns;
		}
	}
	if (earlier && map.ticks > earlier->ticks)
		map.ns_per_tick =
			(double)(map.ns - earlier->ns) / (double)(map.ticks - earlier->ticks);
	return map;
}
