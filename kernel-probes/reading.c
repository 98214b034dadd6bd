// SPDX-License-Identifier: MIT
/* The ring and the maps of a loaded object. */
#include <bpf/bpf.h>
#include <errno.h>

#include "probes.h"

/* libbpf stops at an error, but counts the record as read. */
static int on_record(void *context, void *record, size_t size)
{
	struct probes *probes = context;

	probes->taken++;
	return probes->reader(probes->context, record, size) ? 0 : -EAGAIN;
}

static int map_fd(const struct probes *probes, const char *name)
{
	return bpf_object__find_map_fd_by_name(probes->object, name);
}

bool probes_open_ring(struct probes *probes)
{
	probes->ring = ring_buffer__new(map_fd(probes, "ring"), on_record, probes, NULL);
	return probes->ring;
}

size_t probes_read(struct probes *probes, probe_reader *reader, void *context)
{
	probes->reader = reader;
	probes->context = context;
	probes->taken = 0;
	ring_buffer__consume(probes->ring);
	return probes->taken;
}

int probes_fd(const struct probes *probes)
{
	return map_fd(probes, "ring");
}

uint64_t probes_lost(const struct probes *probes)
{
	uint64_t count = 0;

	probes_map_get(probes, "lost", &(uint32_t){ 0 }, &count);
	return count;
}

static uint64_t skips_of(const struct probes *probes, const struct hook *hook)
{
	int fd = bpf_program__fd(bpf_object__find_program_by_name(probes->object, hook->program));
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(fd, &info, &size) ? 0 : info.recursion_misses;
}

uint64_t probes_skipped(const struct probes *probes)
{
	uint64_t count = 0;

	for (size_t i = 0; i < probes->feature_count; i++) {
		const struct feature_state *state = &probes->features[i];

		if (!state->is_on || !state->feature.is_exact)
			continue;
		for_each_hook(hook, &state->feature)
			count += skips_of(probes, hook);
	}
	return count;
}

bool probes_map_set(struct probes *probes, const char *map, const void *key, const void *value)
{
	return !bpf_map_update_elem(map_fd(probes, map), key, value, BPF_ANY);
}

bool probes_map_get(const struct probes *probes, const char *map, const void *key, void *value)
{
	return !bpf_map_lookup_elem(map_fd(probes, map), key, value);
}

void probes_map_delete(struct probes *probes, const char *map, const void *key)
{
	bpf_map_delete_elem(map_fd(probes, map), key);
}

bool probes_map_next(const struct probes *probes, const char *map, const void *key, void *next)
{
	return !bpf_map_get_next_key(map_fd(probes, map), key, next);
}
