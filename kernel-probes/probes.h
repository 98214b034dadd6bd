/* SPDX-License-Identifier: MIT */
/* The inside of a struct probes, for the files of the loader. */
#pragma once

#include <bpf/libbpf.h>

#include "loader.h"

struct feature_state {
	struct feature feature;
	bool is_on;
	char log[128]; /* the least that the kernel takes */
	struct bpf_link *links[FEATURE_MAX_HOOKS];
};

struct probes {
	struct bpf_object *object;
	struct ring_buffer *ring;

	/* During probes_read(). */
	probe_reader *reader;
	void *context;
	size_t taken;

	size_t feature_count;
	struct feature_state features[];
};

#define for_each_hook(hook, feature)                     \
	for (const struct hook *hook = (feature)->hooks; \
	     hook < (feature)->hooks + FEATURE_MAX_HOOKS && hook->program[0]; hook++)

/* Makes the ring readable. */
bool probes_open_ring(struct probes *probes);
