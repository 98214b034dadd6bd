/* SPDX-License-Identifier: MIT */
/*
 * The file that exec would run, and whether a library can be preloaded into it. This needs libc
 * alone and allocates nothing, since the preload library uses it after vfork().
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Searches `directories`, a list like PATH or NULL, as execvp() does. */
bool program_find(char path[PATH_MAX], const char *name, const char *directories);

/*
 * Returns why nothing can be preloaded, to follow the program's name in a sentence; or NULL. The
 * path of a script becomes that of its interpreter. `loader` gets the path of the dynamic loader,
 * and is empty if that is unknown.
 */
const char *program_obstacle(char path[PATH_MAX], char loader[PATH_MAX]);
