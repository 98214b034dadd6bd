/*
 * How many more messages have gone one way than the other. In a job that runs in steps, this keeps
 * coming back to one level, whatever start-up added to it and however much history is gone. A job
 * that stops with its balances off that level has stopped in the middle of a step.
 */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

struct balance {
	int64_t level;
	uint64_t history; /* a bit for each of the last changes: 1 if it rose */
	uint64_t changes;
	uint64_t changed_at;
	int64_t usual;	  /* where it has spent most of its time of late */
	uint64_t support; /* by how much time `usual` leads the other levels */
	uint64_t total;	  /* that time, and the other levels' */
};

/* `usual` is found by Boyer and Moore's majority vote, with votes that are durations and that fade.
 */
static inline void balance_step(struct balance *balance, bool rises, uint64_t now)
{
	uint64_t held = balance->changed_at ? now - balance->changed_at : 0;

	if (held > 20 * MILLISECOND)
		held = 20 * MILLISECOND;
	balance->support -= balance->support / 8;
	balance->total += held - balance->total / 8;
	if (balance->level == balance->usual) {
		balance->support += held;
	} else if (held <= balance->support) {
		balance->support -= held;
	} else {
		balance->usual = balance->level;
		balance->support = held - balance->support;
	}
	balance->level += rises ? 1 : -1;
	balance->history = balance->history << 1 | rises;
	balance->changes++;
	balance->changed_at = now;
}

/* Where a balance stands among the levels of its last changes. All is 0 if it drifts. */
struct standing {
	int above_lowest;
	int below_highest;
	int above_usual;
	bool rests; /* it is at its usual level for three quarters of the time */
};

struct standing balance_standing(const struct balance *balance);
