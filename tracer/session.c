// SPDX-License-Identifier: MIT
#include "session.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/output_file.h"
#include "job/job.h"
#include "output/filter.h"
#include "output/notes.h"
#include "output/output.h"
#include "output/pipe.h"
#include "output/state.h"
#include "output/timeline.h"
#include "rules/rules.h"
#include "status.h"
#include "symbols.h"
#include "text/message.h"
#include "text/terminal.h"

#define WRITE_SIZE (64 * 1024UL)

struct session {
	struct sink sink;
	struct model model;
	struct rules rules;
	struct jobs jobs;
	struct page page;
	struct note_filter notes;
	struct output *outputs;
	int fd;
	int command_fd; /* for -o '|COMMAND', or -1 */
	int error;	/* the first from writing */
	uint64_t errors;
};

/* On stderr the program writes too, and only small writes to a pipe stay whole. */
static int write_lines(struct session *session)
{
	struct buf *text = &session->page.text;
	struct buf rest = *text;
	int error = 0;

	text->length = 0;
	while (rest.length && !error) {
		struct buf piece = rest;
		const char *end = session->fd == STDERR_FILENO && rest.length > PIPE_BUF ?
					  memrchr(rest.data, '\n', PIPE_BUF) :
					  NULL;

		if (end)
			piece.length = end + 1 - rest.data;
		rest.data += piece.length;
		rest.length -= piece.length;
		error = -buf_flush(&piece, session->fd);
	}
	return error;
}

static bool flush(struct sink *sink)
{
	struct session *session = (struct session *)sink;

	if (session->error) {
		session->page.text.length = 0;
		return false;
	}
	session->error = write_lines(session);
	/* Whoever closed the pipe has seen enough. */
	if (session->error && session->error != EPIPE)
		print_message("cannot write %s: %s; the rest of the trace is lost",
			      session->page.options->output ?: "the output",
			      strerror(session->error));
	return !session->error;
}

static void show_repeats(void *context, const struct finding *finding)
{
	const struct session *session = context;

	for (struct output *output = session->outputs; output; output = output->next) {
		if (output->repeats)
			output->repeats(output, finding);
	}
}

static void report(void *context, const struct finding *finding, bool again)
{
	struct session *session = context;
	const struct options *options = session->page.options;
	const struct process *process = model_process(&session->model, finding->host, finding->pid);

	if (options->suppressed[finding->rule] ||
	    (process && !finding->culprit_count && !filter_accepts_rank(options, process->rank)) ||
	    (finding->has_qp && !filter_accepts_qp(options, finding->device, finding->qp_num)))
		return;
	session->errors += finding->severity == SEVERITY_ERROR;
	if (!options->json && !options->verbose &&
	    !note_filter_accepts(&session->notes, finding, again))
		return;
	if (again)
		return show_repeats(session, finding);
	for (struct output *output = session->outputs; output; output = output->next) {
		if (output->finding)
			output->finding(output, finding);
	}
}

static void show(struct session *session, const struct step *step)
{
	bool chosen =
		!step->process || filter_accepts_rank(session->page.options, step->process->rank);

	for (struct output *output = session->outputs; output; output = output->next) {
		if (output->step && (chosen || output->sees_all_ranks))
			output->step(output, step);
	}
}

__attribute__((noinline)) static void take(struct sink *sink, const char *host,
					   const struct record *record)
{
	struct session *session = (struct session *)sink;
	struct step step;

	model_apply(&session->model, host, record, &step);
	if (step.process)
		symbols_learn(step.process, record);
	jobs_step(&session->jobs, &step);
	if (record->event != EVENT_trace_begin)
		show(session, &step);
	if (!(record->replay & REPLAY_SHOWN_ONLY))
		rules_step(&session->rules, &step);
	model_settle(&step);
	if (session->page.text.length >= WRITE_SIZE)
		flush(sink);
}

