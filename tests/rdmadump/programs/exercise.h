/* SPDX-License-Identifier: MIT */
/* Puts frames through everything that looks at their bytes, for sanitizers to watch. */
#pragma once

#include "filter/filter.h"
#include "print/print.h"

struct exercise {
	struct flows *flows;
	const struct filter *filter; /* or NULL */
	struct printer text;
	struct printer json;
	uint64_t packets;
};

void exercise_start(struct exercise *exercise, const struct filter *filter);
/* Works on a copy of exactly the captured size, so that a read past it is caught. */
void exercise_add(struct exercise *exercise, struct frame frame);
void exercise_finish(struct exercise *exercise);
