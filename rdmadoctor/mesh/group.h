/* SPDX-License-Identifier: MIT */
/*
 * The ranks of a run: who has come, and who still answers. No rank waits for all the others after
 * the start, and none waits long for one that has stopped.
 */
#pragma once

#include "store.h"

struct group {
	struct store *store;
	uint32_t rank;
	uint32_t ranks;
	uint64_t patience; /* how long a rank may take to arrive */

	uint32_t *members; /* the ranks that arrived, in order; the first one reports */
	uint32_t member_count;
	uint32_t own_place; /* among the members */

	uint64_t identity; /* random, to tell this rank from that of an earlier run */
	uint64_t epoch;	   /* the first member's identity, with which this run's keys start */
	uint64_t beats;
	uint64_t last_beat;
};

/* Fill in the first four members. Returns false if the others have begun without this rank. */
bool join_group(struct group *group);
/* Shows that this rank is alive. It must be called at least every few seconds. */
void keep_alive(struct group *group);
/* Sets a value under this rank's name. */
void publish(struct group *group, const char *topic, const void *value, size_t size);
/* Waits for another's value. Returns false if that rank has stopped without setting it. */
bool await(struct group *group, uint32_t rank, const char *topic, struct buf *value);
/* The first member must leave last, since it takes the run's keys with it. */
void leave_group(struct group *group);
