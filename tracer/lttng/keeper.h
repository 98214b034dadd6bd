/* SPDX-License-Identifier: MIT */
/*
 * The keeper is a process that runs a private LTTng session daemon, and one session, for a
 * recorder. It is in a process session of its own, where Ctrl-C does not reach, and it finishes the
 * trace and stops the daemons when the recorder hangs up, however that came about.
 *
 *   ibvtrace-lttng-keeper SESSION RECORDERS [URL]
 *
 * RECORDERS is how many may share this host. Without a URL, the trace goes to the current
 * directory.
 */
#pragma once

#include <stdint.h>

#define KEEPER_PROGRAM "ibvtrace-lttng-keeper"

/* What it inherits. It may become a user who cannot reach the clock module by its path. */
enum {
	KEEPER_SOCKET = 3,
	KEEPER_CLOCK_PAGE,
	KEEPER_CLOCK_MODULE,
	KEEPER_FDS,
};

enum keeper_word {
	KEEPER_READY, /* the text is the daemon's LTTNG_HOME */
	KEEPER_START, /* from the recorder, once it has registered with the daemon */
	KEEPER_STARTED,
	KEEPER_TROUBLE, /* the text says what went wrong */
	KEEPER_DONE,
};

struct keeper_message {
	uint32_t word;
	char text[400];
};
