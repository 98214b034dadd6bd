// SPDX-License-Identifier: MIT
#include "trace_clock.h"

#include <errno.h>
#include <lttng/ust-clock.h>
#include <lttng/ust-getcpu.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ibvtrace/segment.h"

static const struct trace_clock *page;

static uint64_t read_clock(void)
{
	int32_t quitter = load_relaxed(page->quitter);

	if (quitter && quitter == getpid())
		return -EIO;
	return load_acquire(page->now) ?: clock_ns(CLOCK_MONOTONIC);
}

static uint64_t frequency(void)
{
	return SECOND;
}

/* The name and id of LTTng's own clock, so that viewers line our traces up with others. */
static const char *name(void)
{
	return "monotonic";
}

static int read_boot_id(char *id)
{
	FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
	bool found = file && fgets(id, LTTNG_UST_UUID_STR_LEN, file);

	if (file)
		fclose(file);
	return found ? 0 : -ENOENT;
}

static const char *description(void)
{
	return "Monotonic Clock";
}

/* One stream keeps the order of events that have the same time. */
static int first_cpu(void)
{
	return 0;
}

__attribute__((visibility("default"))) void lttng_ust_clock_plugin_init(void);

void lttng_ust_clock_plugin_init(void)
{
	const char *number = getenv(ENV_TRACE_CLOCK);

	if (!number)
		return;
	page = mmap(NULL, sizeof(*page), PROT_READ, MAP_SHARED, (int)strtol(number, NULL, 10), 0);
	if (page == MAP_FAILED)
		return;
	lttng_ust_trace_clock_set_read64_cb(read_clock);
	lttng_ust_trace_clock_set_freq_cb(frequency);
	lttng_ust_trace_clock_set_uuid_cb(read_boot_id);
	lttng_ust_trace_clock_set_name_cb(name);
	lttng_ust_trace_clock_set_description_cb(description);
	lttng_ust_enable_trace_clock_override();
	lttng_ust_getcpu_override(first_cpu);
}
