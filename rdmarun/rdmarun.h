/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

#include "notice.h"

/* As env(1) and timeout(1) have them. */
#define EXIT_TROUBLE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* setup.c: does what is missing, or says how. Returns false if connections may not get RDMA. */
bool set_up_host(void);

/* summary.c */
struct reporting {
	bool verbose, quiet, require;
};

void record_connection(const struct notice *notice, const struct reporting *reporting);
/* Returns false if a connection to another host did not use RDMA, or if none did. */
bool summarize(const struct reporting *reporting);

/* deliveries.c: sockets that the program has closed, and whose data has yet to leave. */
void add_delivery(int fd, enum notice_kind kind);
/* Closes those that are done, and returns whether any is left. */
bool advance_deliveries(void);
/* Leaves the rest to a process that nothing waits for, as TCP leaves them to the kernel. */
void detach_deliveries(void);
