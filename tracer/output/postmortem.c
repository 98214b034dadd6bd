// SPDX-License-Identifier: MIT
/*
 * A core file or a running process, as one page: how it ended, its objects, what was outstanding,
 * the last calls of each thread, and then the findings. JSON has every call that is left, too.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "filter.h"
#include "job/job.h"
#include "output.h"
#include "phrases.h"
#include "samples.h"
#include "state.h"
#include "text/escape.h"
#include "values.h"

/* Of the threads that have ended, the latest so many are shown. */
#define MOST_ENDED_THREADS 4

struct history {
	struct link link;
	uint32_t tid;
	bool ended;
	struct buf *lines; /* a ring, once it has grown to --last; each is one step's */
	size_t room;
	uint64_t count;
};

struct snapshot {
	struct map thread_index;
	struct list threads;
	uint64_t overwritten;
	struct samples samples;
};

struct postmortem {
	struct output output;
	struct page *page;
	struct output *trace;
	struct map snapshots; /* by process id */
	bool any;

	/* The usual text, caught before it reaches the user. */
	struct options line_options;
	struct page line_page;
	struct output *lines;
	struct page findings;
	struct page states; /* held back, since a job's verdict comes first */
};

static struct history *history_of(struct snapshot *snapshot, uint32_t tid)
{
	struct history *history = map_get(&snapshot->thread_index, tid);

	if (history)
		return history;
	history = allocate(sizeof(*history));
	history->tid = tid;
	map_put(&snapshot->thread_index, tid, history);
	list_append(&snapshot->threads, &history->link);
	return history;
}

static void free_snapshot(struct snapshot *snapshot)
{
	list_for_each(struct history, history, &snapshot->threads, link) {
		for (size_t i = 0; i < history->room; i++)
			buf_free(&history->lines[i]);
		free(history->lines);
		free(history);
	}
	map_free(&snapshot->thread_index);
	samples_free(&snapshot->samples);
	free(snapshot);
}

static void remember(struct postmortem *view, struct snapshot *snapshot, const struct step *step)
{
	struct buf *text = &view->line_page.text;
	uint32_t last = view->page->options->last_calls;

	/* The polls before the first completion that is left were spread over the whole run. */
	if (step->cq && step->cq->completions <= 1 && snapshot->overwritten)
		take_empty_polls(&view->line_options, step->cq);
	text->length = 0;
	view->lines->step(view->lines, step);
	if (!text->length || !last ||
	    (step->record->replay & REPLAY_OUT_OF_TURN && !view->line_options.failures_only))
		return;

	struct history *history = history_of(snapshot, step->record->tid);
	struct buf *line = history->room < last ? APPEND(history->lines, history->room) :
						  &history->lines[history->count % last];

	history->count++;
	history->ended = false;
	line->length = 0;
	buf_bytes(line, text->data, text->length);
}

static void print_history(struct page *page, const struct history *history)
{
	char title[64];

	snprintf(title, sizeof(title), "Last calls of thread %u%s", history->tid,
		 history->ended ? ", which had ended" : "");
	print_heading(page, title);
	for (uint64_t i = history->count - history->room; i < history->count; i++) {
		const struct buf *line = &history->lines[i % history->room];

		buf_bytes(&page->text, line->data, line->length);
	}
}

static void print_histories(struct page *page, const struct snapshot *snapshot)
{
	size_t ended = 0;
	size_t skipped = 0;

	list_for_each(struct history, history, &snapshot->threads, link)
		ended += history->ended;
	list_for_each(struct history, history, &snapshot->threads, link) {
		if (history->ended && ended-- > MOST_ENDED_THREADS)
			skipped++;
		else
			print_history(page, history);
	}
	if (skipped)
		buf_printf(&page->text,
			   "\n(--json has the calls of %zu more threads that had ended)\n",
			   skipped);
}

static void buf_date(struct buf *out, uint64_t time)
{
	time_t seconds = (time_t)(time / SECOND);
	struct tm parts = { 0 };
	char text[64] = "";

	localtime_r(&seconds, &parts);
	strftime(text, sizeof(text), "%F %T %z", &parts);
	buf_str(out, text);
}

static void print_gaps(struct buf *out, const struct process *process,
		       const struct snapshot *snapshot)
{
	if (process->calls_lost)
		buf_str(out, "  missing  records were lost or damaged, so any part of this may be "
			     "incomplete\n");
	else if (process->requests_lost)
		buf_str(out, "  missing  what some queues hold is not known\n");
	else if (snapshot->overwritten)
		buf_str(out,
			"  history  older calls were overwritten; objects, outstanding requests "
			"and first failures were kept\n");
}

