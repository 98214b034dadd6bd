// SPDX-License-Identifier: MIT
/* Tells a file's format, and reads the two that are mere lists of records: pcap and ERF. */
#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/count.h"
#include "format.h"
#include "reading.h"

bool reader_fail(struct capfile_reader *reader, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	size_t length = vsnprintf(reader->error, sizeof(reader->error), format, args);

	va_end(args);
	if (reader->frames && length < sizeof(reader->error))
		snprintf(reader->error + length, sizeof(reader->error) - length,
			 ", after frame %" PRIu64, reader->frames);
	return false;
}

bool reader_ended(struct capfile_reader *reader, bool between_records)
{
	const struct input *input = &reader->input;

	if (input->stopped)
		return false;
	if (input->error)
		return reader_fail(reader, "%s", input->error);
	if (!between_records || input->start < input->end)
		return reader_fail(reader,
				   "the file is truncated: it is cut short inside a record");
	return false;
}

struct known_interface *reader_add_interface(struct capfile_reader *reader, uint32_t link_type,
					     uint32_t snap_length)
{
	if (reader->interface_count == CAPFILE_MAX_INTERFACES) {
		reader_fail(reader, "more than %d interfaces", CAPFILE_MAX_INTERFACES);
		return NULL;
	}

	struct known_interface *added = &reader->interfaces[reader->interface_count++];

	*added = (struct known_interface){
		.described = { .link_type = link_type, .snap_length = snap_length },
		.statistics = { CAPFILE_UNKNOWN, CAPFILE_UNKNOWN },
		.ticks_per_second = 1000000,
	};
	return added;
}

static bool pcap_read(struct capfile_reader *reader, struct frame *frame)
{
	const struct known_interface *interface = reader->interfaces;
	size_t header_size = reader->record_header_size;
	const uint8_t *record = input_peek(&reader->input, header_size);

	if (!record)
		return reader_ended(reader, true);
	frame->captured = load32(reader, record + 8);
	if (frame->captured > CAPFILE_MAX_FRAME)
		return reader_fail(reader,
				   "the file is damaged: a frame of %u bytes (the limit is %d)",
				   frame->captured, CAPFILE_MAX_FRAME);
	record = input_peek(&reader->input, header_size + frame->captured);
	if (!record)
		return reader_ended(reader, false);
	input_consume(&reader->input, header_size + frame->captured);

	frame->time = load32(reader, record) * SECOND +
		      load32(reader, record + 4) *
			      (interface->ticks_per_second == SECOND ? 1ULL : 1000ULL);
	frame->length = load32(reader, record + 12);
	frame->data = record + header_size;
	frame->link_type = interface->described.link_type;
	return true;
}

static bool is_pcap_magic(uint32_t magic)
{
	return magic == PCAP_MAGIC_MICROSECONDS || magic == PCAP_MAGIC_NANOSECONDS ||
	       magic == PCAP_MAGIC_MODIFIED;
}

static bool pcap_start(struct capfile_reader *reader)
{
	const uint8_t *header = input_peek(&reader->input, PCAP_HEADER_SIZE);

	if (!header)
		return reader_ended(reader, false);
	input_consume(&reader->input, PCAP_HEADER_SIZE);
	reader->swapped = !is_pcap_magic(load32(reader, header));

	uint32_t magic = load32(reader, header);
	/* The link type's upper bits tell of a frame check sequence. */
	struct known_interface *interface = reader_add_interface(
		reader, load32(reader, header + 20) & 0xffff, load32(reader, header + 16));

	if (magic == PCAP_MAGIC_NANOSECONDS)
		interface->ticks_per_second = SECOND;
	reader->record_header_size = PCAP_RECORD_SIZE + (magic == PCAP_MAGIC_MODIFIED ? 8 : 0);
	reader->read = pcap_read;
	return true;
}

static size_t erf_record_size(const uint8_t *header)
{
	return header[10] << 8 | header[11];
}

static bool erf_read(struct capfile_reader *reader, struct frame *frame)
{
	const uint8_t *record = input_peek(&reader->input, ERF_HEADER_SIZE);

	if (!record)
		return reader_ended(reader, true);

	size_t size = erf_record_size(record);

	if (size < ERF_HEADER_SIZE)
		return reader_fail(reader, "the file is damaged: a record of %zu bytes", size);
	frame->data = input_peek(&reader->input, size);
	if (!frame->data)
		return reader_ended(reader, false);
	input_consume(&reader->input, size);
	frame->captured = size;
	frame->link_type = LINK_ERF;
	return true;
}

