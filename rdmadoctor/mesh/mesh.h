/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mesh_options {
	const char *directory; /* either of these two may be given */
	const char *address;
	uint32_t wait_seconds;
	uint32_t rounds;
};

/* One rank of `rdmadoctor mesh`. Returns the exit status. */
int run_mesh(const struct mesh_options *options, bool json);
