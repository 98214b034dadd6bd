/* SPDX-License-Identifier: MIT */
/* What the readers of each format share. */
#pragma once

#include <byteswap.h>

#include "input.h"
#include "reader.h"
#include "text/buf.h"

struct known_interface {
	struct capfile_interface described;
	struct capfile_statistics statistics;
	uint64_t dropped_between_frames;
	uint64_t ticks_per_second;
	uint64_t offset_seconds;
};

struct capfile_reader {
	struct input input;
	bool (*read)(struct capfile_reader *reader, struct frame *frame);
	bool swapped;
	size_t record_header_size; /* pcap */
	uint64_t frames;
	struct known_interface *interfaces;
	uint32_t interface_count;
	uint32_t section_start; /* the first interface of the current pcapng section */
	struct buf comment;
	char error[160];
};

/* Both return false, for the caller to return. */
bool reader_fail(struct capfile_reader *reader, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* The input ended: which is a fault unless it was between records. */
bool reader_ended(struct capfile_reader *reader, bool between_records);

/* NULL, after reader_fail(), if there are too many. */
struct known_interface *reader_add_interface(struct capfile_reader *reader, uint32_t link_type,
					     uint32_t snap_length);

bool pcapng_read(struct capfile_reader *reader, struct frame *frame);

static inline uint16_t load16(const struct capfile_reader *reader, const uint8_t *bytes)
{
	uint16_t value;

	memcpy(&value, bytes, sizeof(value));
	return reader->swapped ? bswap_16(value) : value;
}

static inline uint32_t load32(const struct capfile_reader *reader, const uint8_t *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return reader->swapped ? bswap_32(value) : value;
}

static inline uint64_t load64(const struct capfile_reader *reader, const uint8_t *bytes)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return reader->swapped ? bswap_64(value) : value;
}
