/* SPDX-License-Identifier: MIT */
/*
 * The segment as a file that outlives the process, for `flight -o`. It is always in memory, on a
 * tmpfs: a mapped file on a disk or a server would make a post wait for that. All but
 * flight_file_finish() need the tracer's lock, or a process that has not started recording.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns its descriptor, or -1 if none is wanted or it cannot be created. */
int flight_file_create(size_t size, size_t reserved);
/*
 * Allocates its first `size` bytes, since writing to a hole on a full file system raises SIGBUS.
 * `fd` is -1 if the program has closed it. Returns true too if there is no such file.
 */
bool flight_file_reserve(int fd, size_t size);
/* After a clean exit. */
void flight_file_finish(void);
/* In a forked child. */
void flight_file_forget(void);