/* ERF has no magic number, so only a first record of a likely type and size tells it. */
static bool looks_like_erf(const uint8_t *header)
{
	static const uint8_t provenance_type = 27;
	uint8_t type = header[8] & ~ERF_MORE_HEADERS;
	size_t size = erf_record_size(header);
	size_t wire_length = header[14] << 8 | header[15];

	if (type != ERF_TYPE_ETHERNET && type != ERF_TYPE_INFINIBAND && type != provenance_type)
		return false;
	return wire_length && size > ERF_HEADER_SIZE && size <= wire_length + 128;
}

static bool refuse(struct capfile_reader *reader, const uint8_t *magic)
{
	static const struct {
		char magic[4];
		const char *program;
	} compressors[] = {
		{ "\x28\xb5\x2f", "zstd" },
		{ "\x04\x22\x4d", "lz4" },
		{ "\xfd\x37\x7a", "xz" },
		{ "BZh", "bzip2" },
	};

	for (size_t i = 0; i < COUNT(compressors); i++) {
		if (!memcmp(magic, compressors[i].magic, 3))
			return reader_fail(reader, "compressed with %s: pipe it through %s -dc",
					   compressors[i].program, compressors[i].program);
	}
	return reader_fail(reader, "not a capture file: neither pcap, pcapng nor ERF");
}

static bool start(struct capfile_reader *reader)
{
	struct input *input = &reader->input;
	const uint8_t *magic = input_peek(input, 4);

	if (!magic && (input->error || input->stopped))
		return reader_ended(reader, true);
	if (!magic)
		return reader_fail(reader, "not a capture file: it is %s",
				   input->end ? "too short" : "empty");

	uint32_t word = load32(reader, magic);

	if (is_pcap_magic(word) || is_pcap_magic(bswap_32(word)))
		return pcap_start(reader);
	if (word == BLOCK_SECTION) {
		reader->read = pcapng_read;
		return true;
	}

	const uint8_t *header = input_peek(input, ERF_HEADER_SIZE);

	if (!header || !looks_like_erf(header))
		return refuse(reader, input_peek(input, 4));
	reader->read = erf_read;
	return reader_add_interface(reader, LINK_ERF, 0);
}

bool capfile_has_magic(const uint8_t start[4])
{
	uint32_t word;

	memcpy(&word, start, sizeof(word));
	return is_pcap_magic(word) || is_pcap_magic(bswap_32(word)) || word == BLOCK_SECTION ||
	       (start[0] == 0x1f && start[1] == 0x8b);
}

/* An ERF record has a time of its own, finer than that of a pcap record around it. */
static void take_erf_time(struct frame *frame)
{
	uint64_t time;

	if (frame->captured < ERF_HEADER_SIZE)
		return;
	memcpy(&time, frame->data, sizeof(time));
	time = le64toh(time);
	if (time)
		frame->time = (time >> 32) * SECOND +
			      (((time & UINT32_MAX) * SECOND + (1ULL << 31)) >> 32);
}

bool capfile_read(struct capfile_reader *reader, struct frame *frame)
{
	*frame = (struct frame){ 0 };
	if (reader->error[0] || (!reader->read && !start(reader)) || !reader->read(reader, frame))
		return false;
	frame->number = ++reader->frames;
	if (frame->length < frame->captured)
		frame->length = frame->captured;
	if (frame->link_type == LINK_ERF)
		take_erf_time(frame);
	return true;
}

struct capfile_reader *capfile_open(int fd, bool (*before_read)(void *context), void *context)
{
	struct capfile_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->input = (struct input){ .fd = fd, .before_read = before_read, .context = context };
	/* Only the entries in use are ever touched, and so take memory. */
	reader->interfaces = malloc(CAPFILE_MAX_INTERFACES * sizeof(*reader->interfaces));
	if (reader->interfaces && input_open(&reader->input))
		return reader;
	capfile_close(reader);
	return NULL;
}

void capfile_close(struct capfile_reader *reader)
{
	input_close(&reader->input);
	buf_free(&reader->comment);
	free(reader->interfaces);
	free(reader);
}

const char *capfile_error(const struct capfile_reader *reader)
{
	return reader->error[0] ? reader->error : NULL;
}

uint32_t capfile_interface_count(const struct capfile_reader *reader)
{
	return reader->interface_count;
}

const struct capfile_interface *capfile_interface(const struct capfile_reader *reader,
						  uint32_t index)
{
	return &reader->interfaces[index].described;
}

struct capfile_statistics capfile_statistics(const struct capfile_reader *reader, uint32_t index)
{
	const struct known_interface *interface = &reader->interfaces[index];
	struct capfile_statistics statistics = interface->statistics;

	if (statistics.dropped == CAPFILE_UNKNOWN && interface->dropped_between_frames)
		statistics.dropped = interface->dropped_between_frames;
	return statistics;
}
