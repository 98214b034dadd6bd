// SPDX-License-Identifier: MIT
/* The loader of a build without the ebpf feature. Loading fails, so the rest is never reached. */
#include <stdlib.h>

#include "loader.h"

const bool probes_are_built = false;

struct probes *probes_load(const struct probe_plan *plan, struct buf *messages)
{
	buf_str(messages, "this build has no kernel probes: install clang, bpftool and libbpf-dev, "
			  "and build with -Debpf=enabled\n");
	return NULL;
}

void probes_close(struct probes *probes)
{
}

bool probes_attach(struct probes *probes, struct buf *messages)
{
	abort();
}

void probes_detach(struct probes *probes)
{
	abort();
}

size_t probes_read(struct probes *probes, probe_reader *reader, void *context)
{
	abort();
}

int probes_fd(const struct probes *probes)
{
	abort();
}

uint64_t probes_lost(const struct probes *probes)
{
	abort();
}

uint64_t probes_skipped(const struct probes *probes)
{
	abort();
}

bool probes_map_set(struct probes *probes, const char *map, const void *key, const void *value)
{
	abort();
}

bool probes_map_get(const struct probes *probes, const char *map, const void *key, void *value)
{
	abort();
}

void probes_map_delete(struct probes *probes, const char *map, const void *key)
{
	abort();
}

bool probes_map_next(const struct probes *probes, const char *map, const void *key, void *next)
{
	abort();
}
