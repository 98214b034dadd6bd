/* SPDX-License-Identifier: MIT */
/* The thread that plays the adapter for its own process's queues. */
#pragma once

#include <signal.h>

#include "fabric.h"

struct entry {
	sigset_t signals;
	int cancel_state;
	int error_number;
};

/* Between these two, a thread of the program is as if in a system call, and the engine waits. */
void model_enter(struct entry *entry);
void model_leave(const struct entry *entry);

/* These need model_enter(). The first returns 0 or an errno, and must precede the fabric's lock. */
int engine_start(void);
void engine_add(const struct object *object);
/* Executes what the program has posted so far. Returns false if there was nothing to do. */
bool engine_run(void);
