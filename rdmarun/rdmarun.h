/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "notice.h"
#include "text/buf.h"

/* As env(1) and timeout(1) have them. */
#define EXIT_TROUBLE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* main.c */
struct reporting {
	bool verbose, quiet, require;
	bool is_supervised;
};

extern struct reporting reporting;

/* setup.c: does what is missing, or says how. Returns false if connections may not get RDMA. */
bool set_up_host(void);

/* summary.c */
void record_connection(const struct notice *notice);
/* Returns false if a connection to another host did not use RDMA, or if none did. */
bool summarize(void);

/* supervisor/: returns a socket to the process that now traces `command`, or -1 and why not. */
int start_supervisor(pid_t command, struct buf *why);

/* preloading.c */
void add_preload(void);
/* Says why not, if it returns false. */
bool can_preload_into(const char *name);
int open_channel(void);
/* Sets the variables that the command needs in each mode. */
void export_mode(bool is_supervised);
/* Returns false if none is waiting. */
bool take_notice(int from);

/* deliveries.c: sockets that the preload library has passed on, whose data has yet to leave. */
void add_delivery(int fd, const struct notice *notice);
/* Closes those that are done. Returns the milliseconds until the next call, or -1 for never. */
int advance_deliveries(void);
/* Leaves the rest to a process that nothing waits for, as TCP leaves them to the kernel. */
void detach_deliveries(void);
