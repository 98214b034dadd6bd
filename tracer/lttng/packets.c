// SPDX-License-Identifier: MIT
#include "packets.h"

#include <byteswap.h>
#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define PACKET_MAGIC 0xc1fc1fc1
#define METADATA_MAGIC 0x75d11d57
#define INDEX_MAGIC 0xc1f1dcc1

struct packet_header {
	uint32_t magic;
	uint8_t uuid[16];
	uint32_t stream_id;
	uint64_t stream_instance_id;
	uint64_t timestamp_begin;
	uint64_t timestamp_end;
	uint64_t content_bits;
	uint64_t packet_bits;
};

struct __attribute__((packed)) metadata_header {
	uint32_t magic;
	uint8_t uuid[16];
	uint32_t checksum;
	uint32_t content_bits;
	uint32_t packet_bits;
	uint8_t schemes_and_version[5];
};

/* An index file is this header and then an entry for each packet, all big-endian. */
struct index_header {
	uint32_t magic;
	uint32_t major;
	uint32_t minor;
	uint32_t entry_size;
};

struct index_entry {
	uint64_t offset;
	uint64_t packet_bits;
	uint64_t content_bits;
	uint64_t timestamp_begin;
	uint64_t timestamp_end;
	uint64_t events_discarded;
	uint64_t stream_id;
	uint64_t stream_instance_id; /* this and the next are there from version 1.1 on */
	uint64_t sequence_number;
};

/* The length of a packet with `left` bytes to the end of the file, or 0 if it is not whole. */
static off_t checked_length(uint64_t content_bits, uint64_t packet_bits, size_t header, off_t left)
{
	bool sound = content_bits >= 8 * header && content_bits <= packet_bits &&
		     packet_bits % 8 == 0 && packet_bits / 8 <= (uint64_t)left;

	return sound ? (off_t)(packet_bits / 8) : 0;
}

static off_t read_packet(struct packet_header *header, int fd, off_t at, off_t left)
{
	if (pread(fd, header, sizeof(*header), at) != sizeof(*header))
		return 0;
	if (header->magic == bswap_32(PACKET_MAGIC)) {
		header->timestamp_begin = bswap_64(header->timestamp_begin);
		header->timestamp_end = bswap_64(header->timestamp_end);
		header->content_bits = bswap_64(header->content_bits);
		header->packet_bits = bswap_64(header->packet_bits);
	} else if (header->magic != PACKET_MAGIC) {
		return 0;
	}
	return checked_length(header->content_bits, header->packet_bits, sizeof(*header), left);
}

static off_t whole_stream(int fd, off_t size)
{
	struct packet_header header;
	off_t end = 0;

	for (off_t length; (length = read_packet(&header, fd, end, size - end));)
		end += length;
	return end;
}

static bool ends_a_declaration(int fd, off_t end)
{
	char text[4];

	return pread(fd, text, sizeof(text), end - (off_t)sizeof(text)) == sizeof(text) &&
	       !memcmp(text, "};\n\n", sizeof(text));
}

static off_t whole_metadata(int fd, off_t size)
{
	struct metadata_header header;
	off_t whole = 0;

	for (off_t at = 0, length; pread(fd, &header, sizeof(header), at) == sizeof(header);
	     at += length) {
		/* Plain text, or another byte order, is left to the library. */
		if (header.magic != METADATA_MAGIC)
			return at ? whole : size;
		length = checked_length(header.content_bits, header.packet_bits, sizeof(header),
					size - at);
		if (!length)
			break;
		if (ends_a_declaration(fd, at + header.content_bits / 8))
			whole = at + length;
	}
	return whole;
}

off_t whole_packets(const char *name, int fd, off_t size)
{
	return strcmp(name, "metadata") ? whole_stream(fd, size) : whole_metadata(fd, size);
}

bool index_matches(int index, int stream, off_t size)
{
	struct index_header header;
	struct packet_header packet;
	struct index_entry entry;

	if (pread(index, &header, sizeof(header), 0) != sizeof(header))
		return false;

	ssize_t entry_size =
		header.minor ? sizeof(entry) : offsetof(struct index_entry, stream_instance_id);
	off_t place = sizeof(header);

	if (be32toh(header.magic) != INDEX_MAGIC || be32toh(header.major) != 1 ||
	    be32toh(header.entry_size) != entry_size)
		return false;
	for (off_t at = 0, length; (length = read_packet(&packet, stream, at, size - at));
	     at += length, place += entry_size) {
		if (pread(index, &entry, entry_size, place) != entry_size ||
		    be64toh(entry.offset) != (uint64_t)at ||
		    be64toh(entry.packet_bits) != packet.packet_bits ||
		    be64toh(entry.content_bits) != packet.content_bits ||
		    be64toh(entry.timestamp_begin) != packet.timestamp_begin ||
		    be64toh(entry.timestamp_end) != packet.timestamp_end)
			return false;
	}
	return pread(index, &entry, 1, place) == 0;
}
