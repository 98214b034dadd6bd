// SPDX-License-Identifier: MIT
/* A run at a glance: the verdict on each job, its ranks, its failures and its traffic. */
#include <stdlib.h>

#include "base/memory.h"
#include "failures.h"
#include "filter.h"
#include "json.h"
#include "phrases.h"
#include "ranks.h"
#include "text/json.h"
#include "traffic.h"

#define PAGE_LINES 60
/* The totals of -c, which follow. */
#define SUMMARY_LINES 5
#define MOST_PAIRS 64
#define MOST_NOTES 1000

/* A warning or a note. */
struct mild_finding {
	char *text;
	bool is_warning;
};

struct job_view {
	struct output output;
	struct page *page;
	bool of_snapshots;
	struct traffic traffic;
	struct failures failures;
	struct buf verdicts; /* the findings about jobs as wholes */
	struct mild_finding *mild;
	size_t mild_count;
	uint64_t mild_unlisted;
	struct buf repeats;
};

/* A part of the page, which can be printed at each of `LEVELS` lengths; the last is in full. */
typedef void section_function(struct job_view *view, struct page *page, int level);
#define LEVELS 4
#define IN_FULL (LEVELS - 1)

bool page_is_folded(const struct page *page)
{
	return !page->options->verbose && !page->options->rank_range_count &&
	       jobs_have_parallel(page->jobs);
}

/* A live run has printed its findings as they came. */
static bool shows_findings(const struct job_view *view)
{
	return view->page->options->command == COMMAND_REPORT;
}

static void job_step(struct output *output, const struct step *step)
{
	struct job_view *view = (struct job_view *)output;
	const struct options *options = view->page->options;

	view->of_snapshots |= step->record->replay & REPLAY_SNAPSHOT;
	failures_step(&view->failures, step);
	if (options->summary && shows_findings(view) &&
	    (!step->qp ||
	     filter_accepts_qp(options, object_device(&step->qp->object), step->qp->number)))
		traffic_step(&view->traffic, step);
}

static void job_finding(struct output *output, const struct finding *finding)
{
	struct job_view *view = (struct job_view *)output;
	struct buf text = { 0 };

	if (!shows_findings(view))
		return;
	if (finding->culprit_count || finding->rule == RULE_SHARED_FAILURE)
		return finding_print(&view->verdicts, view->page->colour, finding);
	if (finding->severity == SEVERITY_ERROR)
		return failures_add(&view->failures, finding, view->page->colour);
	if (view->mild_count == MOST_NOTES && finding->severity == SEVERITY_NOTE) {
		view->mild_unlisted++;
		return;
	}
	finding_print(&text, view->page->colour, finding);
	buf_text(&text);
	*APPEND(view->mild, view->mild_count) =
		(struct mild_finding){ text.data, finding->severity == SEVERITY_WARNING };
}

static void job_repeats(struct output *output, const struct finding *finding)
{
	struct job_view *view = (struct job_view *)output;

	if (shows_findings(view))
		finding_print_repeats(&view->repeats, finding);
}

static void print_verdicts(struct job_view *view, struct page *page, int level)
{
	static const size_t most_jobs[LEVELS] = { 1, 2, 4, SIZE_MAX };
	size_t count = 0;

	list_for_each(struct job, job, &page->jobs->all, link) {
		if (job_is_parallel(job) && count++ < most_jobs[level])
			print_verdict(page, job,
				      job->outcome != OUTCOME_HUNG || !view->verdicts.length);
	}
	if (count > most_jobs[level])
		buf_printf(&page->text, "... and %s\n",
			   counted(count - most_jobs[level], "more job"));
	buf_str(&page->text, buf_text(&view->verdicts));
}

static void print_tables(struct job_view *view, struct page *page, int level)
{
	static const size_t most_rows[LEVELS] = { MOST_ROWS / 2, MOST_ROWS, MOST_ROWS, 0 };
	size_t count = 0;

	list_for_each(struct job, job, &page->jobs->all, link) {
		if (job_is_parallel(job) && (level > 1 || !count++))
			print_ranks(page, job, most_rows[level]);
	}
}

