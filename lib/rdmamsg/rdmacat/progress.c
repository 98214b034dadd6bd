// SPDX-License-Identifier: MIT
/* A line of totals, for a terminal that the data itself does not use. */
#include <unistd.h>

#include "rdmacat.h"
#include "text/units.h"

#define REDRAW_NS 250000000

static struct {
	bool is_enabled;
	bool input_is_typed;
	bool output_is_shown;
	uint64_t sent;
	uint64_t received;
	uint64_t started_at;
	uint64_t drawn_at;
} progress;

void progress_start(void)
{
	progress.is_enabled = isatty(STDERR_FILENO);
	progress.input_is_typed = isatty(STDIN_FILENO);
	progress.output_is_shown = isatty(STDOUT_FILENO);
	progress.started_at = clock_ns(CLOCK_MONOTONIC);
}

/* There the line would be drawn over the shell's prompt. A job can be moved at any time. */
static bool is_in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

static void draw(const char *ending)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t elapsed = now - progress.started_at + 1;
	struct buf line = {};

	progress.drawn_at = now;
	if (is_in_background())
		return;
	buf_str(&line, "\rsent ");
	buf_size(&line, progress.sent);
	buf_str(&line, ", received ");
	buf_size(&line, progress.received);
	buf_str(&line, " in ");
	buf_duration(&line, elapsed);
	buf_str(&line, ", ");
	buf_size(&line,
		 (uint64_t)((double)(progress.sent + progress.received) * 1e9 / (double)elapsed));
	buf_printf(&line, "/s\033[K%s", ending);
	buf_flush(&line, STDERR_FILENO);
	buf_free(&line);
}

void progress_add(size_t sent, size_t received)
{
	if ((sent && progress.input_is_typed) || (received && progress.output_is_shown)) {
		progress_end();
		progress.is_enabled = false;
	}
	progress.sent += sent;
	progress.received += received;
	if (progress.is_enabled && clock_ns(CLOCK_MONOTONIC) - progress.drawn_at >= REDRAW_NS)
		draw("");
}

void progress_end(void)
{
	if (progress.drawn_at)
		draw("\n");
	progress.drawn_at = 0;
}
