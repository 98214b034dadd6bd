/* SPDX-License-Identifier: MIT */
#pragma once

#include "snapshot.h"

extern const struct process unknown_process;

/* Returns false if the process has exited. `before`, its last description, may be NULL. */
bool process_read(struct process *process, pid_t pid, const struct process *before);

/* From the text of /proc/PID/cgroup, sets `cgroup`, and `container` if the path names one. */
void process_parse_cgroup(struct process *process, const char *text);