/* For as long as no output shows posts or successful completions. */
static void take_quietly(struct sink *sink, const char *host, const struct record *record)
{
	struct session *session = (struct session *)sink;
	struct rules *rules = &session->rules;
	struct step step;
	struct qp *qp;

	if (record->event == EVENT_ibv_post_send && (qp = rules_take_send(rules, host, record))) {
		jobs_take_send(&session->jobs, qp, record);
	} else if (record->event == EVENT_completion &&
		   rules_take_success(rules, host, record, &step)) {
		jobs_take_completion(&session->jobs, &step);
	} else if (record->event != EVENT_ibv_post_recv ||
		   !rules_take_receive(rules, host, record)) {
		take(sink, host, record);
	}
}

void session_add_output(struct sink *sink, struct output *output)
{
	struct output **last = &((struct session *)sink)->outputs;

	if (output->step && !output->ignores_posts)
		sink->take = take;
	while (*last)
		last = &(*last)->next;
	*last = output;
}

struct page *session_page(struct sink *sink)
{
	return &((struct session *)sink)->page;
}

static int open_output(const struct options *options, int *command_fd)
{
	*command_fd = -1;
	if (!options->output)
		return options->command == COMMAND_REPORT ? STDOUT_FILENO : STDERR_FILENO;
	if (!strcmp(options->output, "-"))
		return STDOUT_FILENO;

	int fd = *options->output == '|' ? pipe_to_command(options->output + 1, command_fd) :
					   create_output_file(options->output);

	if (fd < 0)
		exit_with_errno(EXIT_OURS, "cannot write %s", options->output);
	return fd;
}

static void add_outputs(struct session *session, const struct options *options)
{
	struct page *page = &session->page;
	struct output *trace = options->json ? json_output(page) : text_output(page);
	bool reports = options->command == COMMAND_REPORT;
	bool brief = options->findings_only || options->summary;

	/* It is closed first, so that the verdict comes first. */
	if (options->summary || (reports && !brief))
		session_add_output(&session->sink, job_output(page));
	session_add_output(&session->sink,
			   reports && !brief ? postmortem_output(page, trace) : trace);
	if (!reports || !brief)
		session_add_output(&session->sink, interrupt_output(page));
	if (options->summary)
		session_add_output(&session->sink, summary_output(page));
	if (options->perfetto)
		session_add_output(&session->sink, timeline_output(page));

	/* The summary of a job prints the findings itself, with the first failure first. */
	if (options->summary && reports && !options->json) {
		trace->finding = NULL;
		trace->repeats = NULL;
	}
}

/* A tracer that the launcher starts, or that starts torchrun, sees only a part of the job. */
static bool expects_all_ranks(const struct options *options)
{
	const char *program = options->operand_count ? basename(options->operands[0]) : NULL;

	return program && (options->command == COMMAND_REPORT || !strncmp(program, "mpirun", 6) ||
			   !strncmp(program, "mpiexec", 7));
}

struct sink *session_open(const struct options *options)
{
	struct session *session = allocate(sizeof(*session));

	session->sink = (struct sink){ take_quietly, flush };
	session->fd = open_output(options, &session->command_fd);
	session->page.options = options;
	session->page.colour = !options->json && use_colour(session->fd);
	rules_init(&session->rules, &session->model, report, session);
	session->rules.expects_all_ranks = expects_all_ranks(options);
	jobs_init(&session->jobs, &session->model, report, session);
	session->page.jobs = &session->jobs;
	add_outputs(session, options);
	return &session->sink;
}

struct verdict session_close(struct sink *sink)
{
	struct session *session = (struct session *)sink;
	struct verdict verdict = { .written = true };

	rules_finish(&session->rules);
	jobs_finish(&session->jobs);
	note_filter_finish(&session->notes, show_repeats, session);
	for (struct output *output; (output = session->outputs);) {
		session->outputs = output->next;
		verdict.written &= output->close(output, &session->model);
	}
	verdict.written &= flush(sink);
	verdict.errors = session->errors;
	if (session->fd > STDERR_FILENO && close(session->fd) && verdict.written) {
		print_errno("cannot write %s", session->page.options->output);
		verdict.written = false;
	}
	if (session->command_fd >= 0)
		wait_for_piped_command(session->command_fd);
	jobs_free(&session->jobs);
	rules_free(&session->rules);
	model_free(&session->model);
	symbols_free();
	buf_free(&session->page.text);
	free(session);
	return verdict;
}
