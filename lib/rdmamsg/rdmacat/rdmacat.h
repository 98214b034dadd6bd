/* SPDX-License-Identifier: MIT */
#pragma once

#include <rdmamsg.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/memory.h"
#include "text/message.h"

#define EXIT_USAGE 2

struct command {
	bool listens;
	bool datagrams;
	bool bench;
	bool quiet;
	bool sends;
	bool receives;
	const char *host;
	char port[64];
	struct rdmamsg_options options;

	bool is_group;
	int group_flags;
	bool has_qkey;
	uint32_t qkey;

	/* Zero if not given. */
	uint64_t count;
	uint64_t size;
};

/* Exits after bad usage, --help and --version. */
struct command parse_command(int argc, char **argv);

/* Each returns the exit status. */
int run_pipe(const struct command *command, struct rdmamsg *conn);
int run_bench(const struct command *command, struct rdmamsg *conn);
int run_datagrams(const struct command *command);

/* output.c */
/* A message, on a line below the progress. */
#define report(...) (progress_end(), print_message(__VA_ARGS__))
/* Reports the library's reason. Returns the exit status. */
int report_failure(void);
/* Such as "192.0.2.1 port 7471". Valid until the next call. */
const char *address_text(const struct sockaddr_storage *address);
/* Writes to stdout. Returns false after saying why it could not. */
bool write_output(const void *data, size_t size);
/* Lets whoever reads stdout see its end. */
void end_output(void);
/* Reads stdin. Returns -EAGAIN if there is nothing now, and another error after saying it. */
ssize_t read_input(void *buffer, size_t capacity);
bool input_is_waiting(void);
/* Whether stdin is a terminal, /dev/null or the like. */
bool input_is_device(void);
/* Whether stdin comes from an ancestor, as under ssh, not from a pipeline or a redirection. */
bool input_is_inherited(void);

/* progress.c */
/* Counts bytes, and keeps a line of totals up to date if stderr is a terminal. */
void progress_start(void);
void progress_add(size_t sent, size_t received);
/* Shows the totals for the last time, and ends the line. */
void progress_end(void);
