/* SPDX-License-Identifier: MIT */
/* The command line. */
#pragma once

#include "findings/catalogue.h"
#include "ibvtrace/record.h"

enum command {
	COMMAND_TRACE,
	COMMAND_CHECK,
	COMMAND_RECORD,
	COMMAND_FLIGHT,
	COMMAND_SNAPSHOT,
	COMMAND_REPORT,
	COMMAND_KERNEL,
	COMMAND_EXPLAIN,
};

struct qp_choice {
	const char *device; /* NULL for any */
	uint32_t number;
};

struct rank_range {
	uint32_t first;
	uint32_t last;
};

/* What a line of text starts with, as strace's -t, -tt and -ttt choose. */
enum time_style {
	TIME_SINCE_START,
	TIME_OF_DAY,
	TIME_OF_DAY_FINE,
	TIME_SINCE_EPOCH,
};

struct options {
	enum command command;
	char **operands; /* CMD, the sources, or what to explain; ends with NULL */
	int operand_count;

	const char *output;
	bool json;
	bool summary;
	bool call_sites;
	bool findings_only;
	bool verbose; /* also failed probes, and every row */
	enum time_style time_style;
	bool relative_times;
	uint32_t last_calls; /* of each thread of a core file or running process */

	const char *perfetto;
	uint64_t from; /* nanoseconds since the start, or since the epoch */
	uint64_t to;
	const char *write_capture;

	bool events[EVENT_LIMIT]; /* by id: what -e selects */
	bool failures_only;
	struct qp_choice *qps;
	size_t qp_count;
	struct rank_range *ranks;
	size_t rank_range_count;

	bool suppressed[RULE_COUNT];
	int error_exitcode; /* -1 if findings do not change the exit status */

	bool buffers;
	struct injection *injections;
	size_t injection_count;

	bool drop;
	bool lttng;
	bool print;
	bool kernel;
	const char *url;
	const char *wire; /* what to capture on: "" for every device, NULL for none */
	uint32_t *pids;
	size_t pid_count;
	bool all_processes;
	const char **modules;
	size_t module_count;
};

/* Exits on --help, --version and bad usage. */
void options_parse(struct options *options, int argc, char **argv);

/* Whether -o names a file, and not a directory or standard output. */
bool options_output_is_file(const struct options *options);

/* Reads a time such as 1.5 or 20ms, in nanoseconds. Exits if it is none. */
uint64_t time_for(const char *option, const char *text);

/* Prints a message and a pointer to --help, and exits. */
void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
