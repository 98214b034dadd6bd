// SPDX-License-Identifier: MIT
#include "capture.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "capfile/reader.h"
#include "packets.h"
#include "sources/progress.h"
#include "wire/packet.h"

#define PROGRESS_EVERY 65536

bool capture_has_magic(const uint8_t start[4])
{
	return capfile_has_magic(start);
}

static uint64_t stream_key(enum stream_kind kind, const struct address *address, uint32_t qp)
{
	return address_hash(address, hash_mix(1, (uint64_t)kind << 32 | qp));
}

struct stream *capture_stream(const struct capture *capture, enum stream_kind kind,
			      const struct address *address, uint32_t qp)
{
	return map_get(&capture->streams, stream_key(kind, address, qp));
}

static uint64_t key_of(const struct packet *packet)
{
	if (packet->headers & HEADER_DETH)
		return stream_key(STREAM_DATAGRAMS, &packet->source, packet->ext.src_qp);
	if (packet->opcode.operation == OPERATION_CNP)
		return stream_key(STREAM_CONGESTION, &packet->destination, packet->bth.dest_qp);
	return stream_key(operation_is_response(packet->opcode.operation) ? STREAM_RESPONSES :
									    STREAM_REQUESTS,
			  &packet->destination, packet->bth.dest_qp);
}

static void mark_order(struct stream *stream, struct captured *captured)
{
	struct captured *previous =
		stream->previous ? &stream->packets[stream->previous - 1] : NULL;

	captured->goes_back = previous && psn_distance(captured->psn, previous->psn) <= 0;
	captured->behind = previous && psn_distance(captured->psn, stream->highest) <= 0;
	if (captured->behind && previous->behind)
		captured->resent = previous->resent = true;
	if (!captured->behind)
		stream->highest = captured->psn;
	stream->previous = stream->count;
}

static void add_packet(struct capture *capture, const struct packet *packet)
{
	const struct frame *frame = packet->frame;
	uint64_t tap = hash_mix(hash_mix(frame->interface, packet->tap), frame->direction);
	enum operation operation = packet->opcode.operation;
	uint64_t key = key_of(packet);
	struct stream *stream = map_get(&capture->streams, key);

	if (!stream) {
		stream = allocate(sizeof(*stream));
		stream->tap = tap;
		map_put(&capture->streams, key, stream);
	}

	struct captured *captured = APPEND(stream->packets, stream->count);

	*captured = (struct captured){
		.time = frame->time,
		.frame = frame->number,
		.psn = operation == OPERATION_CNP ? 0 : packet->bth.psn,
		.addr = packet->ext.addr,
		.opcode = packet->bth.opcode,
		.ack_kind = packet->ext.ack_kind,
		.ack_code = packet->ext.ack_code,
		.has_addr = packet->headers & (HEADER_RETH | HEADER_ATOMIC),
		.has_ack = packet->headers & HEADER_AETH,
		.copy = tap != stream->tap,
	};
	if (!captured->copy && operation != OPERATION_ACKNOWLEDGE)
		mark_order(stream, captured);
	capture->packets++;
}

static void add_frame(struct capture *capture, const struct frame *frame)
{
	struct packet packet;

	packet_parse(&packet, frame);
	if (packet.protocol == PROTOCOL_TCP)
		capture->iwarp_or_tcp++;
	/* QPs 0 and 1 are the kernel's. */
	if (packet.headers & HEADER_BTH && packet.bth.dest_qp > QP_GSI && !packet.malformed)
		add_packet(capture, &packet);
	if (++capture->frames % PROGRESS_EVERY == 0)
		progress_show("reading the capture", capture->frames, 0, "frames");
}

static int by_psn(const void *left, const void *right)
{
	const struct captured *a = left;
	const struct captured *b = right;

	if (a->psn != b->psn)
		return a->psn < b->psn ? -1 : 1;
	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return (a->frame > b->frame) - (a->frame < b->frame);
}

size_t stream_seek(const struct stream *stream, uint32_t psn, uint64_t time)
{
	const struct captured wanted = { .time = time, .psn = psn };
	size_t low = 0;

	for (size_t high = stream->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (by_psn(&stream->packets[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const char *captured_name(const struct captured *captured)
{
	struct opcode opcode = opcode_describe(captured->opcode);

	if (opcode.operation != OPERATION_ACKNOWLEDGE || !captured->has_ack)
		return opcode.name ?: "unknown opcode";
	if (captured->ack_kind == ACK_POSITIVE)
		return "ACK";
	return captured->ack_kind == ACK_RNR ? "RNR NAK" : "NAK";
}

static bool read_frames(struct capture *capture, struct capfile_reader *reader)
{
	struct frame frame;

	while (capture->frames < MOST_FRAMES && capfile_read(reader, &frame))
		add_frame(capture, &frame);
	progress_clear();
	for (uint32_t i = 0; i < capfile_interface_count(reader); i++) {
		uint64_t dropped = capfile_statistics(reader, i).dropped;

		capture->dropped += dropped == CAPFILE_UNKNOWN ? 0 : dropped;
	}
	if (capture->frames == MOST_FRAMES)
		source_warn(capture->path, "only its first %d frames are used", MOST_FRAMES);
	if (capfile_error(reader) && capture->frames)
		source_warn(capture->path, "%s; the %llu frames before that are used",
			    capfile_error(reader), (unsigned long long)capture->frames);
	else if (capfile_error(reader))
		source_warn(capture->path, "%s", capfile_error(reader));
	return capture->frames || !capfile_error(reader);
}

bool captures_add(struct captures *captures, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct capfile_reader *reader = fd < 0 ? NULL : capfile_open(fd, NULL, NULL);
	bool read = false;

	if (reader) {
		struct capture *capture = allocate(sizeof(*capture));

		capture->path = duplicate_text(path, strlen(path));
		*APPEND(captures->items, captures->count) = capture;
		read = read_frames(capture, reader);
		map_for_each(struct stream, stream, &capture->streams)
			qsort(stream->packets, stream->count, sizeof(struct captured), by_psn);
		capfile_close(reader);
	} else {
		source_warn(path, "%s", strerror(errno));
	}
	if (fd >= 0)
		close(fd);
	return read;
}

void captures_free(struct captures *captures)
{
	for (size_t i = 0; i < captures->count; i++) {
		struct capture *capture = captures->items[i];

		map_for_each(struct stream, stream, &capture->streams) {
			free(stream->packets);
			free(stream);
		}
		map_free(&capture->streams);
		free(capture->path);
		free(capture);
	}
	free(captures->items);
}
