/* SPDX-License-Identifier: MIT */
/* The stack of a call, so that a finding can name the user's line and not only a library's. */
#pragma once

#include "../tracer.h"

/*
 * Publishes the calling thread's stack if it is new, and returns `site` with its id. The site comes
 * back as it was if stacks have had their share of the time. The thread must be in THREAD_BUSY.
 */
struct site site_with_stack(struct site site, bool failed);

/* Writes "LINE\tFUNCTION\tFILE\n" for each Python frame of this thread, and returns the length. */
size_t python_stack(char *text, size_t size);
