/* SPDX-License-Identifier: MIT */
/* What was seen of a process from outside: its threads, and if it is not traced, its QPs. */
#pragma once

#include "output.h"

/* All zeroes is empty. */
struct samples {
	bool untraced;
	bool stopped;
	struct buf threads;
	struct buf qps;
};

void note_sample(struct samples *samples, const struct step *step);
void print_samples(struct page *page, const struct samples *samples);
void samples_free(struct samples *samples);
