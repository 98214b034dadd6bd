// SPDX-License-Identifier: MIT
/*
 * Ranks grouped by the call that their main threads are in. A rank that has entered another
 * collective than the rest polls just as they do, and an untraced one shows nothing else.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "filter.h"
#include "phrases.h"
#include "ranks.h"

#define CALLERS_SHOWN 2
#define RANKS_WIDTH 24
#define UNREADABLE "no stack could be read; that takes the right to ptrace and to perf events"

struct group {
	char *call;
	struct members members;
};

static const char *library_of(const struct call_site *frame)
{
	return basename(frame->module ?: "");
}

static bool is_in_libc(const struct call_site *frame)
{
	const char *name = library_of(frame);

	return !strncmp(name, "libc.", 5) || !strncmp(name, "libc-", 5) ||
	       !strncmp(name, "libpthread", 10);
}

static bool communicates(const struct call_site *frame)
{
	static const char *const libraries[] = {
		"libmpi",  "libnccl",	"librccl",    "libnvshmem", "liboshmem",
		"libucp",  "libfabric", "libibverbs", "librdmacm",  "libibvtrace",
		"libmlx5", "libefa",	"libcuda",    "libamdhip",
	};

	for (size_t i = 0; i < COUNT(libraries); i++) {
		if (!strncmp(library_of(frame), libraries[i], strlen(libraries[i])))
			return true;
	}
	return false;
}

/*
 * The number of frames inside the call that waits, with its own. Those differ from one moment to
 * the next, while the ones outside stay.
 */
static size_t waiting_depth(struct frames frames)
{
	size_t depth = 0;

	while (depth < frames.count && is_in_libc(frames.at[depth]))
		depth++;
	for (size_t i = depth; i < frames.count; i++) {
		if (communicates(frames.at[i]))
			depth = i + 1;
	}
	return depth;
}

const char *the_main_call(const struct member *member)
{
	struct frames frames = member->main_thread.frames;
	bool in_python = has_python_frames(frames);
	size_t depth = waiting_depth(frames);
	struct buf *out = phrase_buffer();

	if (depth) {
		const char *name =
			frames.at[depth - 1]->function ?: library_of(frames.at[depth - 1]);

		buf_str(out, the_text(name, SIZE_MAX));
	}
	for (size_t i = depth, shown = 0; i < frames.count && shown < CALLERS_SHOWN; i++) {
		const struct call_site *frame = frames.at[i];

		if (in_python ?
			    !is_python_frame(frame) || (shown && is_python_library(frame->file)) :
			    is_in_libc(frame))
			continue;
		buf_str(out, out->length ? " < " : "");
		buf_call_site(out, frame);
		shown++;
	}
	return buf_text(out);
}

static int by_size(const void *left, const void *right)
{
	const struct group *a = left;
	const struct group *b = right;

	return !*a->call - !*b->call ?:
		       (a->members.count > b->members.count) - (a->members.count < b->members.count) ?:
		       strcmp(a->call, b->call);
}

/* Those whose stack could not be read are a group too, which comes last. */
static size_t group_members(struct group **groups, const struct page *page, const struct job *job)
{
	struct members all = job_members(job);
	size_t count = 0;

	for (size_t i = 0; i < all.count; i++) {
		const char *call = the_main_call(all.items[i]);
		size_t at = 0;

		if (!all.items[i]->main_thread.tid ||
		    !filter_accepts_rank(page->options, all.items[i]->rank))
			continue;
		while (at < count && strcmp((*groups)[at].call, call) != 0)
			at++;
		if (at == count)
			APPEND(*groups, count)->call = duplicate_text(call, SIZE_MAX);
		members_add(&(*groups)[at].members, all.items[i]);
	}
	if (count)
		qsort(*groups, count, sizeof(**groups), by_size);
	free(all.items);
	return count;
}

static const char *the_ranges(struct members members)
{
	struct buf *out = phrase_buffer();

	buf_ranges(out, members, RANKS_WIDTH);
	return buf_text(out);
}

static void print_groups(struct page *page, const struct group *groups, size_t count, size_t most)
{
	size_t shown = count < most ? count : most;
	int width = 0;

	for (size_t i = 0; i < shown; i++) {
		if ((int)strlen(the_ranges(groups[i].members)) > width)
			width = (int)strlen(the_ranges(groups[i].members));
	}
	print_heading(page, "Where the main threads are, the rarest first");
	for (size_t i = 0; i < shown; i++)
		buf_printf(&page->text, "  %-*s  %s\n", width, the_ranges(groups[i].members),
			   *groups[i].call ? groups[i].call : UNREADABLE);
	if (count > shown)
		buf_printf(&page->text, "  ... and %s\n", counted(count - shown, "more place"));
}

void print_stack_groups(struct page *page, const struct job *job, size_t most)
{
	if (job->outcome == OUTCOME_PROGRESSING || job->outcome == OUTCOME_ENDED)
		return;

	struct group *groups = NULL;
	size_t count = group_members(&groups, page, job);

	if (count)
		print_groups(page, groups, count, most);
	for (size_t i = 0; i < count; i++) {
		free(groups[i].call);
		free(groups[i].members.items);
	}
	free(groups);
}
