/* SPDX-License-Identifier: MIT */
/* What the rings of a process's direct queues hold beyond its records. */
#pragma once

#include "../outside/outside.h"

/* The traced process's memory, whether it is running or in a core file. */
struct process_memory {
	bool (*read)(const void *context, uint64_t address, void *to, size_t size);
	const void *context;
};

/* Gives each QP's indexes, its outstanding requests and its first failure, where no record has. */
void sample_direct_queues(const struct segment_view *segment, struct process_memory memory,
			  record_taker *take, void *context);
