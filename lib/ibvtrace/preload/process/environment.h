/* SPDX-License-Identifier: MIT */
/*
 * Our variables in the program's environment. A child that is started without them, as by 'env -i',
 * gets them from us and removes them before main(), so it sees the environment that it was given.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MOST_SETTINGS 16

/* A variable that starts with ENV_PREFIX, as it was when the program was loaded; or NULL. */
const char *setting(const char *name);

struct additions {
	size_t count;
	const char *variables[MOST_SETTINGS + 3]; /* each is "NAME=VALUE" */
};

/* The bytes that environment_lacks() needs for the text of the lists that it extends. */
size_t environment_lists_size(char *const *environment);

/*
 * Finds what a child with this environment needs in order to be traced. Returns false if it needs
 * nothing, or is not to be traced. This makes no system call, and is safe after vfork().
 */
bool environment_lacks(char *const *environment, struct additions *additions, char *lists,
		       size_t room);

/* The number of pointers that environment_join() needs. */
size_t environment_joined_size(char *const *environment, const struct additions *additions);
void environment_join(char **joined, char *const *environment, const struct additions *additions);
