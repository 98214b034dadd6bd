// SPDX-License-Identifier: MIT
#include "writer.h"

#include <endian.h>
#include <strings.h>
#include <sys/param.h>

#include "format.h"

#define ERF_VARYING_LENGTH 0x04

enum capfile_format capfile_format_of(const char *path)
{
	const char *extension = strrchr(path, '.');

	if (extension && (!strcasecmp(extension, ".pcap") || !strcasecmp(extension, ".cap") ||
			  !strcasecmp(extension, ".dmp")))
		return CAPFILE_PCAP;
	return CAPFILE_PCAPNG;
}

static void put16(struct buf *out, uint16_t value)
{
	buf_bytes(out, &value, sizeof(value));
}

static void put32(struct buf *out, uint32_t value)
{
	buf_bytes(out, &value, sizeof(value));
}

static void put_time(struct buf *out, uint64_t time)
{
	put32(out, time >> 32);
	put32(out, time & UINT32_MAX);
}

static void pad(struct buf *out, size_t length)
{
	memset(buf_reserve(out, 4), 0, 4);
	out->length += -length % 4;
}

static void put_option(struct buf *out, uint16_t code, const void *value, size_t length)
{
	length = MIN(length, UINT16_MAX);
	if (!length)
		return;
	put16(out, code);
	put16(out, length);
	buf_bytes(out, value, length);
	pad(out, length);
}

static size_t begin_block(struct buf *out, uint32_t type)
{
	put32(out, type);
	put32(out, 0);
	return out->length - 8;
}

static void end_block(struct buf *out, size_t start, bool has_options)
{
	if (has_options)
		put32(out, OPTION_END);

	uint32_t size = out->length + 4 - start;

	put32(out, size);
	memcpy(out->data + start + 4, &size, sizeof(size));
}

void capfile_begin(struct capfile_writer *writer, enum capfile_format format,
		   const char *application)
{
	struct buf *out = &writer->out;

	writer->format = format;
	writer->declared = 0;
	memset(writer->ids, 0, sizeof(writer->ids));
	if (format == CAPFILE_PCAP)
		return; /* its header needs the link type */

	size_t block = begin_block(out, BLOCK_SECTION);

	put32(out, PCAPNG_BYTE_ORDER);
	put16(out, 1);
	put16(out, 0);
	put_time(out, UINT64_MAX); /* the section's length is not known */
	put_option(out, OPTION_SECTION_APPLICATION, application, strlen(application));
	end_block(out, block, true);
}

static void put_pcap_header(struct buf *out, uint32_t link_type)
{
	put32(out, PCAP_MAGIC_NANOSECONDS);
	put16(out, 2);
	put16(out, 4);
	put32(out, 0);
	put32(out, 0);
	/* Readers cut frames to this, and later interfaces may have longer ones than the first. */
	put32(out, CAPFILE_MAX_FRAME);
	put32(out, link_type);
}

static void put_interface(struct buf *out, uint32_t link_type,
			  const struct capfile_interface *interface)
{
	static const uint8_t nanoseconds = 9;
	size_t block = begin_block(out, BLOCK_INTERFACE);
	bool wrapped = link_type != interface->link_type;

	put16(out, link_type);
	put16(out, 0);
	put32(out, wrapped ? CAPFILE_MAX_FRAME : interface->snap_length);
	put_option(out, OPTION_INTERFACE_NAME, interface->name, strlen(interface->name));
	put_option(out, OPTION_INTERFACE_DESCRIPTION, interface->description,
		   strlen(interface->description));
	put_option(out, OPTION_INTERFACE_RESOLUTION, &nanoseconds, 1);
	end_block(out, block, true);
}

bool capfile_declare(struct capfile_writer *writer, uint32_t index,
		     const struct capfile_interface *interface)
{
	uint32_t link_type = interface->link_type;

	if (writer->ids[index])
		return true;
	if (link_type == LINK_INFINIBAND)
		link_type = LINK_ERF;

	if (writer->format == CAPFILE_PCAPNG)
		put_interface(&writer->out, link_type, interface);
	else if (!writer->declared)
		put_pcap_header(&writer->out, link_type);
	else if (link_type != writer->link_type)
		return false;
	writer->link_type = link_type;
	writer->ids[index] = ++writer->declared;
	return true;
}

static void put_erf_header(struct buf *out, const struct frame *frame, uint32_t captured)
{
	uint64_t fraction = ((frame->time % SECOND << 32) + SECOND / 2) / SECOND;
	uint64_t time = htole64(frame->time / SECOND << 32 | fraction);

	buf_bytes(out, &time, sizeof(time));
	buf_char(out, ERF_TYPE_INFINIBAND);
	buf_char(out, ERF_VARYING_LENGTH);
	put16(out, htobe16(ERF_HEADER_SIZE + captured));
	put16(out, 0);
	put16(out, htobe16(MIN(frame->length, UINT16_MAX)));
}

/* Both formats have the two lengths, then the bytes. Returns how many those are. */
static size_t put_frame(struct buf *out, const struct frame *frame)
{
	uint32_t wrapping = frame->link_type == LINK_INFINIBAND ? ERF_HEADER_SIZE : 0;
	uint32_t captured =
		wrapping ? MIN(frame->captured, UINT16_MAX - wrapping) : frame->captured;

	put32(out, wrapping + captured);
	put32(out, wrapping + frame->length);
	if (wrapping)
		put_erf_header(out, frame, captured);
	buf_bytes(out, frame->data, captured);
	return wrapping + captured;
}

void capfile_write(struct capfile_writer *writer, const struct frame *frame)
{
	struct buf *out = &writer->out;

	if (writer->format == CAPFILE_PCAP) {
		put32(out, frame->time / SECOND);
		put32(out, frame->time % SECOND);
		put_frame(out, frame);
		return;
	}

	size_t block = begin_block(out, BLOCK_PACKET);
	uint32_t flags = frame->direction;

	put32(out, writer->ids[frame->interface] - 1);
	put_time(out, frame->time);
	pad(out, put_frame(out, frame));
	put_option(out, OPTION_COMMENT, frame->comment, frame->comment_length);
	if (flags)
		put_option(out, OPTION_PACKET_FLAGS, &flags, sizeof(flags));
	end_block(out, block, flags || frame->comment_length);
}

void capfile_write_statistics(struct capfile_writer *writer, uint32_t index, uint64_t time,
			      struct capfile_statistics statistics)
{
	struct buf *out = &writer->out;

	if (writer->format == CAPFILE_PCAP || !writer->ids[index])
		return;

	size_t block = begin_block(out, BLOCK_STATISTICS);

	put32(out, writer->ids[index] - 1);
	put_time(out, time);
	if (statistics.received != CAPFILE_UNKNOWN)
		put_option(out, OPTION_STATISTICS_RECEIVED, &statistics.received, 8);
	/* Of the two kinds of drop, this is the one that Wireshark shows and dumpcap writes. */
	if (statistics.dropped != CAPFILE_UNKNOWN)
		put_option(out, OPTION_STATISTICS_INTERFACE_DROPS, &statistics.dropped, 8);
	end_block(out, block, true);
}
