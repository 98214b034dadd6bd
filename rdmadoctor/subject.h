/* SPDX-License-Identifier: MIT */
/* Whose view of the host is judged: this command's own, or that of the process given with -p. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "phrase.h"

#define MEMLOCK_UNLIMITED UINT64_MAX

struct subject {
	pid_t pid; /* 0 for this command */
	const char *name;
	const char *root; /* what to put before an absolute path, to see the file that it sees */
	const char *sys;
	const char *cwd;
	char **environment;
	uid_t uid;
	uint64_t memlock;
	bool may_exceed_memlock;
	bool in_container;
	bool shares_network;   /* this command is now in its network namespace */
	bool shares_libraries; /* this command would load the same libibverbs */
	struct words mapped;   /* with -p, the paths of the libraries that it has loaded */
};

/* Moves this command into the process's network namespace, if allowed. Exits if it cannot read. */
void find_subject(struct subject *subject, pid_t pid);

/* 0, or the errno that the subject would get for opening a node of /dev/infiniband. */
int node_error(const struct subject *subject, const char *node);
/* The nodes of /dev/infiniband that a process has open, such as "uverbs0". */
struct words open_nodes(pid_t pid);
/* A descendant of the process that has such a node open, or 0. */
pid_t descendant_with_open_node(pid_t pid);
