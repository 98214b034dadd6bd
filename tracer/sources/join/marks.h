/*
 * Causes and effects that span two traces. Each end of a connection derives the same key from its
 * own records alone, so ends meet without being looked up, and whatever their clocks say.
 */
#pragma once

#include "base/map.h"
#include "ibvtrace/record.h"

enum mark_role {
	MARK_CAUSE,
	MARK_EFFECT,
	MARK_END, /* no more causes will have this key */
};

enum mark_kind {
	/* The Nth effect follows the Nth cause, as a receive follows its send. */
	MARK_COUNTED,
	/* Every effect follows the first cause. */
	MARK_FIRST,
	/* The same, unless the program has a number wrong. */
	MARK_FIRST_LIKELY,
	/* Every effect follows the last cause, unless a number was used again. */
	MARK_LAST_LIKELY,
	/*
	 * The cause is the end of a region, and the effect a request that was refused. If the
	 * request suited the region, it came too late; if not, it most likely came in time.
	 */
	MARK_REFUSAL,
};

struct reach {
	uint64_t start;
	uint64_t length;
	uint32_t access;
};

struct mark {
	enum mark_role role;
	enum mark_kind kind;
	uint64_t key;
	uint64_t time;
	uint64_t ordinal;   /* MARK_COUNTED; a cause stands for those before it too */
	struct reach reach; /* MARK_REFUSAL */
	uint64_t began;	    /* MARK_REFUSAL: when the request was posted, or the call made */
};

/* Follows the objects of one source. Set the first three members, and leave the rest zero. */
struct marker {
	void (*take)(void *context, const struct mark *mark);
	void *context;
	bool counted_only;
	struct map processes;
};

void marker_read(struct marker *marker, const struct record *record);
void marker_free(struct marker *marker);
