/* SPDX-License-Identifier: MIT */
/* The stacks of another process's threads, read without stopping them. */
#pragma once

#include <sys/types.h>

#include "ibvtrace/record.h"
#include "python.h"

#define MOST_FRAMES 48

/*
 * Catches a thread that is on a CPU, whose registers /proc does not show. NULL if that is
 * forbidden.
 */
struct cpu_sample *cpu_sample_begin(pid_t tid);
void cpu_sample_free(struct cpu_sample *sample);

/* NULL if the process may not be inspected. */
struct unwinder *unwinder_new(pid_t pid);
void unwinder_free(struct unwinder *unwinder);
struct python unwinder_python(const struct unwinder *unwinder);

/* Returns the number of return addresses. `sample` may be NULL. */
size_t unwind_thread(struct unwinder *unwinder, pid_t tid, const struct cpu_sample *sample,
		     uint64_t frames[MOST_FRAMES]);
/* Returns the module record of the file that an address is in, or NULL. */
struct record *unwinder_module(struct unwinder *unwinder, uint64_t address,
			       union record_buffer *buffer);
