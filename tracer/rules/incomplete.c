// SPDX-License-Identifier: MIT
/* incomplete: a run that was not seen whole does not pass. */
#include <stdlib.h>

#include "base/memory.h"
#include "checks.h"
#include "values.h"

#define LISTED 8

enum gap {
	GAP_RECORDS,
	GAP_RANKS,
	GAP_CHILD
};

struct coverage {
	uint64_t lost;
	bool more_lost;	  /* a loss did not have a count */
	uint32_t reasons; /* a bit for each enum loss */
	struct finding *loss;
	struct finding *children;
	struct map seen;
	uint32_t *ranks;
	size_t rank_count;
	uint32_t job_size;
	bool ranks_recorded; /* each rank has a trace of its own */
};

static struct coverage *coverage_of(const struct rules *rules)
{
	static const char key;

	return ATTACHED(struct coverage, rules, &key);
}

static void add_rank(struct coverage *coverage, uint32_t rank, uint32_t job_size)
{
	if (!map_get(&coverage->seen, rank)) {
		map_put(&coverage->seen, rank, coverage);
		*APPEND(coverage->ranks, coverage->rank_count) = rank;
	}
	if (job_size > coverage->job_size)
		coverage->job_size = job_size;
}

static const char *the_reason(enum loss reason)
{
	static const struct name reasons[] = {
		{ LOSS_DATA_PATH, "requests and completions were not recorded" },
		{ LOSS_DROPPED, "calls were dropped, as the shared memory had no room for them" },
		{ LOSS_OVERWRITTEN, "they were overwritten before they were read" },
		{ LOSS_CORRUPT, "they are damaged" },
		{ LOSS_LTTNG, "the LTTng trace lacks them, or was never finished" },
		{ LOSS_KERNEL, "the kernel probes' ring was full, or they interrupted themselves" },
		{ 0 },
	};

	return name_of(reasons, reason) ?: "the reason is not known";
}

/* The flight recorder is meant to forget, and keeps what the rules need. */
static void add_loss(struct rules *rules, struct coverage *coverage, const struct step *step)
{
	const lost_event *event = (const void *)step->record;
	uint32_t reason = 1U << (event->reason & 31);

	if (event->reason == LOSS_HISTORY)
		return;
	coverage->loss =
		coverage->loss ?: about_run(rules, RULE_INCOMPLETE, step->host, GAP_RECORDS);
	coverage->lost += event->count;
	coverage->more_lost |= !event->count;
	if (!(coverage->reasons & reason))
		add_detail(coverage->loss, "why", "%s%s", the_reason(event->reason),
			   step->process ? phrase(", first in %s", the_process(step->process)) :
					   "");
	coverage->reasons |= reason;
}

static void add_child(struct rules *rules, struct coverage *coverage, const struct step *step)
{
	const untraced_child_event *event = (const void *)step->record;
	const char *what =
		phrase("pid %u (%s) %s", event->child, the_text(event->program, event->head.tail),
		       the_text(event->reason, sizeof(event->reason)));
	struct finding *finding = coverage->children;

	if (!finding) {
		coverage->children = about_run(rules, RULE_INCOMPLETE, step->host, GAP_CHILD);
		set_message(coverage->children, "a process was not traced: %s", what);
	} else if (finding->count++ <= LISTED) {
		add_detail(finding, "also", "%s", what);
	}
}

void note_coverage(struct rules *rules, const struct step *step)
{
	const trace_begin_event *begin = (const void *)step->record;
	struct coverage *coverage = coverage_of(rules);

	switch (step->record->event) {
	case EVENT_lost:
		return add_loss(rules, coverage, step);
	case EVENT_untraced_child:
		return add_child(rules, coverage, step);
	case EVENT_trace_begin:
		coverage->ranks_recorded = true;
		return add_rank(coverage, begin->rank, begin->ranks);
	case EVENT_process:
		if (step->process->rank >= 0)
			add_rank(coverage, step->process->rank, step->process->ranks);
		return;
	default:
		return;
	}
}

/* One rank alone is a core file, or a run under a tracer that the launcher has started. */
static void report_missing_ranks(struct rules *rules, struct coverage *coverage)
{
	if (coverage->rank_count < (coverage->ranks_recorded ? 1 : 2))
		return;

	struct buf *gaps = phrase_buffer();
	uint64_t missing =
		buf_missing_ranks(gaps, coverage->ranks, coverage->rank_count, coverage->job_size);

	if (!missing)
		return;

	struct finding *finding =
		about_run(rules, RULE_INCOMPLETE, rules->model->first_host, GAP_RANKS);

	set_severity(finding, rules->expects_all_ranks ? SEVERITY_ERROR : SEVERITY_NOTE);
	set_message(finding, "there is no trace of rank%s %s, in a job of %u",
		    missing > 1 ? "s" : "", buf_text(gaps), coverage->job_size);
	set_fix(finding,
		"start each rank as 'ibvtrace record -o DIR PROGRAM', and give all of DIR to 'ibvtrace report'");
}

void report_coverage(struct rules *rules)
{
	struct coverage *coverage = coverage_of(rules);

	if (coverage->loss && !coverage->lost)
		set_message(coverage->loss, "an unknown number of records was lost");
	else if (coverage->loss)
		set_message(coverage->loss, "%s%s %s lost", coverage->more_lost ? "at least " : "",
			    counted(coverage->lost, "record"),
			    coverage->lost == 1 ? "was" : "were");
	report_missing_ranks(rules, coverage);
	map_free(&coverage->seen);
	free(coverage->ranks);
	*coverage = (struct coverage){ 0 };
}
