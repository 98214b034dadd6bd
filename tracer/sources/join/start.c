#include <stdlib.h>
#include <sys/resource.h>

#include "../progress.h"
#include "base/memory.h"
#include "join.h"
#include "text/buf.h"

#define MOST_GAPS_SHOWN 12

static int compare_ranks(const void *a, const void *b)
{
	uint32_t first = *(const uint32_t *)a;
	uint32_t second = *(const uint32_t *)b;

	return (first > second) - (first < second);
}

/* "1, 4-7". Returns how many of the numbers below `limit` are not among the sorted `ranks`. */
static uint64_t list_gaps(struct buf *out, const uint32_t *ranks, size_t count, uint64_t limit)
{
	uint64_t missing = 0;
	uint64_t next = 0;
	size_t gaps = 0;

	for (size_t i = 0; i <= count; i++) {
		uint64_t rank = i < count ? ranks[i] : limit;

		if (rank > next && ++gaps <= MOST_GAPS_SHOWN) {
			buf_str(out, gaps > 1 ? ", " : "");
			buf_uint(out, next);
			if (rank > next + 1) {
				buf_char(out, '-');
				buf_uint(out, rank - 1);
			}
		}
		missing += rank > next ? rank - next : 0;
		next = rank + 1;
	}
	if (gaps > MOST_GAPS_SHOWN)
		buf_str(out, ", ...");
	return missing;
}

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
	qsort(ranks, count, sizeof(*ranks), compare_ranks);

	uint64_t missing = list_gaps(&gaps, ranks, count, size);

	if (missing)
		source_warn("the job is incomplete", "there is no trace of rank%s %s",
			    missing > 1 ? "s" : "", buf_text(&gaps));
	buf_free(&gaps);
	free(ranks);
}

size_t join_start(const struct source_list *sources)
{
	struct rlimit files;
	size_t readable = 0;

	/* Each stream of each trace stays open. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	for (size_t i = 0; i < sources->count; i++) {
		struct source *source = sources->items[i];

		progress_show("opening", i, sources->count, "sources");
		source->head = source->next(source);
		readable += !source->failed;
	}
	tell_missing_ranks(sources);
	return readable;
}
