// SPDX-License-Identifier: MIT
#include "report.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "host/proc.h"
#include "text/json.h"
#include "text/terminal.h"

/* Declares `text`, and fills it from the arguments that follow `format`. */
#define FORMAT_ESCAPED(text, format)                       \
	va_list args;                                      \
	va_start(args, format);                            \
	const char *text = escaped(vphrase(format, args)); \
	va_end(args)

void start_report(struct report *report, uint32_t pid)
{
	*report = (struct report){ .time = clock_ns(CLOCK_REALTIME), .pid = pid };
}

static struct reported *add_entry(struct report *report, enum rule rule, enum severity severity)
{
	struct reported *entry = allocate(sizeof(*entry));

	entry->finding = finding_of_rule(rule, report->time, this_host(), report->pid);
	entry->finding.severity = severity;
	return *APPEND(report->entries, report->count) = entry;
}

struct finding *add_finding(struct report *report, enum rule rule, enum severity severity,
			    const char *format, ...)
{
	FORMAT_ESCAPED(message, format);
	struct finding *finding = &add_entry(report, rule, severity)->finding;

	finding_set(&finding->message, "%s", message);
	return finding;
}

struct finding *add_finding_about(struct report *report, enum rule rule, enum severity severity,
				  const char *subject, const char *format, ...)
{
	FORMAT_ESCAPED(predicate, format);
	struct reported *entry = add_entry(report, rule, severity);

	entry->subject = escaped(subject);
	entry->predicate = predicate;
	finding_set(&entry->finding.message, "%s %s", entry->subject, predicate);
	return &entry->finding;
}

void add_detail(struct finding *finding, const char *label, const char *format, ...)
{
	FORMAT_ESCAPED(text, format);
	finding_set(finding_add_detail(finding, label), "%s", text);
}

void set_fix(struct finding *finding, const char *format, ...)
{
	FORMAT_ESCAPED(text, format);
	finding_set(&finding->fix, "%s", text);
}

void add_unchecked(struct report *report, const char *what, const char *why)
{
	struct unchecked added = { escaped(what), escaped(why) };

	for (size_t i = 0; i < report->unchecked_count; i++) {
		if (!strcmp(report->unchecked[i].what, added.what))
			return;
	}
	*APPEND(report->unchecked, report->unchecked_count) = added;
}

size_t count_findings(const struct report *report, enum severity severity)
{
	size_t count = 0;

	for (size_t i = 0; i < report->count; i++)
		count += report->entries[i]->finding.severity == severity;
	return count;
}

const char *tally(const struct report *report)
{
	struct words parts = { 0 };

	for (int severity = SEVERITY_ERROR; severity > SEVERITY_NOTE; severity--) {
		size_t count = count_findings(report, severity);

		if (count)
			add_word(&parts, counted(count, severity_name(severity)));
	}
	return parts.count ? joined(parts, ", ") : NULL;
}

int exit_status(const struct report *report)
{
	return count_findings(report, SEVERITY_ERROR) ? EXIT_UNFIT : EXIT_SUCCESS;
}

static bool say_the_same(const struct reported *a, const struct reported *b)
{
	return a->predicate && b->predicate && a->finding.rule == b->finding.rule &&
	       a->finding.severity == b->finding.severity && !strcmp(a->predicate, b->predicate);
}

static void print_with_repeats(struct buf *out, bool colour, const struct report *report,
			       size_t first, bool *printed)
{
	struct finding shown = report->entries[first]->finding;
	struct words others = { 0 };

	for (size_t i = first + 1; i < report->count; i++) {
		if (say_the_same(report->entries[first], report->entries[i])) {
			add_word(&others, report->entries[i]->subject);
			printed[i] = true;
		}
	}
	if (others.count)
		shown.where = (char *)phrase("likewise %s", listed(others, 2 * NAMES_LISTED));
	buf_char(out, '\n');
	finding_print(out, colour, &shown);
}

void print_report(struct buf *out, bool colour, const struct report *report)
{
	bool *printed = allocate_array(report->count, sizeof(*printed));

	for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--) {
		for (size_t i = 0; i < report->count; i++) {
			if (!printed[i] && (int)report->entries[i]->finding.severity == severity)
				print_with_repeats(out, colour, report, i, printed);
		}
	}
	free(printed);
	for (size_t i = 0; i < report->unchecked_count; i++) {
		buf_str(out, i ? "" : "\n");
		buf_style_on(out, colour, STYLE_DIM);
		buf_printf(out, "not checked: %s (%s)", report->unchecked[i].what,
			   report->unchecked[i].why);
		buf_style_off(out, colour);
		buf_char(out, '\n');
	}
}

void print_verdict(struct buf *out, bool colour, const struct report *report, const char *good,
		   const char *bad)
{
	bool failed = exit_status(report);
	const char *counts = tally(report);

	buf_char(out, '\n');
	buf_style_on(out, colour, failed ? STYLE_RED : counts ? STYLE_YELLOW : STYLE_BOLD);
	buf_printf(out, "%s%s%s.", failed ? bad : good, counts ? "; " : "", counts ?: "");
	buf_style_off(out, colour);
	buf_char(out, '\n');
}

void start_json_line(struct buf *out, const struct report *report, const char *event)
{
	json_line_start(out, event, report->time, this_host(), report->pid, 0);
}

void print_report_json(struct buf *out, const struct report *report)
{
	for (size_t i = 0; i < report->count; i++) {
		const struct finding *finding = &report->entries[i]->finding;

		json_line_start(out, "finding", finding->time, finding->host, finding->pid, 0);
		finding_json(out, finding);
		json_line_end(out);
	}
	for (size_t i = 0; i < report->unchecked_count; i++) {
		start_json_line(out, report, "unchecked");
		json_str(out, "what", report->unchecked[i].what);
		json_str(out, "why", report->unchecked[i].why);
		json_line_end(out);
	}
}

int finish_output(struct buf *out, const struct report *report)
{
	errno = -buf_flush(out, STDOUT_FILENO);
	if (errno)
		exit_with_errno(EXIT_TROUBLE, "cannot write the report");
	buf_free(out);
	return exit_status(report);
}
