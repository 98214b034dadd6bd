/* SPDX-License-Identifier: MIT */
/* Reading /proc and /sys without stdio, whose locks and buffers are the program's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Reads up to `size` - 1 bytes and ends them with a NUL. Returns their number; 0 on failure. */
size_t read_file(const char *path, char *text, size_t size);

/* Calls `visit` with each line, cut to some 500 bytes. Returns false if it cannot be opened. */
bool read_lines(const char *path, void (*visit)(char *line, void *context), void *context);

/* The number after `name` at the start of a line. */
bool line_value(const char *line, const char *name, int base, unsigned long long *value);
