/* SPDX-License-Identifier: MIT */
/* The MRs of ordinary, pinned memory, by address and by key. */
#pragma once

#include "../tracer.h"

struct range {
	uintptr_t start;
	uintptr_t end;
};

static inline bool ranges_overlap(struct range one, struct range other)
{
	return one.start < other.end && other.start < one.end;
}

static inline struct range range_within(struct range one, struct range other)
{
	return (struct range){ one.start > other.start ? one.start : other.start,
			       one.end < other.end ? one.end : other.end };
}

struct region {
	const struct ibv_context *context; /* NULL in an unused entry */
	struct range range;
	uint64_t iova;
	uint64_t order; /* among all registrations */
	uint32_t serial;
	uint32_t lkey;
	uint32_t rkey;
	uint32_t access;
	uint32_t next;
};

void region_add(const struct region *region);
/* Returns false if there is no such region. Otherwise `removed` gets it. */
bool region_remove(const struct ibv_context *context, uint32_t lkey, struct region *removed);
/* Gives the memory that a key's range stands for, if all of it lies in a region. */
bool region_resolve(const struct ibv_context *context, uint32_t lkey, uint64_t iova,
		    uint64_t length, struct range *range);

/* The same for an rkey, which may equal one of this process by chance. */
bool region_resolve_remote(uint32_t rkey, uint64_t iova, uint64_t length, struct range *range);

/* It takes no lock, and may say yes wrongly. */
bool regions_may_overlap(struct range range);
/* The order of the latest registration. */
uint64_t regions_latest(void);
/* Finds the next region from `*cursor`, which starts at 0, that was registered by `latest`. */
bool region_next_overlapping(struct range range, uint64_t latest, uint32_t *cursor,
			     struct region *found);
