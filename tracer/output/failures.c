// SPDX-License-Identifier: MIT
#include "failures.h"

#include <stdlib.h>

#include "base/memory.h"
#include "json.h"
#include "phrases.h"
#include "text/json.h"
#include "text/units.h"
#include "values.h"

/* Of the failures after the first, so many are printed in full and the rest as a line each. */
#define MOST_IN_FULL 3
#define MOST_KEPT 10000

/* An error finding, or a process that ended badly. */
struct failure {
	uint64_t time;
	size_t order;
	const char *host;
	uint32_t pid;
	int64_t rank;
	const char *rule; /* NULL for a process's end */
	char *who;
	char *message;
	char *text;  /* of a finding, in full */
	bool is_gap; /* it says that the trace is incomplete, which caused nothing */
};

static char *take_text(struct buf *buf)
{
	buf_text(buf);
	return buf->data;
}

static struct failure *add_failure(struct failures *all, const char *host, uint32_t pid,
				   uint64_t time)
{
	const struct process *process = model_process(all->model, host, pid);
	struct buf who = { 0 };

	if (all->count == MOST_KEPT) {
		all->unlisted++;
		return NULL;
	}
	if (process)
		buf_process(&who, process);
	else if (pid)
		buf_printf(&who, "pid %u", pid);
	else
		buf_str(&who, "the trace");

	struct failure *failure = APPEND(all->items, all->count);

	*failure = (struct failure){ time, all->count, host, pid, .who = take_text(&who) };
	failure->rank = process ? process->rank : -1;
	return failure;
}

static struct failure *add_ending(struct failures *all, const struct process *process)
{
	struct failure *failure = add_failure(all, process->host, process->pid, process->ended);
	struct buf message = { 0 };

	if (failure) {
		buf_ending(&message, process);
		failure->message = take_text(&message);
	}
	return failure;
}

static bool ended_badly(const struct process *process)
{
	return process->how == ENDING_SIGNAL || (process->how == ENDING_EXIT && process->code);
}

/* A death is seen only once the kernel is done with the process, and its peers can notice first. */
static void put_cause_before(struct failures *all, const struct finding *finding, uint64_t time)
{
	const struct process *process =
		model_process(all->model, finding->cause_host, finding->cause_pid);
	struct failure *ending = NULL;

	for (struct failure *each = all->items; each < all->items + all->count; each++) {
		if (!each->rule && each->host == finding->cause_host &&
		    each->pid == finding->cause_pid)
			ending = each;
	}
	if (!ending && process && process->how == ENDING_UNKNOWN)
		ending = add_ending(all, process);
	if (ending && ending->time >= time)
		ending->time = time - 1;
}

void failures_step(struct failures *all, const struct step *step)
{
	if (step->record->event == EVENT_process_exit && ended_badly(step->process))
		add_ending(all, step->process);
}

void failures_add(struct failures *all, const struct finding *finding, bool colour)
{
	struct buf full = { 0 };

	/* What is found as a process ends happened before its end. */
	const struct process *process = model_process(all->model, finding->host, finding->pid);
	uint64_t time = process && process->ended && process->ended <= finding->time ?
				process->ended - 1 :
				finding->time;

	if (finding->cause_pid)
		put_cause_before(all, finding, time);

	struct failure *failure = add_failure(all, finding->host, finding->pid, time);

	if (!failure)
		return;
	finding_print(&full, colour, finding);
	failure->is_gap = finding->rule == RULE_INCOMPLETE;
	failure->rule = rule_info(finding->rule)->id;
	failure->message = duplicate_text(finding->message, strlen(finding->message));
	failure->text = take_text(&full);
}

static int by_time(const void *left, const void *right)
{
	const struct failure *a = left;
	const struct failure *b = right;

	if (a->is_gap != b->is_gap)
		return a->is_gap ? 1 : -1;
	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

static void print_failure(struct buf *out, const struct failure *failure, uint64_t since,
			  const char *relation, bool in_full)
{
	buf_str(out, "  ");
	buf_duration(out, failure->time > since ? failure->time - since : 0);
	buf_printf(out, " %s, %s:", relation, failure->who);
	if (failure->rule && in_full)
		buf_printf(out, "\n%s", failure->text);
	else if (failure->rule)
		buf_printf(out, " error[%s]: %s\n", failure->rule, failure->message);
	else
		buf_printf(out, " %s\n", failure->message);
}

static void sort_failures(struct failures *all)
{
	if (all->count)
		qsort(all->items, all->count, sizeof(*all->items), by_time);
}

static bool are_alike(const struct failure *a, const struct failure *b)
{
	return a->rule || b->rule ? a->rule == b->rule : !strcmp(a->message, b->message);
}

/* A line for each rule, and for each way of ending. */
static void print_kinds(struct buf *out, const struct failures *all, size_t most)
{
	const struct failure **kinds = allocate_array(most + 1, sizeof(*kinds));
	size_t *counts = allocate_array(most + 1, sizeof(*counts));

	for (size_t i = 1; i < all->count; i++) {
		size_t kind = 0;

		while (kind < most && kinds[kind] && !are_alike(kinds[kind], &all->items[i]))
			kind++;
		kinds[kind] = kinds[kind] ?: &all->items[i];
		counts[kind]++;
	}
	for (size_t kind = 0; kind < most && kinds[kind]; kind++) {
		print_failure(out, kinds[kind], all->items->time, "later", false);
		if (counts[kind] > 1) {
			out->length--;
			buf_printf(out, " (and %zu more like it)\n", counts[kind] - 1);
		}
	}
	if (counts[most] + all->unlisted)
		buf_printf(out, "  ... and %llu more\n",
			   (unsigned long long)counts[most] + all->unlisted);
	free(kinds);
	free(counts);
}

static void print_each(struct buf *out, const struct failures *all)
{
	size_t in_full = 0;

	for (size_t i = 1; i < all->count; i++) {
		const struct failure *failure = &all->items[i];

		print_failure(out, failure, all->items->time, "later",
			      failure->rule && in_full++ < MOST_IN_FULL);
	}
	if (all->unlisted)
		buf_printf(out, "  ... and %llu more\n", (unsigned long long)all->unlisted);
	if (in_full > MOST_IN_FULL)
		buf_str(out, "  (--findings prints each in full)\n");
}

void print_failures(struct page *page, struct failures *all, bool first_in_full, size_t most_kinds)
{
	if (!all->count)
		return;
	sort_failures(all);
	print_heading(page, "First failure");
	print_failure(&page->text, all->items, all->model->started, "into the job", first_in_full);
	if (all->count == 1)
		return;
	print_heading(page, "Later failures, which it may have caused");
	if (most_kinds)
		print_kinds(&page->text, all, most_kinds);
	else
		print_each(&page->text, all);
}

void write_first_failure(struct page *page, struct failures *all)
{
	const struct failure *first = all->items;
	struct buf *out = &page->text;

	if (!all->count)
		return;
	sort_failures(all);
	json_line(out, "first_failure", first->time, first->host, first->pid, 0);
	if (first->rank >= 0)
		json_int(out, "rank", first->rank);
	json_str(out, "rule", first->rule);
	json_str(out, "message", first->message);
	json_uint(out, "later_failures", all->count - 1 + all->unlisted);
	json_line_end(out);
}

void failures_free(struct failures *all)
{
	for (size_t i = 0; i < all->count; i++) {
		free(all->items[i].who);
		free(all->items[i].message);
		free(all->items[i].text);
	}
	free(all->items);
}
