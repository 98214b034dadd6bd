// SPDX-License-Identifier: MIT
#include "mpa.h"

#include <byteswap.h>
#include <isa-l/crc.h>
#include <sys/param.h>

#include "parse.h"

#define LENGTH_SIZE 2
#define CRC_SIZE 4
#define MARKER_SIZE 4
#define MARKER_INTERVAL 512

/* CRC-32C, continued as zlib's crc32() is: from 0. */
static uint32_t crc32c(uint32_t crc, const uint8_t *bytes, size_t count)
{
	return ~crc32_iscsi((uint8_t *)bytes, (int)count, ~crc);
}

static uint32_t load_crc(const uint8_t *bytes)
{
	uint32_t crc;

	memcpy(&crc, bytes, sizeof(crc));
	return le32toh(crc);
}

/* The length field, the segment and its padding: all that comes before the CRC. */
static size_t padded_size(const uint8_t *length_field)
{
	return roundup(LENGTH_SIZE + (size_t)(length_field[0] << 8 | length_field[1]), 4);
}

bool mpa_begins_setup(struct cursor payload)
{
	size_t count = MIN(payload.captured, MPA_KEY_SIZE);

	return count && (!memcmp(payload.at, MPA_REQUEST_KEY, count) ||
			 !memcmp(payload.at, MPA_REPLY_KEY, count));
}

bool mpa_recognise(struct cursor payload, bool *checksummed)
{
	do {
		if (!ddp_is_plausible(payload))
			return false;

		size_t size = padded_size(payload.at);
		const uint8_t *frame = cursor_take(&payload, size + CRC_SIZE);

		if (!frame)
			return false;
		*checksummed = load_crc(frame + size);
		if (*checksummed)
			return load_crc(frame + size) == crc32c(0, frame, size);
	} while (payload.length);
	return true;
}

/* Moves up to `count` bytes into the current frame. */
static void absorb(struct mpa_stream *stream, struct cursor *in, size_t count)
{
	count = MIN(count, in->length);

	size_t present = MIN(count, in->captured);

	if (present && stream->kept == stream->taken) {
		size_t keep = MIN(present, MPA_KEPT_SIZE - stream->kept);

		memcpy(stream->start + stream->kept, in->at, keep);
		stream->kept += keep;
	}
	stream->holed |= present < count;
	stream->taken += count;
	stream->position += count;
	cursor_advance(in, count);
}

static void next_frame(struct mpa_stream *stream, enum mpa_phase phase)
{
	stream->phase = phase;
	stream->taken = 0;
	stream->kept = 0;
	stream->crc = 0;
	stream->holed = false;
}

static void become_iwarp(struct packet *packet)
{
	packet->protocol = PROTOCOL_IWARP;
	packet->payload = (struct cursor){ 0 };
}

static bool take_setup(struct mpa_stream *stream, struct cursor *in, struct packet *packet)
{
	struct cursor whole = *in;
	bool begins_here = !stream->taken;

	if (stream->taken < MPA_SETUP_SIZE)
		absorb(stream, in, MPA_SETUP_SIZE - stream->taken);
	if (stream->kept < MIN(stream->taken, MPA_SETUP_SIZE) ||
	    !mpa_begins_setup(cursor_over(stream->start, stream->kept, 0))) {
		/* With no known start there is no knowing where markers fall. */
		stream->markers = false;
		next_frame(stream, MPA_LOST);
		*in = whole;
		return false;
	}
	if (stream->taken < MPA_SETUP_SIZE)
		return false;

	size_t size = MPA_SETUP_SIZE + (stream->start[18] << 8 | stream->start[19]);

	absorb(stream, in, size - stream->taken);
	if (stream->taken < size)
		return false;
	if (!begins_here)
		whole = cursor_over(stream->start, stream->kept, size);
	cursor_limit(&whole, size);
	become_iwarp(packet);
	parse_mpa(packet, &whole);
	next_frame(stream, MPA_FRAMED);
	stream->position = 0;
	return true;
}

static void add_to_crc(struct mpa_stream *stream, const struct cursor *in, size_t count)
{
	if (count > in->captured)
		stream->holed = true;
	else if (stream->checksummed && !stream->holed)
		stream->crc = crc32c(stream->crc, in->at, count);
}

