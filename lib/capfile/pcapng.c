// SPDX-License-Identifier: MIT
/* Reads pcapng's blocks. */
#include <stdio.h>
#include <sys/param.h>

#include "format.h"
#include "reading.h"

/* A block's type and length, and its length again at the end. */
#define BLOCK_OVERHEAD 12

struct span {
	const uint8_t *at;
	size_t length;
};

static bool damaged(struct capfile_reader *reader, const char *what)
{
	return reader_fail(reader, "the file is damaged: %s", what);
}

/* What follows `offset` bytes and their padding. */
static struct span after(struct span span, size_t offset)
{
	offset = MIN(roundup(offset, 4), span.length);
	return (struct span){ span.at + offset, span.length - offset };
}

/* OPTION_END after the last one, or at one that overruns its block. */
static uint16_t next_option(const struct capfile_reader *reader, struct span *options,
			    struct span *value)
{
	if (options->length < 4)
		return OPTION_END;

	uint16_t code = load16(reader, options->at);

	*value = (struct span){ options->at + 4, load16(reader, options->at + 2) };
	if (value->length > options->length - 4)
		return OPTION_END;
	*options = after(*options, 4 + value->length);
	return code;
}

/* 0 if it does not fit in 64 bits. */
static uint64_t ticks_per_second(uint8_t resolution)
{
	uint64_t ticks = 1;

	for (int i = 0; i < (resolution & 0x7f); i++) {
		if (__builtin_mul_overflow(ticks, resolution & 0x80 ? 2 : 10, &ticks))
			return 0;
	}
	return ticks;
}

static uint64_t to_nanoseconds(const struct known_interface *interface, uint64_t ticks)
{
	uint64_t rate = interface->ticks_per_second;
	uint64_t offset = interface->offset_seconds * SECOND;

	if (rate == SECOND)
		return offset + ticks;

	uint64_t whole = ticks / rate * SECOND;
	uint64_t fraction = ticks % rate;

	while (rate > UINT64_MAX / SECOND) {
		unsigned int base = rate % 10 ? 2 : 10;

		rate /= base;
		fraction /= base;
	}
	return offset + whole + fraction * SECOND / rate;
}

static void copy_text(char *to, size_t size, struct span text)
{
	snprintf(to, size, "%.*s", (int)text.length, (const char *)text.at);
}

static bool read_interface(struct capfile_reader *reader, struct span body)
{
	if (body.length < 8)
		return damaged(reader, "an interface block is too short");

	struct known_interface *interface =
		reader_add_interface(reader, load16(reader, body.at), load32(reader, body.at + 4));

	if (!interface)
		return false;

	struct capfile_interface *described = &interface->described;
	struct span options = after(body, 8);
	struct span value;

	for (uint16_t code; (code = next_option(reader, &options, &value));) {
		if (code == OPTION_INTERFACE_NAME)
			copy_text(described->name, sizeof(described->name), value);
		else if (code == OPTION_INTERFACE_DESCRIPTION)
			copy_text(described->description, sizeof(described->description), value);
		else if (code == OPTION_INTERFACE_RESOLUTION && value.length == 1)
			interface->ticks_per_second = ticks_per_second(value.at[0]);
		else if (code == OPTION_INTERFACE_TIME_OFFSET && value.length == 8)
			interface->offset_seconds = load64(reader, value.at);
	}
	return interface->ticks_per_second || damaged(reader, "an impossible time resolution");
}

static struct known_interface *find_interface(struct capfile_reader *reader, uint32_t id)
{
	if (id >= reader->interface_count - reader->section_start)
		return NULL;
	return &reader->interfaces[reader->section_start + id];
}

static void read_statistics(struct capfile_reader *reader, struct span body)
{
	struct known_interface *interface =
		body.length >= 12 ? find_interface(reader, load32(reader, body.at)) : NULL;
	struct capfile_statistics found = { CAPFILE_UNKNOWN, CAPFILE_UNKNOWN };
	struct span options = after(body, 12);
	struct span value;

	for (uint16_t code; (code = next_option(reader, &options, &value));) {
		if (value.length != 8)
			continue;
		if (code == OPTION_STATISTICS_RECEIVED) {
			found.received = load64(reader, value.at);
		} else if (code == OPTION_STATISTICS_INTERFACE_DROPS ||
			   code == OPTION_STATISTICS_SYSTEM_DROPS) {
			if (found.dropped == CAPFILE_UNKNOWN)
				found.dropped = 0;
			found.dropped += load64(reader, value.at);
		}
	}
	if (interface)
		interface->statistics = found;
}

static void read_packet_options(struct capfile_reader *reader, struct span options,
				struct frame *frame)
{
	struct buf *comment = &reader->comment;
	struct span value;

