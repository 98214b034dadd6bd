/* SPDX-License-Identifier: MIT */
/* Copying the segment of a running process, which is never stopped and may be writing to it. */
#pragma once

#include "ibvtrace/segment_reader.h"

struct segment_copier {
	struct segment_view mapping; /* or else: */
	int memory;		     /* /proc/PID/mem */
	uint64_t address;
	bool failed;
};

/* These return 0 or a negative errno, which is -ENOENT for a process that is not traced. */
int copier_open(struct segment_copier *copier, pid_t pid);
/* `tick` is when the copy began. Free the copy's header, whatever the result. */
int copier_copy(struct segment_copier *copier, struct segment_view *copy, uint64_t *tick);
void copier_close(struct segment_copier *copier);
