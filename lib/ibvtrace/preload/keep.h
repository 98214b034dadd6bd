/* SPDX-License-Identifier: MIT */
/* Records that are kept in the segment after the rings have moved on. */
#pragma once

#include "tracer.h"

struct kept_list {
	uint32_t newest; /* an offset; the list runs through block.link */
	uint32_t count;
};

/* Adds a record that ring_publish() has completed. Past `most`, it replaces the newest. */
void keep(struct kept_list *list, uint32_t most, const struct record *record, const void *tail);

/* Frees all but the `spared` oldest records. Needs the tracer's lock. */
void keep_trim(struct kept_list *list, uint32_t spared);

/* Adds a record to the latest failures. */
void keep_failure(const struct record *record, const void *tail);

/* Publishes a record that is not a call's, and keeps it if `list` is not NULL. */
void publish_fact(struct record *record, size_t size, const void *tail, size_t tail_size,
		  struct kept_list *list);

/* Publishes a record that is not a call's, but has a call site. */
void publish_at(struct record *record, size_t size, enum event_id id, struct site site);

/* For records that last as long as the process. */
extern struct kept_list kept_for_good;

/* In a forked child. */
void keep_abandon(void);
