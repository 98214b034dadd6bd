/* SPDX-License-Identifier: MIT */
/* CMD, its descendants, and the signals that we get meanwhile. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "listener.h"
#include "options.h"
#include "signals.h"

struct child {
	pid_t pid; /* 0 if there is no CMD */
	struct signals signals;
	bool started;
	bool ended;
	int wait_status;
};

/* From now on signals, SIGCHLD too, come through `signals.fd`. */
void child_start(struct child *child, const struct options *options,
		 const struct listener *listener);

/* Returns a signal that asks us to stop, or 0. CMD gets those that were sent to us alone. */
int child_read_signals(struct child *child);

/* Returns a child that has ended, or 0 if all still run, or -1 if there is none. */
pid_t child_reap(struct child *child, int *wait_status);

void child_close(struct child *child);
