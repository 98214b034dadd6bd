/* SPDX-License-Identifier: MIT */
/* The segment's memory. All but space_create() need the tracer's lock. */
#pragma once

#include "tracer.h"

/* Creates tracer.segment. Returns its descriptor, or a negative errno. */
int space_create(void);

/* Moves the descriptor out of the program's way, or closes it if descriptors are scarce. */
void space_park_descriptor(void);

/* In a forked child: lets go of the parent's segment. */
void space_abandon(void);
/* Or carries on in a copy of it, which nobody reads. */
void space_make_private(void);

/*
 * Returns a block that is not yet marked as in use, or NULL if the segment is full. A new block is
 * zeroed, and a reused one holds what it did. Sizes are rounded up, to one of a few per doubling.
 */
struct block *space_alloc(enum block_type type, size_t size);
void space_free(enum block_type type, struct block *block);

/* The bytes that are not yet allocated, and all of them. */
size_t space_left(void);
size_t space_total(void);

static inline void block_publish(struct block *block)
{
	store_release(block->generation, block->generation + 1);
}

static inline void *space_at(uint32_t offset)
{
	return (char *)tracer.segment + offset;
}

static inline uint32_t space_offset(const void *address)
{
	return (const char *)address - (const char *)tracer.segment;
}
