// SPDX-License-Identifier: MIT
/* The trace as text, a line for each call, request and completion. */
#include <stdlib.h>
#include <time.h>

#include "base/memory.h"
#include "filter.h"
#include "ibvtrace/constants.h"
#include "output.h"
#include "symbols.h"
#include "text/escape.h"
#include "text/units.h"
#include "values.h"

/* A call that has not returned for this long is shown without waiting for it. */
#define BLOCKED (1 * SECOND)

struct text {
	struct output output;
	struct page *page;
	uint64_t previous_line; /* its time */
	time_t second;		/* the one that `time_of_day` shows */
	char time_of_day[16];
};

/* What has been printed of a call that is in progress. */
struct call_shown {
	bool start;
	bool blocked;
};

static struct call_shown *shown_of(const struct text *text, const struct open_call *call)
{
	return ATTACHED(struct call_shown, call, text);
}

/* "812/813"; for what only the kernel shows, "rping:812" or "[nvme_rdma]". */
static void buf_owner(struct buf *out, const struct process *process, uint32_t tid)
{
	bool is_module = is_kernel_module(process);

	if (process->kernel_view) {
		buf_str(out, is_module ? "[" : "");
		buf_escaped(out, process->comm, strlen(process->comm));
		buf_char(out, is_module ? ']' : ':');
	}
	if (is_module)
		return;
	buf_uint(out, process->pid);
	if (tid && tid != process->pid) {
		buf_char(out, '/');
		buf_uint(out, tid);
	}
}

static void buf_fraction(struct buf *out, uint64_t ns)
{
	buf_char(out, '.');
	buf_uint_padded(out, ns / MICROSECOND % 1000000, 6);
}

static void buf_seconds(struct buf *out, uint64_t ns)
{
	uint64_t seconds = ns / SECOND;

	buf_bytes(out, "  ", (seconds < 100) + (seconds < 10));
	buf_uint(out, seconds);
	buf_fraction(out, ns);
}

static void buf_time_of_day(struct buf *out, struct text *text, uint64_t time)
{
	time_t second = (time_t)(time / SECOND);
	struct tm parts = { 0 };

	if (second != text->second || !*text->time_of_day) {
		localtime_r(&second, &parts);
		strftime(text->time_of_day, sizeof(text->time_of_day), "%T", &parts);
		text->second = second;
	}
	buf_str(out, text->time_of_day);
}

static void buf_line_time(struct buf *out, struct text *text, const struct model *model)
{
	const struct options *options = text->page->options;
	uint64_t since = model->now - (text->previous_line ?: model->now);

	text->previous_line = model->now;
	if (options->time_style == TIME_SINCE_START)
		return buf_seconds(out,
				   options->relative_times ? since : model->now - model->started);
	if (options->time_style == TIME_SINCE_EPOCH)
		buf_uint(out, model->now / SECOND);
	else
		buf_time_of_day(out, text, model->now);
	if (options->time_style != TIME_OF_DAY)
		buf_fraction(out, model->now);
	if (options->relative_times) {
		buf_str(out, " (+");
		buf_seconds(out, since);
		buf_char(out, ')');
	}
}

/* "  1.234567 812/813 ", and two spaces for each call around it. */
static void start_line(struct text *text, const struct step *step, const struct process *process,
		       uint32_t tid, unsigned int depth)
{
	struct buf *out = &text->page->text;

	style_on(text->page, STYLE_DIM);
	buf_line_time(out, text, step->model);
	/*
	 * An entry of a direct queue is timed as it is read, which is some time after it was
	 * written.
	 */
	if (step->info->classes & (CLASS_SEND | CLASS_RECV | CLASS_COMPLETION) &&
	    record_has(step->record, IS_DIRECT))
		buf_char(out, '~');
	buf_char(out, ' ');
	if (process && step->model->several_hosts) {
		buf_escaped(out, process->host, strlen(process->host));
		buf_char(out, ':');
	}
	if (process)
		buf_owner(out, process, tid);
	style_off(text->page);
	buf_char(out, ' ');
	for (unsigned int i = 0; i < depth && i < DEEPEST_CALL; i++)
		buf_str(out, "  ");
}

