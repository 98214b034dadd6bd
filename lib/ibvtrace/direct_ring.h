/* The ring of a queue that the program drives itself, as the segment describes it. */
#pragma once

#include <stdint.h>

enum ring_format {
	RING_NONE, /* there is no ring, or it must not be read */
	RING_MLX5_SEND,
	RING_MLX5_RECV,
	RING_MLX5_SRQ,
	RING_MLX5_CQ,
	RING_EFA_CQ,
};

/* This layout is a stored format. The addresses are the traced process's. */
struct direct_ring {
	uint64_t buffer;
	uint64_t doorbell; /* the big-endian word that counts what is posted; 0 for a CQ */
	uint32_t next;	   /* how many entries the preload has read, if it follows the ring */
	uint32_t cq;	   /* the serial of the CQ that completes its requests */
	uint8_t format;
	uint8_t log_entries;
	uint8_t log_stride;
	uint8_t followed;
	uint32_t spare;
};

_Static_assert(sizeof(struct direct_ring) == 32, "struct direct_ring is a stored format");
