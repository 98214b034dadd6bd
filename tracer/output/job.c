/* report -c: the job at a glance. Its traffic, and then its failures with the first one first. */
#include <stdlib.h>

#include "base/memory.h"
#include "filter.h"
#include "json.h"
#include "output.h"
#include "phrases.h"
#include "text/json.h"
#include "text/units.h"
#include "traffic.h"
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

struct job_view {
	struct output output;
	struct page *page;
	const struct model *model;
	struct traffic traffic;
	struct failure *failures;
	size_t failure_count;
	uint64_t unlisted;
	struct page milder; /* warnings and notes */
	struct page repeats;
};

static char *take_text(struct buf *buf)
{
	buf_text(buf);
	return buf->data;
}

static struct failure *add_failure(struct job_view *job, const char *host, uint32_t pid,
				   uint64_t time)
{
	const struct process *process = model_process(job->model, host, pid);
	struct buf who = { 0 };

	if (job->failure_count == MOST_KEPT) {
		job->unlisted++;
		return NULL;
	}
	if (process)
		buf_process(&who, process);
	else if (pid)
		buf_printf(&who, "pid %u", pid);
	else
		buf_str(&who, "the trace");

	struct failure *failure = APPEND(job->failures, job->failure_count);

	*failure = (struct failure){ time, job->failure_count, host, pid, .who = take_text(&who) };
	failure->rank = process ? process->rank : -1;
	return failure;
}

static struct failure *add_ending(struct job_view *job, const struct process *process)
{
	struct failure *failure = add_failure(job, process->host, process->pid, process->ended);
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
static void put_cause_before(struct job_view *job, const struct finding *finding, uint64_t time)
{
	const struct process *process =
		model_process(job->model, finding->cause_host, finding->cause_pid);
	struct failure *ending = NULL;

	for (struct failure *each = job->failures; each < job->failures + job->failure_count;
	     each++) {
		if (!each->rule && each->host == finding->cause_host &&
		    each->pid == finding->cause_pid)
			ending = each;
	}
	if (!ending && process && process->how == ENDING_UNKNOWN)
		ending = add_ending(job, process);
	if (ending && ending->time >= time)
		ending->time = time - 1;
}

static void job_step(struct output *output, const struct step *step)
{
	struct job_view *job = (struct job_view *)output;

	job->model = step->model;
	if (step->record->event == EVENT_process_exit && ended_badly(step->process))
		add_ending(job, step->process);
	if (!step->qp || filter_accepts_qp(job->page->options, object_device(&step->qp->object),
					   step->qp->number))
		traffic_step(&job->traffic, step);
}

static void job_finding(struct output *output, const struct finding *finding)
{
	struct job_view *job = (struct job_view *)output;
	struct page full = { .colour = job->page->colour, .options = job->page->options };

	if (finding->severity != SEVERITY_ERROR)
		return finding_print(&job->milder.text, job->milder.colour, finding);

	/* What is found as a process ends happened before its end. */
	const struct process *process = model_process(job->model, finding->host, finding->pid);
	uint64_t time = process && process->ended && process->ended <= finding->time ?
				process->ended - 1 :
				finding->time;

	if (finding->cause_pid)
		put_cause_before(job, finding, time);

	struct failure *failure = add_failure(job, finding->host, finding->pid, time);

	if (!failure)
		return;
	finding_print(&full.text, full.colour, finding);
	failure->is_gap = finding->rule == RULE_INCOMPLETE;
	failure->rule = rule_info(finding->rule)->id;
	failure->message = duplicate_text(finding->message, strlen(finding->message));
	failure->text = take_text(&full.text);
}

static void job_repeats(struct output *output, const struct finding *finding)
{
	finding_print_repeats(&((struct job_view *)output)->repeats.text, finding);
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

static void print_failures(struct job_view *job)
{
	struct buf *out = &job->page->text;
	size_t in_full = 0;

	if (!job->failure_count)
		return;
	print_heading(job->page, "First failure");
	print_failure(out, job->failures, job->model->started, "into the job", true);
	if (job->failure_count > 1)
		print_heading(job->page, "Later failures, which it may have caused");
	for (size_t i = 1; i < job->failure_count; i++) {
		const struct failure *failure = &job->failures[i];

		print_failure(out, failure, job->failures->time, "later",
			      failure->rule && in_full++ < MOST_IN_FULL);
	}
	if (job->unlisted)
		buf_printf(out, "  ... and %llu more\n", (unsigned long long)job->unlisted);
	if (in_full > MOST_IN_FULL)
		buf_str(out, "  (--findings prints each in full)\n");
}

static void write_first_failure(struct job_view *job)
{
	const struct failure *first = job->failures;
	struct buf *out = &job->page->text;

	if (!job->failure_count)
		return;
	json_line(out, "first_failure", first->time, first->host, first->pid, 0);
	if (first->rank >= 0)
		json_int(out, "rank", first->rank);
	json_str(out, "rule", first->rule);
	json_str(out, "message", first->message);
	json_uint(out, "later_failures", job->failure_count - 1 + job->unlisted);
	json_line_end(out);
}

static void print_job(struct job_view *job)
{
	print_traffic(job->page, &job->traffic);
	if (job->milder.text.length) {
		print_heading(job->page, "Warnings and notes");
		buf_str(&job->page->text, buf_text(&job->milder.text));
	}
	print_failures(job);
	buf_str(&job->page->text, buf_text(&job->repeats.text));
}

static bool job_close(struct output *output, const struct model *model)
{
	struct job_view *job = (struct job_view *)output;

	if (job->failure_count)
		qsort(job->failures, job->failure_count, sizeof(*job->failures), by_time);
	if (job->page->options->json) {
		write_traffic(job->page, &job->traffic, model->now);
		write_first_failure(job);
	} else {
		print_job(job);
	}
	for (size_t i = 0; i < job->failure_count; i++) {
		free(job->failures[i].who);
		free(job->failures[i].message);
		free(job->failures[i].text);
	}
	free(job->failures);
	buf_free(&job->milder.text);
	buf_free(&job->repeats.text);
	traffic_free(&job->traffic);
	free(job);
	return true;
}

struct output *job_output(struct page *page)
{
	struct job_view *job = allocate(sizeof(*job));

	job->output = (struct output){ job_step, job_finding, job_repeats, job_close };
	job->page = page;
	job->milder = (struct page){ .colour = page->colour, .options = page->options };
	job->repeats = job->milder;
	return &job->output;
}