static void end_line(struct text *text, const struct process *process, const struct record *record)
{
	struct buf *out = &text->page->text;
	const struct call_site *site = text->page->options->call_sites && process ?
					       call_site_of(process, place_of(record)) :
					       NULL;

	if (site) {
		buf_str(out, " at ");
		buf_call_site(out, site);
	}
	buf_char(out, '\n');
}

/* A call's own line comes when it returns, so one with calls beneath it is announced first. */
static void announce_outer_calls(struct text *text, const struct step *step)
{
	const struct thread *thread = step->thread;

	for (unsigned int i = 0; i < step->record->depth && i < thread->depth; i++) {
		struct open_call *call = thread->calls[i];

		if (!call || shown_of(text, call)->start ||
		    !filter_accepts_call(text->page->options, step->process, &call->entry.record))
			continue;
		shown_of(text, call)->start = true;
		start_line(text, step, step->process, thread->tid, i);
		buf_printf(&text->page->text, "%s ...\n",
			   event_info(call->entry.record.event)->name);
	}
}

static void show_open_calls(struct text *text, const struct step *step,
			    const struct process *process, const struct thread *thread, bool last)
{
	for (unsigned int i = 0; i < thread->depth; i++) {
		struct open_call *call = thread->calls[i];
		const struct record *entry = call ? &call->entry.record : NULL;

		if (!call || !filter_accepts_call(text->page->options, process, entry))
			continue;

		uint64_t waited = step->model->now - entry->time;

		if (!last && (shown_of(text, call)->blocked || waited < BLOCKED))
			continue;
		*shown_of(text, call) = (struct call_shown){ true, true };
		start_line(text, step, process, thread->tid, i);
		buf_call(&text->page->text, entry);
		buf_str(&text->page->text, last ? " <unfinished after " : " <waiting for ");
		buf_duration(&text->page->text, waited);
		buf_char(&text->page->text, '>');
		end_line(text, process, entry);
	}
}

static void show_empty_polls(struct text *text, const struct step *step, struct cq *cq)
{
	struct buf *out = &text->page->text;
	uint64_t count = take_empty_polls(text->page->options, cq);

	if (!count)
		return;
	start_line(text, step, step->process, step->record->tid, step->record->depth);
	style_on(text->page, STYLE_DIM);
	buf_str(out, "ibv_poll_cq(");
	buf_object(out, KIND_CQ, cq->object.serial);
	buf_str(out, ") = 0 [");
	buf_uint(out, count);
	buf_str(out, count == 1 ? " empty poll]" : " empty polls]");
	style_off(text->page);
	buf_char(out, '\n');
}

/* " [send #5]", and for a completion its latency too. */
static void show_request(struct buf *out, const struct step *step)
{
	const completion_event *completion = (const void *)step->record;
	const struct request *request = step->request;
	bool completed = step->info->like == EVENT_completion;
	bool numbered = request ? request->present & HAS_NUMBER :
				  completed && record_has(step->record, HAS_NUMBER);

	if (!numbered && !step->has_latency)
		return;
	buf_str(out, (request ? request->is_send : completion->queue == QUEUE_SEND) ? " [send" :
										      " [recv");
	if (numbered) {
		buf_str(out, " #");
		buf_uint(out, request ? request->number : completion->number);
	}
	if (step->has_latency) {
		buf_str(out, record_has(step->record, IS_DIRECT) ? " after ~" : " after ");
		buf_duration(out, step->latency);
	}
	buf_char(out, ']');
}

static void show_record(struct text *text, const struct step *step)
{
	const struct record *record = step->record;
	struct buf *out = &text->page->text;
	bool red = text->page->colour && step_is_failure(step);

	start_line(text, step, step->process, record->tid, record->depth);
	if (red)
		style_on(text->page, STYLE_RED);
	buf_call(out, record);
	buf_outcome(out, record);
	if (red)
		style_off(text->page);
	if (step_has_duration(step) && !(step->info->classes & CLASS_ADOPTED)) {
		buf_str(out, " <");
		buf_duration(out, ((const struct call_record *)record)->duration);
		buf_char(out, '>');
	}
	show_request(out, step);
	end_line(text, step->process, record);
}

