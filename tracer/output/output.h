/* SPDX-License-Identifier: MIT */
/* What the session hands its steps and findings to. */
#pragma once

#include "findings/finding.h"
#include "model/model.h"
#include "options.h"
#include "text/terminal.h"

/* The text that is on its way to the user. */
struct page {
	struct buf text;
	bool colour;
	const struct options *options;
	struct timeline *timeline; /* or NULL */
	const struct jobs *jobs;
};

/* Any of the functions but `close` may be NULL. */
struct output {
	void (*step)(struct output *output, const struct step *step);
	void (*finding)(struct output *output, const struct finding *finding);
	/* The counts of a finding have grown since it was shown. */
	void (*repeats)(struct output *output, const struct finding *finding);
	/*
	 * Writes what is left and frees the output. Returns false, having said why, if it failed.
	 */
	bool (*close)(struct output *output, const struct model *model);
	bool ignores_posts;  /* and successful completions, which `step` then need not get */
	bool sees_all_ranks; /* whichever --rank chooses */
	struct output *next;
};

struct output *text_output(struct page *page);
struct output *json_output(struct page *page);
struct output *summary_output(struct page *page);
struct output *job_output(struct page *page);

/* Whether a job is to be shown in a page, with its ranks folded and without their details. */
bool page_is_folded(const struct page *page);
void print_how_to_unfold(struct page *page);

static inline void style_on(struct page *page, const char *style)
{
	buf_style_on(&page->text, page->colour, style);
}

static inline void style_off(struct page *page)
{
	buf_style_off(&page->text, page->colour);
}
