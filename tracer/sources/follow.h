/* SPDX-License-Identifier: MIT */
/*
 * ibvtrace -p: reading the rings of processes that run with no recorder, and writing nothing to
 * them.
 */
#pragma once

#include "host/proc.h"
#include "tracee.h"

/* Returns 0, or a negative errno: -ENOENT if the process is not traced. */
int can_follow(pid_t pid);

/*
 * Hands on what the processes' segments hold already, and adds a tracee for each, which goes on
 * from there.
 */
void follow_processes(const struct pid_list *processes, struct merge *merge,
		      const struct clock_map *clocks, struct list *tracees);
