/* SPDX-License-Identifier: MIT */
/* Private temporary directories. */
#pragma once

#include <stdbool.h>

/* Short, since LTTng puts Unix sockets beneath it, and aborts if their paths do not fit. */
#define SCRATCH_PATH_MAX 64

/* Makes one in $TMPDIR, or else /tmp or /dev/shm. Returns false with errno set. */
bool scratch_make(char path[SCRATCH_PATH_MAX]);

/* Removes a directory and all that is in it, following no links. */
void scratch_remove(const char *path);
