/* SPDX-License-Identifier: MIT */
/* The frames of docs/rdmamsg.md, to bytes and back. Nothing here knows what they mean. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROTOCOL_MAGIC UINT64_C(0x72646d616d736700) /* "rdmamsg" */
#define PROTOCOL_VERSION 1

/* In a HELLO's key, below the version. */
#define HELLO_VERSION_SHIFT 16
#define HELLO_FELL_BACK 1

/* A message that is longer than this is offered, and waits for the receiver to make room. */
#define MAX_PAYLOAD ((size_t)256 << 10)
/* A sender stops once its unreceived messages cost this much. */
#define WINDOW ((size_t)1 << 20)
/* An offered message moves in pieces: this large at most, and this many at once. */
#define MAX_PIECE ((size_t)1 << 20)
#define MAX_PIECES 2

#define MAX_HEADER 23

enum frame_type {
	FRAME_HELLO = 1, /* address: magic; key: version and flags; value: largest message */
	FRAME_MESSAGE,	 /* payload */
	FRAME_CREDIT,	 /* value: cost of the messages received */
	FRAME_OFFER,	 /* value: size of a large message */
	FRAME_GRANT,   /* write its next `value` bytes at address and key, or send them as PIECEs */
	FRAME_PULL,    /* send its next `value` bytes as PIECEs */
	FRAME_PIECE,   /* payload */
	FRAME_PLACED,  /* the oldest grant is written */
	FRAME_END,     /* no more messages */
	FRAME_CLOSE,   /* value: messages received */
	FRAME_CLOSED,  /* the answer, with the same field */
	FRAME_PUT,     /* payload for a region, at address and key */
	FRAME_GET,     /* `value` bytes of a region, at address and key */
	FRAME_REPLY,   /* to PUT; to GET, with payload */
	FRAME_REFUSED, /* to either */
	FRAME_TYPES,
};

struct frame {
	enum frame_type type;
	uint64_t address;
	uint32_t key;
	uint64_t value;
	size_t payload_size;
};

/* A payload arrives in as many parts as the stream cuts it into. Without one, there is one part. */
struct frame_part {
	struct frame frame;
	size_t offset;
	const uint8_t *bytes;
	size_t count;
};

/* All zeroes is a parser at the start of a stream. */
struct parser {
	uint8_t header[MAX_HEADER];
	size_t header_count;
	bool in_payload;
	struct frame frame;
	size_t offset;
};

const char *frame_name(enum frame_type type);

/* Writes all but the payload, and returns its size. */
size_t frame_encode(const struct frame *frame, uint8_t header[MAX_HEADER]);

/* Consumes input. Returns 1 with a part, 0 when the input is used up, or -EPROTO. */
int frame_parse(struct parser *parser, const uint8_t **input, size_t *count,
		struct frame_part *part);

static inline bool part_is_last(const struct frame_part *part)
{
	return part->offset + part->count == part->frame.payload_size;
}

/* Big-endian numbers of `size` bytes. Both advance the cursor. */
void put_number(uint8_t **cursor, uint64_t value, size_t size);
uint64_t get_number(const uint8_t **cursor, size_t size);
