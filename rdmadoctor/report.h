/* SPDX-License-Identifier: MIT */
/* The findings of one command, and what it could not check. All texts are escaped on the way in. */
#pragma once

#include "findings/finding.h"
#include "phrase.h"

#define EXIT_UNFIT 1
#define EXIT_TROUBLE 2

/* How many names a line of a finding lists before it counts the rest. */
#define NAMES_LISTED 8

struct reported {
	struct finding finding;
	/* In text, findings that say the same of several ports or devices are shown as one. */
	const char *subject;
	const char *predicate;
};

struct unchecked {
	const char *what;
	const char *why;
};

struct report {
	uint64_t time;
	uint32_t pid;
	struct reported **entries;
	size_t count;
	struct unchecked *unchecked;
	size_t unchecked_count;
};

void start_report(struct report *report, uint32_t pid);

/* The finding has its rule's fix until set_fix() replaces that. */
struct finding *add_finding(struct report *report, enum rule rule, enum severity severity,
			    const char *format, ...) PRINTF_LIKE(4);
/* The message is `subject`, a space and the rest. */
struct finding *add_finding_about(struct report *report, enum rule rule, enum severity severity,
				  const char *subject, const char *format, ...) PRINTF_LIKE(5);
void add_detail(struct finding *finding, const char *label, const char *format, ...) PRINTF_LIKE(3);
void set_fix(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
/* A repeat is dropped. */
void add_unchecked(struct report *report, const char *what, const char *why);

size_t count_findings(const struct report *report, enum severity severity);
/* "2 errors, 1 warning", or NULL if there is neither. */
const char *tally(const struct report *report);
int exit_status(const struct report *report);

/* The findings, the gravest first, and then what was not checked. */
void print_report(struct buf *out, bool colour, const struct report *report);
/* The last line of the text: `good` if there is no error, else `bad`, and then the tally. */
void print_verdict(struct buf *out, bool colour, const struct report *report, const char *good,
		   const char *bad);
/* Opens a line of JSON, which json_line_end() closes. */
void start_json_line(struct buf *out, const struct report *report, const char *event);
void print_report_json(struct buf *out, const struct report *report);
/* Writes the text to standard output, and returns the command's exit status. */
int finish_output(struct buf *out, const struct report *report);
