/* SPDX-License-Identifier: MIT */
/* One round on one host: each of its NICs against each NIC of one partner. */
#pragma once

#include "group.h"
#include "records.h"

struct local_host {
	struct host_record record;
	struct endpoint endpoints[MOST_NICS];
};

/* Waits for a rank's record, and makes it safe to use. Returns false if the rank has stopped. */
bool await_host(struct group *group, uint32_t rank, struct host_record *record);

/*
 * One of the two ranks measures, and appends the meeting's records to `results`. Neither does if
 * the partner stops before the end.
 */
void meet(struct group *group, struct local_host *own, uint32_t partner, uint32_t round,
	  struct buf *results);
