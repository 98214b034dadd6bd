/* SPDX-License-Identifier: MIT */
/* The socket on which traced processes hand over their segments. */
#pragma once

#include <sys/types.h>

#include "ibvtrace/segment.h"

struct listener {
	int fds[2]; /* the abstract name, and the path; -1 if it could not be had */
	char path[48];
	char token[TOKEN_LENGTH + 1];
};

struct offer {
	pid_t pid;
	int fd;	   /* -1 if there is no segment, */
	int error; /* for this reason */
};

/* Exits on failure. */
void listener_open(struct listener *listener);
void listener_close(struct listener *listener);

/* Tells the programs that this process runs where to find us. */
void listener_advertise(const struct listener *listener);

/* Returns false if no offer is waiting. */
bool listener_next(struct listener *listener, struct offer *offer);
