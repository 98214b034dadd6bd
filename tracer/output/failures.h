/* SPDX-License-Identifier: MIT */
/* A run's error findings and bad endings, with the first one first. */
#pragma once

#include "output.h"

/* All zeroes is empty. */
struct failures {
	const struct model *model;
	struct failure *items;
	size_t count;
	uint64_t unlisted;
};

void failures_step(struct failures *all, const struct step *step);
void failures_add(struct failures *all, const struct finding *finding, bool colour);
void failures_free(struct failures *all);

/* Later failures that are alike share one of `most_kinds` lines. With 0, each has its own. */
void print_failures(struct page *page, struct failures *all, bool first_in_full, size_t most_kinds);
void write_first_failure(struct page *page, struct failures *all);