static void print_stacks(struct job_view *view, struct page *page, int level)
{
	static const size_t most[LEVELS] = { 2, 4, 8, SIZE_MAX };
	size_t count = 0;

	list_for_each(struct job, job, &page->jobs->all, link) {
		if (job_is_parallel(job) && (level > 1 || !count++))
			print_stack_groups(page, job, most[level]);
	}
}

static void print_failure_list(struct job_view *view, struct page *page, int level)
{
	static const size_t most_kinds[LEVELS] = { 1, 2, 6, 0 };

	if (shows_findings(view))
		print_failures(page, &view->failures, level > 0, most_kinds[level]);
}

/* Warnings come before notes. Those past the first few get only their first line. */
static void print_mild(struct job_view *view, struct page *page, int level)
{
	static const size_t most_in_full[LEVELS] = { 0, 1, 3, SIZE_MAX };
	static const size_t most[LEVELS] = { 1, 3, 8, SIZE_MAX };
	size_t count = 0;

	if (view->mild_count)
		print_heading(page, "Warnings and notes");
	for (int warnings = 1; warnings >= 0; warnings--) {
		for (size_t i = 0; i < view->mild_count && count < most[level]; i++) {
			const char *text = view->mild[i].text;

			if (view->mild[i].is_warning == warnings)
				buf_bytes(&page->text, text,
					  count++ < most_in_full[level] ? strlen(text) :
									  strcspn(text, "\n") + 1);
		}
	}
	if (view->mild_count + view->mild_unlisted > count)
		buf_printf(&page->text, "  ... and %llu more, which --findings prints\n",
			   (unsigned long long)(view->mild_count + view->mild_unlisted - count));
}

/* The plain listing of a recording is that of its live run, which has no summary. */
static bool shows_counters(const struct job_view *view)
{
	return view->of_snapshots || view->page->options->summary;
}

static int by_change(const void *left, const void *right)
{
	const struct moved_counter *a = left;
	const struct moved_counter *b = right;
	int errors = !strcmp(b->kind, "error") - !strcmp(a->kind, "error");

	return errors ?: (a->change < b->change) - (a->change > b->change);
}

static void print_counters(struct job_view *view, struct page *page, int level)
{
	static const size_t most[LEVELS] = { 1, 3, 6, SIZE_MAX };
	size_t count = page->jobs->counter_count;

	if (!count || !shows_counters(view))
		return;

	struct moved_counter *sorted = duplicate(page->jobs->counters, count * sizeof(*sorted));

	qsort(sorted, count, sizeof(*sorted), by_change);
	print_heading(page, "Port counters that moved, for any program on their host");
	for (size_t i = 0; i < count && i < most[level]; i++)
		buf_printf(&page->text, "  %s\n", the_counter(&sorted[i]));
	if (count > most[level])
		buf_printf(&page->text, "  ... and %zu more\n", count - most[level]);
	free(sorted);
}

static void print_heat_maps(struct job_view *view, struct page *page, int level)
{
	static const size_t most_cells[LEVELS] = { 0, 8, 16, 32 };

	list_for_each(struct job, job, &page->jobs->all, link) {
		if (job_is_parallel(job) && level)
			print_heat_map(page, job, most_cells[level]);
	}
}

static void print_pair_table(struct job_view *view, struct page *page, int level)
{
	static const size_t most[LEVELS] = { 0, 4, 16, MOST_PAIRS };

	if (level)
		print_pairs(page, &view->traffic, most[level]);
}

static void print_slowest_table(struct job_view *view, struct page *page, int level)
{
	if (level > 1)
		print_slowest(page, &view->traffic);
}

static void print_repeats(struct job_view *view, struct page *page, int level)
{
	if (level > 1)
		buf_str(&page->text, buf_text(&view->repeats));
}

/* In the order of the page, which is also that of their claims to its lines. */
static section_function *const sections[] = {
	print_verdicts, print_tables,	print_stacks,	 print_failure_list, print_mild,
	print_repeats,	print_counters, print_heat_maps, print_pair_table,   print_slowest_table,
};

static size_t count_lines(const struct buf *text)
{
	size_t count = 0;

	for (size_t i = 0; i < text->length; i++)
		count += text->data[i] == '\n';
	return count;
}