static void print_title(struct page *page, const struct step *step, const struct snapshot *snapshot)
{
	const struct process *process = step->process;
	struct buf *out = &page->text;

	style_on(page, STYLE_BOLD);
	buf_process(out, process);
	buf_str(out, ": ");
	if (process->how == ENDING_RUNNING && snapshot->samples.stopped)
		buf_str(out, "stopped");
	else if (process->how == ENDING_UNKNOWN)
		buf_str(out, "how it ended is not known");
	else
		buf_ending(out, process);
	if (step->record->tid)
		buf_printf(out, " in thread %u", step->record->tid);
	style_off(page);
	if (process->command && *process->command) {
		buf_str(out, "\n  command  ");
		buf_escaped(out, process->command, strlen(process->command));
	}
	buf_str(out, "\n  as of    ");
	buf_date(out, step->record->time);
	if (snapshot->samples.untraced)
		return buf_str(
			out,
			"\n  missing  it is not traced, so its calls, objects and requests are "
			"not known;\n           start it as 'ibvtrace flight -- PROGRAM' to get them\n");
	if (process->last_call == step->record->time)
		buf_str(out, ", the time of its last RDMA call");
	else
		buf_printf(out, ", %s after its last RDMA call",
			   the_duration(time_between(process->last_call ?: process->started,
						     step->record->time)));
	buf_printf(out, " (%s after its first)\n",
		   the_duration(time_between(process->started, step->record->time)));
	print_gaps(out, process, snapshot);
}

static void print_state(struct page *page, const struct step *step, const struct snapshot *snapshot)
{
	print_title(page, step, snapshot);
	print_samples(page, &snapshot->samples);
	if (snapshot->samples.untraced)
		return buf_char(&page->text, '\n');
	print_heading(page, "Live objects");
	print_objects(page, step->process);
	print_heading(page, "Outstanding requests");
	if (!print_outstanding(page, step->process, step->record->time, SIZE_MAX))
		buf_str(&page->text, step->process->requests_lost ? "  none known\n" : "  none\n");
	print_heading(page, "Calls in progress");
	if (!print_open_calls(page, step->process, step->record->time))
		buf_str(&page->text, "  none\n");
	print_histories(page, snapshot);
	buf_char(&page->text, '\n');
}

static void take_text_step(struct postmortem *view, const struct step *step)
{
	const lost_event *lost = (const void *)step->record;
	struct snapshot *snapshot = map_get(&view->snapshots, step->process->id);

	if (!snapshot) {
		snapshot = allocate(sizeof(*snapshot));
		map_put(&view->snapshots, step->process->id, snapshot);
	}
	view->any = true;
	if (page_is_folded(view->page))
		return;
	if (step->record->event == EVENT_lost && lost->reason == LOSS_HISTORY)
		snapshot->overwritten += lost->count;
	if (step->record->event == EVENT_thread_exit &&
	    map_get(&snapshot->thread_index, step->record->tid))
		history_of(snapshot, step->record->tid)->ended = true;
	if (!(step->info->classes & CLASS_FACT))
		remember(view, snapshot, step);
	else
		note_sample(&snapshot->samples, step);
	if (step->record->event == EVENT_process_exit) {
		print_state(&view->states, step, snapshot);
		map_remove(&view->snapshots, step->process->id, snapshot);
		free_snapshot(snapshot);
	}
}

static void postmortem_step(struct output *output, const struct step *step)
{
	struct postmortem *view = (struct postmortem *)output;
	bool of_snapshot = step->record->replay & REPLAY_SNAPSHOT;

	if (of_snapshot && !view->page->options->json) {
		if (step->process)
			take_text_step(view, step);
		return;
	}
	if (of_snapshot && step->record->event == EVENT_process_exit) {
		write_objects(view->page, step->process, step->record->time);
		write_outstanding(view->page, step->process, step->record->time);
	}
	view->trace->step(view->trace, step);
}

static void postmortem_finding(struct output *output, const struct finding *finding)
{
	struct postmortem *view = (struct postmortem *)output;

	if (view->any)
		finding_print(&view->findings.text, view->findings.colour, finding);
	else
		view->trace->finding(view->trace, finding);
}

static void postmortem_repeats(struct output *output, const struct finding *finding)
{
	struct postmortem *view = (struct postmortem *)output;

	if (view->any)
		finding_print_repeats(&view->findings.text, finding);
	else
		view->trace->repeats(view->trace, finding);
}

static bool postmortem_close(struct output *output, const struct model *model)
{
	struct postmortem *view = (struct postmortem *)output;
	struct buf *findings = &view->findings.text;
	bool written = view->trace->close(view->trace, model);

	bool is_job = jobs_have_parallel(view->page->jobs);

	if (view->states.text.length && !page_is_folded(view->page))
		buf_printf(&view->page->text, "%s%s", is_job ? "\n" : "",
			   buf_text(&view->states.text));
	if (view->any && !is_job) {
		style_on(view->page, STYLE_BOLD);
		buf_str(&view->page->text, "Findings");
		style_off(view->page);
		buf_printf(&view->page->text, "\n%s",
			   findings->length ? buf_text(findings) : "  none\n");
	}
	map_for_each(struct snapshot, snapshot, &view->snapshots)
		free_snapshot(snapshot);
	map_free(&view->snapshots);
	view->lines->close(view->lines, model);
	buf_free(&view->line_page.text);
	buf_free(&view->states.text);
	buf_free(findings);
	free(view);
	return written;
}

struct output *postmortem_output(struct page *page, struct output *trace)
{
	struct postmortem *view = allocate(sizeof(*view));

	*view = (struct postmortem){
		{ postmortem_step, postmortem_finding, postmortem_repeats, postmortem_close },
		page,
		trace,
		.line_options = *page->options,
		.line_page = { .colour = page->colour, .options = &view->line_options },
		.findings = { .colour = page->colour, .options = page->options },
	};
	view->states = view->findings;
	view->line_options.call_sites = true;
	view->lines = text_output(&view->line_page);
	return &view->output;
}
