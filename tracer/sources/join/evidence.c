// SPDX-License-Identifier: MIT
#include "evidence.h"

#include <stdlib.h>

#include "base/memory.h"

/* Later messages add little but the clocks' drift, which the merge follows as it goes. */
#define MOST_ORDINALS 128
#define MOST_MEETINGS 500000
/* Times are cut to this, some 18 years, so that sums of them cannot overflow. */
#define FARTHEST (INT64_C(1) << 59)

struct side {
	bool seen;
	uint32_t clock;
	uint64_t time;
	uint64_t began;
	struct reach reach;
};

/* The cause and the effect that have one key. */
struct meeting {
	enum point_kind kind;
	bool ambiguous; /* several hosts claim one side */
	struct side sides[2];
};

void evidence_add(struct evidence *evidence, size_t clock, const struct sync_point *point)
{
	if (point->role == POINT_END ||
	    (point->kind == POINT_COUNTED && (!point->ordinal || point->ordinal > MOST_ORDINALS)))
		return;

	uint64_t key = hash_mix(point->key, point->ordinal);
	struct meeting *meeting = map_get(&evidence->meetings, key);

	if (!meeting && evidence->meetings.count >= MOST_MEETINGS)
		return;
	if (!meeting) {
		meeting = allocate(sizeof(*meeting));
		meeting->kind = point->kind;
		map_put(&evidence->meetings, key, meeting);
	}

	struct side *side = &meeting->sides[point->role];
	bool last = point->kind == POINT_LAST_LIKELY;

	if (side->seen && side->clock != clock)
		meeting->ambiguous |= point->role == POINT_CAUSE;
	else if (!side->seen || (last ? point->time > side->time : point->time < side->time))
		*side = (struct side){ true, clock, point->time, point->began, point->reach };
}

void evidence_free(struct evidence *evidence)
{
	map_for_each(struct meeting, meeting, &evidence->meetings)
		free(meeting);
	map_free(&evidence->meetings);
}

static int64_t *make_matrix(size_t clocks)
{
	int64_t *matrix = reallocate(NULL, clocks * clocks, sizeof(*matrix));

	for (size_t i = 0; i < clocks * clocks; i++)
		matrix[i] = i / clocks == i % clocks ? 0 : NO_BOUND;
	return matrix;
}

static bool suits(const struct reach *request, const struct reach *region)
{
	return (request->access & region->access) && request->start >= region->start &&
	       request->length <= region->length &&
	       request->start - region->start <= region->length - request->length;
}

static int64_t clamp(int64_t value)
{
	return value > FARTHEST ? FARTHEST : value < -FARTHEST ? -FARTHEST : value;
}

static void note_meeting(int64_t *matrix, size_t clocks, const struct meeting *meeting)
{
	struct side cause = meeting->sides[POINT_CAUSE];
	struct side effect = meeting->sides[POINT_EFFECT];

	if (!cause.seen || !effect.seen || meeting->ambiguous || cause.clock == effect.clock)
		return;
	if (meeting->kind == POINT_REFUSAL && !suits(&effect.reach, &cause.reach)) {
		cause = meeting->sides[POINT_EFFECT];
		effect = meeting->sides[POINT_CAUSE];
		effect.time = effect.began;
	}

	int64_t *bound = &matrix[cause.clock * clocks + effect.clock];
	int64_t gap = clamp((int64_t)(effect.time - cause.time)) - 1;

	if (gap < *bound)
		*bound = gap;
}

/* Adds a bound to a matrix of shortest paths, and all that follows from it. */
static void tighten(int64_t *bounds, size_t clocks, size_t from, size_t to, int64_t bound)
{
	if (bound >= bounds[from * clocks + to])
		return;
	for (size_t a = 0; a < clocks; a++) {
		int64_t before = bounds[a * clocks + from];

		for (size_t b = 0; before != NO_BOUND && b < clocks; b++) {
			int64_t after = bounds[to * clocks + b];

			if (after != NO_BOUND && before + bound + after < bounds[a * clocks + b])
				bounds[a * clocks + b] = clamp(before + bound + after);
		}
	}
}

/* A sure bound that contradicts others shows drift, and is eased; a likely one is dropped. */
static void apply(int64_t *bounds, const struct evidence *evidence, unsigned int kinds, bool sure)
{
	size_t clocks = evidence->clocks;
	int64_t *found = make_matrix(clocks);

	map_for_each(struct meeting, meeting, &evidence->meetings) {
		if (kinds >> meeting->kind & 1)
			note_meeting(found, clocks, meeting);
	}
	for (size_t i = 0; i < clocks * clocks; i++) {
		size_t from = i / clocks;
		size_t to = i % clocks;
		int64_t back = bounds[to * clocks + from];
		bool contradicts = back != NO_BOUND && found[i] < -back;

		if (!contradicts || sure)
			tighten(bounds, clocks, from, to, contradicts ? -back : found[i]);
	}
	free(found);
}

int64_t *evidence_bounds(const struct evidence *evidence)
{
	int64_t *bounds = make_matrix(evidence->clocks);

	apply(bounds, evidence, 1 << POINT_COUNTED | 1 << POINT_FIRST, true);
	apply(bounds, evidence, 1 << POINT_FIRST_LIKELY, false);
	apply(bounds, evidence, 1 << POINT_LAST_LIKELY, false);
	apply(bounds, evidence, 1 << POINT_REFUSAL, false);
	return bounds;
}

/* As the matrix holds shortest paths, no choice within one clock's range can close another's. */
void choose_corrections(const int64_t *bounds, size_t clocks, struct correction *corrections)
{
	for (size_t clock = 0; clock < clocks; clock++) {
		struct correction *chosen = &corrections[clock];
		int64_t least = -NO_BOUND;
		int64_t most = NO_BOUND;

		for (size_t fixed = 0; fixed < clock; fixed++) {
			int64_t below = bounds[fixed * clocks + clock];
			int64_t above = bounds[clock * clocks + fixed];

			if (below != NO_BOUND && corrections[fixed].shift - below > least)
				least = corrections[fixed].shift - below;
			if (above != NO_BOUND && corrections[fixed].shift + above < most)
				most = corrections[fixed].shift + above;
		}

		bool closed = least != -NO_BOUND && most != NO_BOUND;

		chosen->doubt = closed ? (most - least) / 2 : NO_BOUND;
		if (least <= 0 && most >= 0)
			chosen->shift = 0;
		else
			chosen->shift = clamp(closed	? least + chosen->doubt :
					      least > 0 ? least :
							  most);
	}
}
