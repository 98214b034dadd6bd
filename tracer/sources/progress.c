// SPDX-License-Identifier: MIT
#include "progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "ibvtrace/clock.h"
#include "text/escape.h"
#include "text/message.h"

#define FIRST_DELAY (500 * MILLISECOND)
#define INTERVAL (100 * MILLISECOND)

static uint64_t due = UINT64_MAX;
static int width; /* of what is on show */

void progress_allow(void)
{
	if (isatty(STDERR_FILENO))
		due = clock_ns(CLOCK_MONOTONIC) + FIRST_DELAY;
}

void progress_show(const char *activity, uint64_t done, uint64_t total, const char *unit)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	char line[80];
	int length;

	if (now < due)
		return;
	due = now + INTERVAL;
	if (total && done <= total)
		length = snprintf(line, sizeof(line), "%s: %.0f%% of %" PRIu64 " %s", activity,
				  100.0 * (double)done / (double)total, total, unit);
	else
		length = snprintf(line, sizeof(line), "%s: %" PRIu64 " %s", activity, done, unit);
	fprintf(stderr, "%-*s\r", width, line);
	width = length;
}

void progress_clear(void)
{
	if (width)
		fprintf(stderr, "%*s\r", width, "");
	width = 0;
}

void source_warn(const char *name, const char *format, ...)
{
	struct buf message = { 0 };
	struct buf shown = { 0 };
	va_list args;

	buf_printf(&message, "%s: ", name);
	va_start(args, format);
	buf_vprintf(&message, format, args);
	va_end(args);
	buf_escaped(&shown, message.data, message.length);
	progress_clear();
	print_message("%s", buf_text(&shown));
	buf_free(&message);
	buf_free(&shown);
}
