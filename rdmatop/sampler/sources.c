// SPDX-License-Identifier: MIT
#include "sources.h"

#include <stdlib.h>

static const struct source *const all[] = {
#ifdef HAVE_IBVTRACE
	&ibvtrace_source,
#endif
	&probes_source,
	NULL,
};

struct sources {
	void *states[COUNT(all)];
};

struct exact_counters *source_claim(const struct source *source, struct snapshot *snapshot,
				    const struct rdmares_object *qp)
{
	struct exact_counters *counters = &snapshot_edit_traffic(snapshot, qp)->exact;

	if (counters->source)
		return NULL;
	counters->source = source->name;
	return counters;
}

struct sources *sources_open(bool may_watch)
{
	struct sources *sources = allocate(sizeof(*sources));

	for (size_t i = 0; all[i]; i++) {
		if (may_watch || !all[i]->must_watch)
			sources->states[i] = all[i]->open();
	}
	return sources;
}

void sources_add_qps(struct sources *sources, struct snapshot *snapshot)
{
	for (size_t i = 0; all[i]; i++) {
		if (sources->states[i] && all[i]->add_qps)
			all[i]->add_qps(sources->states[i], snapshot);
	}
}

void sources_collect(struct sources *sources, struct snapshot *snapshot)
{
	for (size_t i = 0; all[i]; i++) {
		if (sources->states[i])
			all[i]->collect(sources->states[i], snapshot);
	}
}

void sources_close(struct sources *sources)
{
	for (size_t i = 0; all[i]; i++) {
		if (sources->states[i])
			all[i]->close(sources->states[i]);
	}
	free(sources);
}
