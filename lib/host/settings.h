/* SPDX-License-Identifier: MIT */
/*
 * The RDMA settings of a process: those of its variables that concern RDMA, and what NCCL and UCX
 * add from their configuration files. No other variable is kept, since any may hold a secret.
 */
#pragma once

#include <stddef.h>

struct setting {
	char *name;
	char *value;
	char *file; /* NULL if it is from the environment */
};

struct settings {
	struct setting *all; /* sorted by name */
	size_t count;
};

/* `root` comes before each absolute path. `cwd` leads to the process's working directory. */
void read_settings(struct settings *settings, char *const *environment, const char *root,
		   const char *cwd);
/* NULL if it is not set, or `name` is NULL. */
const struct setting *setting_named(const struct settings *settings, const char *name);
