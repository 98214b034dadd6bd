/* SPDX-License-Identifier: MIT */
/*
 * Sync points: causes and effects that span two traces. Each end of a connection derives the same
 * key from its own records alone, so ends meet without being looked up, and whatever their clocks
 * say.
 */
#pragma once

#include "model/model.h"

enum point_role {
	POINT_CAUSE,
	POINT_EFFECT,
	POINT_END, /* no more causes will have this key */
};

enum point_kind {
	/* The Nth effect follows the Nth cause, as a receive follows its send. */
	POINT_COUNTED,
	/* Every effect follows the first cause. */
	POINT_FIRST,
	/* The same, unless the program has a number wrong. */
	POINT_FIRST_LIKELY,
	/* Every effect follows the last cause, unless a number was used again. */
	POINT_LAST_LIKELY,
	/*
	 * The cause is the end of a region, and the effect a request that was refused. If the
	 * request suited the region, it came too late; if not, it most likely came in time.
	 */
	POINT_REFUSAL,
};

struct reach {
	uint64_t start;
	uint64_t length;
	uint32_t access;
};

struct sync_point {
	enum point_role role;
	enum point_kind kind;
	uint64_t key;
	uint64_t time;
	uint64_t ordinal;   /* POINT_COUNTED; a cause stands for those before it too */
	struct reach reach; /* POINT_REFUSAL */
	uint64_t began;	    /* POINT_REFUSAL: when the request was posted, or the call made */
};

/* Follows the objects of one source. Set the first three members, and leave the rest zero. */
struct point_finder {
	void (*take)(void *context, const struct sync_point *point);
	void *context;
	bool counted_only;
	struct model model;
};

void find_points(struct point_finder *finder, const struct record *record);
void point_finder_free(struct point_finder *finder);