static struct buf render(struct job_view *view, section_function *section, int level)
{
	struct page page = *view->page;

	page.text = (struct buf){ 0 };
	section(view, &page, level);
	buf_text(&page.text);
	return page.text;
}

/* Each section starts at its shortest, and they grow in turn for as long as there is room. */
static void print_folded(struct job_view *view)
{
	size_t room = PAGE_LINES - 2 - (view->page->options->summary ? SUMMARY_LINES : 0);
	struct buf texts[COUNT(sections)] = { 0 };
	size_t used = 0;

	for (int level = 0; level < IN_FULL; level++) {
		for (size_t i = 0; i < COUNT(sections); i++) {
			struct buf longer = render(view, sections[i], level);
			size_t total = used - count_lines(&texts[i]) + count_lines(&longer);
			bool fits = total <= room || !level;

			buf_free(fits ? &texts[i] : &longer);
			if (fits) {
				texts[i] = longer;
				used = total;
			}
		}
	}
	for (size_t i = 0; i < COUNT(sections); i++) {
		for (const char *line = texts[i].data; *line && room; room--) {
			size_t length = strcspn(line, "\n") + 1;

			buf_bytes(&view->page->text, line, length);
			line += length;
		}
		buf_free(&texts[i]);
	}
	if (!view->page->options->summary)
		print_how_to_unfold(view->page);
}

void print_how_to_unfold(struct page *page)
{
	buf_str(&page->text, "\n--rank N shows a rank in full, and -v all of them.\n");
}

static void write_counter(struct buf *out, const struct moved_counter *counter, uint64_t now)
{
	json_line(out, "counter_summary", now, counter->host, 0, 0);
	json_str(out, "device", counter->device);
	json_uint(out, "port_num", counter->port);
	json_str(out, "name", counter->name);
	json_str(out, "kind", counter->kind);
	json_uint(out, "change", counter->change);
	json_uint(out, "interval_ns", counter->interval);
	json_line_end(out);
}

static void write_all(struct job_view *view, uint64_t now)
{
	struct page *page = view->page;

	list_for_each(struct job, job, &page->jobs->all, link) {
		if (job_is_parallel(job))
			write_job(page, job, now);
	}
	for (size_t i = 0; shows_counters(view) && i < page->jobs->counter_count; i++)
		write_counter(&page->text, &page->jobs->counters[i], now);
	if (!page->options->summary || !shows_findings(view))
		return;
	write_traffic(page, &view->traffic, now);
	write_first_failure(page, &view->failures);
}

static void print_all(struct job_view *view)
{
	struct page all = *view->page;

	all.text = (struct buf){ 0 };
	for (size_t i = 0; i < COUNT(sections); i++)
		sections[i](view, &all, IN_FULL);
	/* Each heading comes with an empty line before it. */
	buf_str(&view->page->text, buf_text(&all.text) + (*buf_text(&all.text) == '\n'));
	if (all.text.length && view->page->options->summary)
		buf_char(&view->page->text, '\n');
	buf_free(&all.text);
}

static bool job_close(struct output *output, const struct model *model)
{
	struct job_view *view = (struct job_view *)output;
	struct page *page = view->page;
	bool is_job = jobs_have_parallel(page->jobs);

	if (page->options->json)
		write_all(view, model->now);
	else if (!page->options->summary && !(view->of_snapshots && is_job))
		print_counters(view, page, IN_FULL);
	else if (page_is_folded(page))
		print_folded(view);
	else
		print_all(view);
	for (size_t i = 0; i < view->mild_count; i++)
		free(view->mild[i].text);
	free(view->mild);
	buf_free(&view->verdicts);
	buf_free(&view->repeats);
	failures_free(&view->failures);
	traffic_free(&view->traffic);
	free(view);
	return true;
}

struct output *job_output(struct page *page)
{
	struct job_view *view = allocate(sizeof(*view));

	view->output = (struct output){ job_step, job_finding, job_repeats, job_close };
	view->page = page;
	view->output.ignores_posts = !page->options->summary || !shows_findings(view);
	view->failures.model = page->jobs->model;
	return &view->output;
}
