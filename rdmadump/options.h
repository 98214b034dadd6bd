/* SPDX-License-Identifier: MIT */
/* The command line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "text/buf.h"
#include "wire/frame.h"

#define EXIT_USAGE 2
#define MAX_INTERFACES 16

struct options {
	const char *interfaces[MAX_INTERFACES];
	size_t interface_count;
	const char *read_path;
	const char *write_path;
	struct buf filter;
	pid_t pid;
	uint64_t count; /* this and the next five are 0 for no limit */
	uint64_t rotate_bytes;
	uint64_t rotate_packets;
	uint64_t rotate_seconds;
	uint64_t keep_files;
	uint64_t most_files;
	const char *after_rotation;	/* a command, or NULL */
	enum frame_direction direction; /* FRAME_DIRECTION_UNKNOWN for both */
	uint32_t snap_length;
	size_t buffer_size; /* 0 leaves it to the source */
	const char *user;
	bool promiscuous;
	bool list;
	bool print; /* packets, as opposed to connections */
	bool flows;
	bool json;
	bool verbose;
	bool hex;
	bool ascii;
	bool link_header;
	bool quiet;
	unsigned int time_format; /* how many times -t was given */
};

static inline bool rotates(const struct options *options)
{
	return options->rotate_bytes || options->rotate_packets || options->rotate_seconds;
}

struct options options_default(void);
/* Exits after --help, --version or a mistake. */
void options_parse(struct options *options, int argc, char **argv);
_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