	comment->length = 0;
	for (uint16_t code; (code = next_option(reader, &options, &value));) {
		if (code == OPTION_COMMENT) {
			if (comment->length)
				buf_char(comment, '\n');
			buf_bytes(comment, value.at, value.length);
		} else if (code == OPTION_PACKET_FLAGS && value.length == 4) {
			frame->direction = (load32(reader, value.at) & 3) % 3;
		} else if (code == OPTION_PACKET_DROPS && value.length == 8) {
			reader->interfaces[frame->interface].dropped_between_frames +=
				load64(reader, value.at);
		}
	}
	frame->comment = comment->data;
	frame->comment_length = comment->length;
}

static bool read_packet(struct capfile_reader *reader, uint32_t type, struct span body,
			struct frame *frame)
{
	size_t header_size = type == BLOCK_SIMPLE_PACKET ? 4 : 20;

	if (body.length < header_size)
		return damaged(reader, "a packet block is too short");

	uint32_t id = type == BLOCK_PACKET     ? load32(reader, body.at) :
		      type == BLOCK_OLD_PACKET ? load16(reader, body.at) :
						 0;
	const struct known_interface *interface = find_interface(reader, id);
	struct span data = after(body, header_size);

	if (!interface)
		return damaged(reader, "a packet from an interface that was not described");
	frame->interface = interface - reader->interfaces;
	frame->link_type = interface->described.link_type;
	frame->data = data.at;
	frame->length = load32(reader, body.at + header_size - 4);
	if (type == BLOCK_SIMPLE_PACKET) {
		uint32_t snap_length = interface->described.snap_length;

		frame->captured = snap_length ? MIN(snap_length, frame->length) : frame->length;
	} else {
		uint64_t high = load32(reader, body.at + 4);

		frame->time = to_nanoseconds(interface, high << 32 | load32(reader, body.at + 8));
		frame->captured = load32(reader, body.at + 12);
	}
	if (frame->captured > MIN(data.length, CAPFILE_MAX_FRAME))
		return damaged(reader, "a frame is longer than its block, or than 256 KiB");
	read_packet_options(reader, after(data, frame->captured), frame);
	return true;
}

/* Each section may have a byte order of its own, and numbers its interfaces afresh. */
static bool start_section(struct capfile_reader *reader)
{
	const uint8_t *header = input_peek(&reader->input, 16);

	if (!header)
		return reader_ended(reader, false);
	if (load32(reader, header + 8) != PCAPNG_BYTE_ORDER)
		reader->swapped = !reader->swapped;
	if (load32(reader, header + 8) != PCAPNG_BYTE_ORDER)
		return damaged(reader, "a section has no byte order mark");
	if (load16(reader, header + 12) != 1)
		return reader_fail(reader, "unknown pcapng version %u",
				   load16(reader, header + 12));
	reader->section_start = reader->interface_count;
	return true;
}

static bool is_packet(uint32_t type)
{
	return type == BLOCK_PACKET || type == BLOCK_SIMPLE_PACKET || type == BLOCK_OLD_PACKET;
}

/* Passes a block. Its body is given only if it is of a type that is read. */
static bool next_block(struct capfile_reader *reader, uint32_t *type, struct span *body)
{
	struct input *input = &reader->input;
	const uint8_t *block = input_peek(input, BLOCK_OVERHEAD);

	if (!block)
		return reader_ended(reader, true);
	*type = load32(reader, block);
	if (*type == BLOCK_SECTION && !start_section(reader))
		return false;

	uint32_t size = load32(reader, input_peek(input, BLOCK_OVERHEAD) + 4);
	bool wanted = is_packet(*type) || *type == BLOCK_INTERFACE || *type == BLOCK_STATISTICS;

	if (size < BLOCK_OVERHEAD || size % 4 || (wanted && size > INPUT_MAX_PEEK))
		return damaged(reader, "a block has an impossible length");
	if (!wanted)
		return input_skip(input, size) || reader_ended(reader, false);
	block = input_peek(input, size);
	if (!block)
		return reader_ended(reader, false);
	if (load32(reader, block + size - 4) != size)
		return damaged(reader, "a block's two lengths differ");
	input_consume(input, size);
	*body = (struct span){ block + 8, size - BLOCK_OVERHEAD };
	return true;
}

bool pcapng_read(struct capfile_reader *reader, struct frame *frame)
{
	uint32_t type = 0;
	struct span body = { 0 };

	while (next_block(reader, &type, &body)) {
		if (is_packet(type))
			return read_packet(reader, type, body, frame);
		if (type == BLOCK_INTERFACE && !read_interface(reader, body))
			return false;
		if (type == BLOCK_STATISTICS)
			read_statistics(reader, body);
		/* Wireshark gives these a frame number too. */
		if (type == BLOCK_JOURNAL || type == BLOCK_CUSTOM || type == BLOCK_CUSTOM_LOCAL)
			reader->frames++;
	}
	return false;
}
