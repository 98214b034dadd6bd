/* SPDX-License-Identifier: MIT */
/* The Python frames of another process's threads, read from its memory without stopping it. */
#pragma once

#include <elfutils/libdwfl.h>

#include "text/buf.h"

struct python {
	const struct layout *layout; /* NULL unless the process has a CPython that we know */
	pid_t pid;
	int memory;
	uint64_t runtime;
	uint64_t code_type;
};

/* `memory` is the process's /proc/PID/mem. */
struct python python_find(Dwfl *dwfl, pid_t pid, int memory);

/* Adds "LINE\tFUNCTION\tFILE\n" for each frame, innermost first, until `out` has `most` bytes. */
void python_stack(const struct python *python, pid_t tid, struct buf *out, size_t most);