static void finish_frame(struct mpa_stream *stream, struct packet *packet)
{
	struct cursor segment = cursor_over(stream->start, stream->kept, 0);
	uint16_t length = cursor_be16(&segment);

	cursor_limit(&segment, length);
	become_iwarp(packet);
	parse_ddp(packet, &segment);
	if (stream->checksummed && !stream->holed)
		packet->crc = load_crc(stream->stored_crc) == stream->crc ? CHECK_OK : CHECK_BAD;
	next_frame(stream, packet->malformed && packet->crc != CHECK_OK ? MPA_LOST : MPA_FRAMED);
}

/* Whether a marker points back to the start of the current frame, in either byte order. */
static bool is_marker(const struct mpa_stream *stream, struct cursor in)
{
	uint32_t slack = MARKER_SIZE * (stream->taken / (MARKER_INTERVAL - MARKER_SIZE) + 1);
	uint16_t reserved = cursor_be16(&in);
	uint16_t pointer = cursor_be16(&in);

	return !reserved &&
	       (pointer - stream->taken <= slack || bswap_16(pointer) - stream->taken <= slack);
}

/* The first marker that the two spacings put in different places tells which is in use. */
static void test_spacing(struct mpa_stream *stream, const struct cursor *in)
{
	if (!stream->markers || stream->spacing != MPA_SPACING_UNTESTED || stream->checksummed ||
	    !stream->frames || stream->position % MARKER_INTERVAL || in->captured < MARKER_SIZE)
		return;
	stream->spacing = is_marker(stream, *in) ? MPA_SPACING_STANDARD : MPA_SPACING_WITHOUT_CRCS;
	if (stream->spacing == MPA_SPACING_WITHOUT_CRCS)
		stream->position -= stream->frames * CRC_SIZE;
}

/* Takes one run of bytes that are all alike: marker, length, body or CRC. True at a frame's end. */
static bool take_run(struct mpa_stream *stream, struct cursor *in)
{
	size_t phase = stream->position % MARKER_INTERVAL;
	size_t count = stream->markers ? MIN(in->length, MARKER_INTERVAL - phase) : in->length;

	if (stream->markers && phase < MARKER_SIZE) {
		count = MIN(count, MARKER_SIZE - phase);
		add_to_crc(stream, in, count);
		stream->position += count;
		cursor_advance(in, count);
		return false;
	}

	size_t end = stream->taken < LENGTH_SIZE ? LENGTH_SIZE : padded_size(stream->start);

	if (stream->taken < end) {
		count = MIN(count, end - stream->taken);
		add_to_crc(stream, in, count);
		absorb(stream, in, count);
		if (stream->kept < MIN(stream->taken, LENGTH_SIZE))
			next_frame(stream, MPA_LOST);
		return false;
	}

	count = MIN(count, end + CRC_SIZE - stream->taken);
	if (count <= in->captured)
		memcpy(stream->stored_crc + (stream->taken - end), in->at, count);
	absorb(stream, in, count);
	if (stream->spacing == MPA_SPACING_WITHOUT_CRCS)
		stream->position -= count;
	return stream->taken == end + CRC_SIZE;
}

static bool can_resume(const struct mpa_stream *stream, struct cursor in)
{
	if (stream->markers && stream->position % MARKER_INTERVAL == 0)
		cursor_advance(&in, MARKER_SIZE);
	return ddp_is_plausible(in);
}

bool mpa_take(struct mpa_stream *stream, struct cursor *in, struct packet *packet)
{
	if (stream->phase == MPA_SETUP && in->length && take_setup(stream, in, packet))
		return true;
	if (stream->phase == MPA_LOST && can_resume(stream, *in))
		stream->phase = MPA_FRAMED;

	while (stream->phase == MPA_FRAMED && in->length) {
		test_spacing(stream, in);
		if (take_run(stream, in)) {
			stream->frames++;
			finish_frame(stream, packet);
			return true;
		}
	}
	stream->position += in->length;
	cursor_advance(in, in->length);
	return false;
}
