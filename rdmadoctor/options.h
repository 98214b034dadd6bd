/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "mesh/mesh.h"

enum command {
	COMMAND_EXAMINE,
	COMMAND_COMPARE,
	COMMAND_MESH,
};

struct options {
	enum command command;
	bool json;
	pid_t pid;
	bool no_loopback;
	char **files;
	size_t file_count;
	struct mesh_options mesh;
};

/* Exits after --help, --version or a mistake. */
void parse_options(struct options *options, int argc, char **argv);
