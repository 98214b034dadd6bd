// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "../progress.h"
#include "base/descriptors.h"
#include "base/memory.h"
#include "join.h"
#include "text/buf.h"
#include "values.h"

static void tell_missing_ranks(const struct source_list *sources)
{
	uint32_t *ranks = allocate((sources->count + 1) * sizeof(*ranks));
	struct buf gaps = { 0 };
	uint32_t size = 0;
	size_t count = 0;

	for (size_t i = 0; i < sources->count; i++) {
		const struct source *source = sources->items[i];

		if (source->has_rank)
			ranks[count++] = source->rank;
		if (source->has_rank && source->ranks > size)
			size = source->ranks;
	}

	uint64_t missing = buf_missing_ranks(&gaps, ranks, count, size);

	if (missing)
		source_warn("the job is incomplete", "there is no trace of rank%s %s",
			    missing > 1 ? "s" : "", buf_text(&gaps));
	buf_free(&gaps);
	free(ranks);
}

size_t join_start(const struct source_list *sources)
{
	size_t readable = 0;

	/* Each stream of each trace stays open. */
	raise_descriptor_limit();
	for (size_t i = 0; i < sources->count; i++) {
		struct source *source = sources->items[i];

		progress_show("opening", i, sources->count, "sources");
		source->head = source->next(source);
		readable += !source->failed;
	}
	tell_missing_ranks(sources);
	return readable;
}
