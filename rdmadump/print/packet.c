// SPDX-License-Identifier: MIT
/* A whole packet: its line with details and bytes, or its JSON object. */
#include <sys/param.h>

#include "headers.h"
#include "print.h"
#include "text/escape.h"
#include "text/units.h"

#define BYTES_PER_ROW 16

static const char *const check_names[] = {
	[CHECK_UNCHECKED] = "unchecked",
	[CHECK_OK] = "ok",
	[CHECK_BAD] = "bad",
};

static void put_checks(struct fields to, const struct packet *packet)
{
	bool is_iwarp = packet->protocol == PROTOCOL_IWARP;

	if (to.style == STYLE_JSON || (packet->headers & HEADER_BTH))
		put_word(to, "icrc", check_names[is_iwarp ? CHECK_UNCHECKED : packet->crc]);
	if (packet->headers & HEADER_LRH)
		put_word(to, "vcrc", check_names[packet_check_vcrc(packet)]);
	if (is_iwarp && !(packet->headers & HEADER_MPA))
		put_word(to, "mpa_crc", check_names[packet->crc]);
}

static void put_frame(struct fields to, const struct packet *packet)
{
	const struct frame *frame = packet->frame;

	put_uint(to, "frame_length", frame->length);
	if (frame->captured < frame->length)
		put_uint(to, "captured", frame->captured);
	if (frame->interface)
		put_uint(to, "interface", frame->interface);
	if (frame->direction)
		put_word(to, "direction", frame->direction == FRAME_INBOUND ? "in" : "out");
	put_checks(to, packet);
}

static void put_headers(struct fields to, const struct packet *packet)
{
	put_lower_headers(to, packet);
	put_extensions(to, packet);
	if (packet->headers & HEADER_MAD)
		put_mad(to, packet);
	put_iwarp(to, packet);
}

static void put_analysis(struct fields to, const struct packet *packet,
			 const struct analysis *analysis)
{
	bool inferred_qp = analysis->source_qp != QP_UNKNOWN && !(packet->headers & HEADER_DETH);

	if (inferred_qp || analysis->has_latency)
		put_heading(to, "Connection");
	if (inferred_qp)
		put_uint(to, "src_qp", analysis->source_qp);
	if (analysis->has_latency && to.style == STYLE_JSON) {
		put_uint(to, "ack_latency_ns", analysis->latency);
	} else if (analysis->has_latency) {
		put_key(to, "ack_latency");
		buf_duration(to.out, analysis->latency);
	}
}

static void put_findings(struct fields to, const struct packet *packet,
			 const struct analysis *analysis)
{
	if (analysis->marks & MARK_GAP)
		put_uint(to, "gap", analysis->missing);
	put_flag(to, "retransmission", analysis->marks & MARK_RETRANSMISSION);
	put_flag(to, "reordered", analysis->marks & MARK_REORDERED);
	put_flag(to, "duplicate", analysis->marks & MARK_DUPLICATE);
	put_flag(to, "restart", analysis->marks & MARK_RESTART);
	put_flag(to, "error", packet_is_error(packet));
	put_flag(to, "truncated", packet->truncated);
	put_word(to, "malformed", packet->malformed);
}

/* With all that it calls inlined, the style is a constant, and no field has to test it. */
static __attribute__((flatten)) void put_json(struct buf *out, const struct packet *packet,
					      const struct analysis *analysis)
{
	struct fields to = { out, STYLE_JSON };

	put_uint(to, "frame", packet->frame->number);
	to.has_members = true;
	json_time(to.out, "time", packet->frame->time);
	put_word(to, "protocol", protocol_name(packet->protocol));
	if (packet->headers & (HEADER_IP | HEADER_GRH | HEADER_LRH)) {
		put_address(to, "src", &packet->source);
		put_address(to, "dest", &packet->destination);
	}
	if (packet->headers & HEADER_BTH)
		put_word(to, "service", name_of(service_names, opcode_service(packet->bth.opcode)));
	put_word(to, "opcode_name", packet->opcode.name);
	put_headers(to, packet);
	if (packet->headers & HEADER_PAUSE)
		put_pause(to, &packet->pause);
	if (packet->protocol == PROTOCOL_TCP)
		put_uint(to, "tcp_seq", packet->tcp.sequence);
	if (packet->headers & (HEADER_BTH | HEADER_DDP))
		put_uint(to, "bytes", packet->payload.length);
	put_storage(to, analysis);
	put_frame(to, packet);
	put_analysis(to, packet, analysis);
	put_findings(to, packet, analysis);
}

static void print_row(struct buf *out, const uint8_t *bytes, size_t offset, size_t count)
{
	buf_printf(out, "\n    0x%04zx: ", offset);
	for (size_t i = 0; i < BYTES_PER_ROW; i++) {
		if (i % 2 == 0)
			buf_char(out, ' ');
		if (i < count)
			buf_hex_bytes(out, bytes + i, 1);
		else
			buf_str(out, "  ");
	}
	buf_str(out, "  ");
	for (size_t i = 0; i < count; i++)
		buf_char(out, (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.'));
}

static void print_bytes(struct buf *out, const struct frame *frame)
{
	for (size_t offset = 0; offset < frame->captured; offset += BYTES_PER_ROW)
		print_row(out, frame->data + offset, offset,
			  MIN(BYTES_PER_ROW, frame->captured - offset));
}

/* An iWARP segment is put together from frames, and its payload is not kept. */
static void print_ascii(struct buf *out, const struct packet *packet)
{
	const struct frame *frame = packet->frame;
	struct cursor bytes = packet->protocol == PROTOCOL_IWARP ?
				      cursor_over(frame->data, frame->captured, 0) :
				      packet->payload;

	if (bytes.captured)
		buf_char(out, '\n');
	for (size_t i = 0; i < bytes.captured; i++) {
		uint8_t byte = bytes.at[i];

		buf_char(out, (char)((byte >= ' ' && byte <= '~') || byte == '\n' ? byte : '.'));
	}
}

void print_packet(struct printer *printer, const struct packet *packet,
		  const struct analysis *analysis, const char *comment, size_t comment_length)
{
	struct fields to = { &printer->out, printer->json ? STYLE_JSON : STYLE_VERBOSE };

	if (printer->json) {
		json_object(to.out, NULL);
		put_json(to.out, packet, analysis);
	} else {
		print_line(printer, packet, analysis);
	}
	if (printer->verbose && !printer->json) {
		put_heading(to, protocol_name(packet->protocol));
		put_uint(to, "frame", packet->frame->number);
		put_frame(to, packet);
		put_headers(to, packet);
		put_storage(to, analysis);
		put_analysis(to, packet, analysis);
	}
	if (comment_length && printer->json) {
		json_strn(to.out, "comment", comment, comment_length);
	} else if (comment_length && printer->verbose) {
		put_heading(to, "Comment");
		buf_char(to.out, ' ');
		buf_escaped(to.out, comment, comment_length);
	}
	if (printer->hex && printer->json)
		put_bytes(to, "data", packet->frame->data, packet->frame->captured);
	else if (printer->hex)
		print_bytes(to.out, packet->frame);
	else if (printer->ascii && !printer->json)
		print_ascii(to.out, packet);
	if (printer->json)
		json_object_end(to.out);
	buf_char(to.out, '\n');
}
