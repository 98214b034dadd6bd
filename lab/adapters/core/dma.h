/* SPDX-License-Identifier: MIT */
/* The adapter's access to the memory of any process: rings, and buffers that keys protect. */
#pragma once

#include "fabric.h"

#define MAX_PIECES 64

struct piece {
	struct process_id process; /* zero where writes vanish and reads give zeros */
	uint64_t address;
	uint64_t length;
};

/* A scatter list whose keys have been checked. */
struct buffer {
	uint32_t count;
	uint64_t length;
	struct piece pieces[MAX_PIECES];
};

void buffer_clear(struct buffer *buffer);
/* Adds memory of the model itself, such as inline data. */
void buffer_add_local(struct buffer *buffer, const void *data, uint64_t length);
void buffer_add_nothing(struct buffer *buffer, uint64_t length);
/* Returns false unless `key` lets the PD of `queue` use the range with `access`. */
bool buffer_add(struct buffer *buffer, const struct object *queue, uint32_t key, uint64_t iova,
		uint64_t length, uint32_t access);
/* Copies as much as fits, to `offset` bytes into `to`. */
void buffer_copy(const struct buffer *to, uint64_t offset, const struct buffer *from);

/* Returns NULL unless the device has a key of exactly this value. */
struct object *key_find(const struct device *device, uint32_t value);

void ring_read(const struct object *owner, uint64_t address, void *data, size_t size);
/* The byte at `flag` hands the entry to the program, and so is written last. */
void ring_publish(const struct object *owner, uint64_t address, const void *entry, size_t size,
		  size_t flag);
uint32_t doorbell_read(const struct object *owner, uint64_t address);

static inline uint64_t ring_entry(const struct ring *ring, uint32_t index)
{
	return ring->entries + (uint64_t)(index % ring->count) * ring->stride;
}
