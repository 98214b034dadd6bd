/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `rdmadoctor compare`. Returns the exit status. */
int compare_hosts(char *const *files, size_t count, bool json);