static void show_start(struct text *text, const struct step *step)
{
	const struct process *process = step->process;
	struct buf *out = &text->page->text;

	if (is_kernel_module(process))
		return;
	start_line(text, step, process, 0, 0);
	buf_str(out, "+++ ");
	buf_escaped(out, *process->command ? process->command : process->comm,
		    strlen(*process->command ? process->command : process->comm));
	if (process->rank >= 0)
		buf_printf(out, " (rank %lld)", (long long)process->rank);
	buf_str(out, " +++\n");
}

static void show_end(struct text *text, const struct step *step)
{
	const struct process *process = step->process;
	struct buf *out = &text->page->text;

	list_for_each(struct object, object, &process->alive, link) {
		if (object->kind == KIND_CQ)
			show_empty_polls(text, step, (struct cq *)object);
	}
	list_for_each(struct thread, thread, &process->threads, link)
		show_open_calls(text, step, process, thread, true);
	start_line(text, step, process, 0, 0);
	buf_str(out, "+++ ");
	buf_ending(out, process);
	buf_str(out, " +++\n");
}

static void show_loss(struct text *text, const struct step *step)
{
	static const struct name reasons[] = {
		{ LOSS_DATA_PATH, "requests and completions were not recorded" },
		{ LOSS_DROPPED, "dropped" },
		{ LOSS_OVERWRITTEN, "overwritten before they were read" },
		{ LOSS_CORRUPT, "damaged; there may be more" },
		{ LOSS_LTTNG, "missing from the LTTng trace" },
		{ LOSS_KERNEL, "the kernel probes' ring was full, or they interrupted themselves" },
		{ LOSS_HISTORY, "older than the flight recorder holds" },
		{ 0 },
	};
	const lost_event *event = (const void *)step->record;

	start_line(text, step, step->process, 0, 0);
	style_on(text->page, STYLE_YELLOW);
	if (event->count)
		buf_printf(&text->page->text, "+++ lost %llu record%s",
			   (unsigned long long)event->count, event->count == 1 ? "" : "s");
	else
		buf_str(&text->page->text, "+++ lost an unknown number of records");
	buf_printf(&text->page->text, ": %s +++",
		   name_of(reasons, event->reason) ?: "for an unknown reason");
	style_off(text->page);
	buf_char(&text->page->text, '\n');
}

static void show_fact(struct text *text, const struct step *step)
{
	switch (step->record->event) {
	case EVENT_process:
		return show_start(text, step);
	case EVENT_process_exit:
		return show_end(text, step);
	case EVENT_thread_exit:
		return show_open_calls(text, step, step->process, step->thread, true);
	case EVENT_tick:
		list_for_each(struct process, process, &step->model->running, link) {
			list_for_each(struct thread, thread, &process->threads, link)
				show_open_calls(text, step, process, thread, false);
		}
		return;
	default:
		if (filter_accepts(text->page->options, step))
			show_record(text, step);
	}
}

static void text_step(struct output *output, const struct step *step)
{
	struct text *text = (struct text *)output;
	const struct options *options = text->page->options;
	const struct record *record = step->record;
	bool brief = options->findings_only || options->summary;

	/* Every flight recorder wraps, which matters only to one who reads its calls. */
	if (record->event == EVENT_lost &&
	    !(brief && ((const lost_event *)record)->reason == LOSS_HISTORY))
		return show_loss(text, step);
	if (brief)
		return;
	if (step->info->classes & CLASS_FACT)
		return show_fact(text, step);
	if (record->event == EVENT_empty_polls)
		return;

	bool shown = record->phase != PHASE_ENTER && filter_accepts(options, step);

	if (shown && record->depth)
		announce_outer_calls(text, step);
	if (step->cq && (step->info->like == EVENT_completion || step->info->gone))
		show_empty_polls(text, step, step->cq);
	if (shown)
		show_record(text, step);
}

static void text_finding(struct output *output, const struct finding *finding)
{
	struct page *page = ((struct text *)output)->page;

	finding_print(&page->text, page->colour, finding);
}

static void text_repeats(struct output *output, const struct finding *finding)
{
	finding_print_repeats(&((struct text *)output)->page->text, finding);
}

static bool text_close(struct output *output, const struct model *model)
{
	free(output);
	return true;
}

struct output *text_output(struct page *page)
{
	struct text *text = allocate(sizeof(*text));

	*text = (struct text){ { text_step, text_finding, text_repeats, text_close }, page };
	text->output.ignores_posts = page->options->findings_only;
	return &text->output;
}
