// SPDX-License-Identifier: MIT
#include "conn/frame.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "core/error.h"

/* Four bits of type, and twenty of payload size. */
#define PREFIX_SIZE 3
#define SIZE_BITS 20

#define ADDRESS_SIZE 8
#define KEY_SIZE 4
#define VALUE_SIZE 8

static const struct layout {
	const char *name;
	bool has_location; /* address and key */
	bool has_value;
	bool has_payload;
} layouts[FRAME_TYPES] = {
	/* Its payload is ignored: room for a later version to say more. */
	[FRAME_HELLO] = { "HELLO", .has_location = true, .has_value = true, .has_payload = true },
	[FRAME_MESSAGE] = { "MESSAGE", .has_payload = true },
	[FRAME_CREDIT] = { "CREDIT", .has_value = true },
	[FRAME_OFFER] = { "OFFER", .has_value = true },
	[FRAME_GRANT] = { "GRANT", .has_location = true, .has_value = true },
	[FRAME_PULL] = { "PULL", .has_value = true },
	[FRAME_PIECE] = { "PIECE", .has_payload = true },
	[FRAME_PLACED] = { "PLACED" },
	[FRAME_END] = { "END" },
	[FRAME_CLOSE] = { "CLOSE", .has_value = true },
	[FRAME_CLOSED] = { "CLOSED", .has_value = true },
	[FRAME_PUT] = { "PUT", .has_location = true, .has_payload = true },
	[FRAME_GET] = { "GET", .has_location = true, .has_value = true },
	[FRAME_REPLY] = { "REPLY", .has_payload = true },
	[FRAME_REFUSED] = { "REFUSED" },
};

_Static_assert(FRAME_TYPES == 1 << (PREFIX_SIZE * 8 - SIZE_BITS), "every type must have a layout");
_Static_assert(MAX_HEADER == PREFIX_SIZE + ADDRESS_SIZE + KEY_SIZE + VALUE_SIZE,
	       "a HELLO must fit");

const char *frame_name(enum frame_type type)
{
	return layouts[type].name;
}

void put_number(uint8_t **cursor, uint64_t value, size_t size)
{
	while (size--)
		*(*cursor)++ = value >> size * 8;
}

uint64_t get_number(const uint8_t **cursor, size_t size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | *(*cursor)++;
	return value;
}

size_t frame_encode(const struct frame *frame, uint8_t header[MAX_HEADER])
{
	const struct layout *layout = &layouts[frame->type];
	uint8_t *cursor = header;

	put_number(&cursor, (uint64_t)frame->type << SIZE_BITS | frame->payload_size, PREFIX_SIZE);
	if (layout->has_location) {
		put_number(&cursor, frame->address, ADDRESS_SIZE);
		put_number(&cursor, frame->key, KEY_SIZE);
	}
	if (layout->has_value)
		put_number(&cursor, frame->value, VALUE_SIZE);
	return cursor - header;
}

static size_t header_size(uint8_t first_byte)
{
	const struct layout *layout = &layouts[first_byte >> 4];

	return PREFIX_SIZE + (layout->has_location ? ADDRESS_SIZE + KEY_SIZE : 0) +
	       (layout->has_value ? VALUE_SIZE : 0);
}

static int decode(const uint8_t *cursor, struct frame *frame)
{
	uint64_t prefix = get_number(&cursor, PREFIX_SIZE);

	*frame = (struct frame){
		.type = prefix >> SIZE_BITS,
		.payload_size = prefix & ((1 << SIZE_BITS) - 1),
	};

	const struct layout *layout = &layouts[frame->type];

	if (!layout->name)
		return fail(EPROTO, "the peer sent a frame of no known type");
	if (frame->payload_size > (layout->has_payload ? MAX_PAYLOAD : 0))
		return fail(EPROTO, "the peer sent %s with %zu bytes of payload", layout->name,
			    frame->payload_size);
	if (layout->has_location) {
		frame->address = get_number(&cursor, ADDRESS_SIZE);
		frame->key = get_number(&cursor, KEY_SIZE);
	}
	if (layout->has_value)
		frame->value = get_number(&cursor, VALUE_SIZE);
	return 0;
}

/* Returns whether the header is whole. */
static bool collect_header(struct parser *parser, const uint8_t **input, size_t *count)
{
	size_t size = header_size(parser->header_count ? parser->header[0] : **input);
	size_t taken = MIN(size - parser->header_count, *count);

	memcpy(parser->header + parser->header_count, *input, taken);
	parser->header_count += taken;
	*input += taken;
	*count -= taken;
	return parser->header_count == size;
}

int frame_parse(struct parser *parser, const uint8_t **input, size_t *count,
		struct frame_part *part)
{
	if (!parser->in_payload) {
		if (!*count || !collect_header(parser, input, count))
			return 0;

		int err = decode(parser->header, &parser->frame);

		if (err)
			return err;
		parser->header_count = 0;
		parser->offset = 0;
		parser->in_payload = true;
	}
	if (!*count && parser->frame.payload_size)
		return 0;

	*part = (struct frame_part){
		.frame = parser->frame,
		.offset = parser->offset,
		.bytes = *input,
		.count = MIN(*count, parser->frame.payload_size - parser->offset),
	};
	*input += part->count;
	*count -= part->count;
	parser->offset += part->count;
	parser->in_payload = !part_is_last(part);
	return 1;
}
