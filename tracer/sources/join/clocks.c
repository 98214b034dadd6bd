// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "../progress.h"
#include "base/memory.h"
#include "evidence.h"
#include "join.h"
#include "text/units.h"

/* Each source is read this far ahead, and then twice as far until all clocks are tied. */
#define FIRST_STRETCH 20000

struct preview {
	struct source *source;
	struct evidence *evidence;
	struct point_finder finder;
	size_t clock;
};

struct survey {
	struct preview *previews;
	size_t count;
	struct evidence evidence;
	const struct source **clocks; /* the first source on each */
	uint64_t records;
};

static void take_point(void *context, const struct sync_point *point)
{
	const struct preview *preview = context;

	evidence_add(preview->evidence, preview->clock, point);
}

/* Recorders on one host share its monotonic clock, whatever each took the time of day to be. */
static void assign_clock(struct survey *survey, struct preview *preview)
{
	struct source *source = preview->source;
	size_t clock = 0;

	while (clock < survey->evidence.clocks &&
	       (survey->clocks[clock]->host != source->host ||
		memcmp(survey->clocks[clock]->boot, source->boot, sizeof(source->boot)) != 0))
		clock++;
	if (clock == survey->evidence.clocks)
		survey->clocks[survey->evidence.clocks++] = source;
	preview->clock = clock;
	if (source->epoch_offset && survey->clocks[clock]->epoch_offset)
		source->shift =
			(uint64_t)survey->clocks[clock]->epoch_offset - source->epoch_offset;
}

/* Returns whether any source has more. */
static bool read_ahead(struct survey *survey, uint64_t stretch)
{
	bool more = false;

	for (struct preview *preview = survey->previews; preview < survey->previews + survey->count;
	     preview++) {
		struct source *source = preview->source;

		for (uint64_t i = 0; i < stretch && source->head; i++) {
			source->head->time += source->shift;
			find_points(&preview->finder, source->head);
			source->head = source->next(source);
			if (++survey->records % 4096 == 0)
				progress_show("comparing clocks", survey->records, 0, "records");
		}
		more |= source->head != NULL;
	}
	return more;
}

static void find_corrections(struct survey *survey, struct correction *corrections)
{
	size_t clocks = survey->evidence.clocks;
	bool settled = false;

	for (uint64_t stretch = FIRST_STRETCH; !settled; stretch *= 2) {
		bool more = read_ahead(survey, stretch);
		int64_t *bounds = evidence_bounds(&survey->evidence);

		choose_corrections(bounds, clocks, corrections);
		free(bounds);
		settled = true;
		for (size_t clock = 1; more && clock < clocks; clock++)
			settled &= corrections[clock].doubt != NO_BOUND;
	}
}

static void tell(const struct survey *survey, size_t clock, const struct correction *correction)
{
	const char *reference = survey->clocks[0]->host;
	struct buf amount = { 0 };

	if (!correction->shift)
		return;
	if (correction->doubt == NO_BOUND)
		buf_str(&amount, "at least ");
	buf_duration(&amount, llabs(correction->shift));
	if (correction->doubt != NO_BOUND) {
		buf_str(&amount, " (give or take ");
		buf_duration(&amount, correction->doubt);
		buf_char(&amount, ')');
	}
	source_warn(survey->clocks[clock]->host,
		    "its clock was %s %s %s's; its times are corrected", buf_text(&amount),
		    correction->shift < 0 ? "ahead of" : "behind", reference);
	buf_free(&amount);
}

static void compare(struct survey *survey)
{
	size_t clocks = survey->evidence.clocks;
	struct correction *corrections = allocate(clocks * sizeof(*corrections));

	for (size_t i = 0; i < survey->count; i++)
		survey->previews[i].source->quiet = true;
	find_corrections(survey, corrections);
	for (struct preview *preview = survey->previews; preview < survey->previews + survey->count;
	     preview++) {
		point_finder_free(&preview->finder);
		preview->source->shift += corrections[preview->clock].shift;
		preview->source->quiet = false;
		preview->source->rewind(preview->source);
		preview->source->head = preview->source->next(preview->source);
	}
	for (size_t clock = 1; clock < clocks; clock++)
		tell(survey, clock, &corrections[clock]);
	evidence_free(&survey->evidence);
	free(corrections);
}

void join_align_clocks(const struct source_list *sources)
{
	struct survey survey = {
		.previews = allocate(sources->count * sizeof(*survey.previews)),
		.clocks = allocate(sources->count * sizeof(*survey.clocks)),
	};

	for (size_t i = 0; i < sources->count; i++) {
		struct preview *preview = &survey.previews[survey.count];

		if (!sources->items[i]->head || !sources->items[i]->rewind)
			continue;
		*preview = (struct preview){ sources->items[i],
					     &survey.evidence,
					     { take_point, preview } };
		assign_clock(&survey, preview);
		survey.count++;
	}
	if (survey.evidence.clocks > 1)
		compare(&survey);
	free(survey.previews);
	free(survey.clocks);
}
