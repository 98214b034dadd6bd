/* SPDX-License-Identifier: MIT */
/* The parts of the keeper. Those that return false have told the recorder why. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "../keeper.h"

/* Always returns false. Only the first trouble is passed on: the rest follow from it. */
bool trouble(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Becomes someone who may run a daemon beside the system's, and who can write `home` and ".". */
bool identity_assume(const char *home, bool writes_here);
/* Undoes that, if it can be undone, and gives the files in "." back to their owner. */
void identity_restore(void);

bool daemon_start(const char *home);
/* Waits until the recorder has something to say, or has gone. Returns false if the daemon has. */
bool daemon_watch(void);
/* Passes on an error that the daemons have logged. Returns whether there was one. */
bool daemon_complained(void);
/* Kills the daemons if so many seconds pass first, which ends any call that waits for them. */
void daemon_deadline(unsigned int seconds);
void daemon_stop(void);

struct control_plan {
	const char *session;
	const char *url; /* or NULL for "." */
	const char *home;
	unsigned int recorders;
};

/* LTTng makes a buffer for each, online or not. */
uint64_t possible_cpus(void);

bool control_create(const struct control_plan *plan);
bool control_start(void);
bool control_finish(void);

/* Leaves the trace in "." with only the stream that was used, and only whole packets in that. */
void tidy_trace(void);
