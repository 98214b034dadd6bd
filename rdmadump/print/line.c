// SPDX-License-Identifier: MIT
/* A packet's one line: when, between whom, what, and what is wrong. */
#include <stdio.h>

#include "headers.h"
#include "names/cm_reject.h"
#include "print.h"
#include "text/units.h"

#define RED "\033[1;31m"
#define YELLOW "\033[33m"
#define PLAIN "\033[m"

static void colour(struct printer *printer, const char *code)
{
	if (printer->colour)
		buf_str(&printer->out, code);
}

/* Needed once a second, so it is kept out of print_line(). */
static __attribute__((noinline)) void format_second(struct printer *printer, time_t second)
{
	char *text = printer->clock;
	size_t size = sizeof(printer->clock);
	struct tm local = { 0 };

	localtime_r(&second, &local);
	if (printer->time_format == TIME_EPOCH)
		printer->clock_length = snprintf(text, size, "%jd.", (intmax_t)second);
	else if (printer->time_format == TIME_WITH_DATE)
		printer->clock_length = strftime(text, size, "%F %T.", &local);
	else if (printer->time_format == TIME_OF_DAY)
		printer->clock_length = strftime(text, size, "%T.", &local);
	else
		printer->clock_length =
			snprintf(text, size, "%02jd:%02d:%02d.", (intmax_t)second / 3600,
				 (int)(second / 60 % 60), (int)(second % 60));
	printer->clock_second = second;
}

/* Times from two interfaces may be out of order, so a difference has a sign. */
static uint64_t print_difference(struct printer *printer, uint64_t time)
{
	uint64_t reference = printer->has_clock ? printer->reference_time : time;

	printer->reference_time = printer->time_format == TIME_SINCE_FIRST ? reference : time;
	buf_char(&printer->out, time < reference ? '-' : ' ');
	return time < reference ? reference - time : time - reference;
}

static void print_time(struct printer *printer, uint64_t time)
{
	if (printer->time_format == TIME_SINCE_PREVIOUS || printer->time_format == TIME_SINCE_FIRST)
		time = print_difference(printer, time);

	time_t second = (time_t)(time / SECOND);
	uint32_t fraction = time % SECOND;

	if (!printer->has_clock || second != printer->clock_second)
		format_second(printer, second);
	printer->has_clock = true;

	char *at = buf_reserve(&printer->out, sizeof(printer->clock) + NUMBER_ROOM);

	memcpy(at, printer->clock, sizeof(printer->clock));
	at += printer->clock_length;
	at = printer->verbose ? write_9_digits(at, fraction) : write_6_digits(at, fraction / 1000);
	buf_commit(&printer->out, at);
}

static void print_link_header(struct buf *out, const struct packet *packet)
{
	const struct ethernet *ethernet = &packet->ethernet;
	struct fields to = { out, STYLE_LINE };

	if (packet->headers & HEADER_LRH)
		buf_printf(out, " lid %u > lid %u sl %u vl %u", packet->lrh.slid, packet->lrh.dlid,
			   packet->lrh.sl, packet->lrh.vl);
	if (ethernet->source) {
		buf_char(out, ' ');
		buf_mac(out, ethernet->source);
		buf_str(out, " > ");
		buf_mac(out, ethernet->destination);
	}
	for (unsigned int i = 0; i < ethernet->vlan_count; i++) {
		put_uint(to, "vlan", ethernet->vlans[i] & 0xfff);
		put_uint(to, "priority", ethernet->vlans[i] >> 13);
	}
	if (packet->headers & HEADER_IP)
		put_uint(to, "dscp", packet->network.traffic_class >> 2);
	put_uint(to, "length", packet->frame->length);
	buf_char(out, ':');
}

static void print_ends(struct buf *out, const struct packet *packet)
{
	if (packet->protocol == PROTOCOL_IWARP || packet->protocol == PROTOCOL_TCP) {
		buf_char(out, ' ');
		buf_address_and_port(out, &packet->source, packet->source_port);
		buf_str(out, " > ");
		buf_address_and_port(out, &packet->destination, packet->destination_port);
	} else if (packet->headers & (HEADER_IP | HEADER_GRH | HEADER_LRH)) {
		char *at = buf_reserve(out, 2 * (ADDRESS_TEXT_SIZE + strlen(" > ")));

		at = write_address(write_literal(at, " "), &packet->source);
		buf_commit(out, write_address(write_literal(at, " > "), &packet->destination));
	} else if (packet->headers & HEADER_ETHERNET) {
		buf_char(out, ' ');
		buf_mac(out, packet->ethernet.source);
		buf_str(out, " > ");
		buf_mac(out, packet->ethernet.destination);
	}
}

static void print_word(struct buf *out, const char *word)
{
	size_t length = strlen(word);
	char *at = buf_reserve(out, 1 + length);

	buf_commit(out, mempcpy(write_literal(at, " "), word, length));
}

/* " NAME", or " what 0x1f" if it has none. */
static inline void print_name(struct buf *out, const char *name, const char *what, uint64_t value)
{
	print_word(out, name ? name : what);
	if (!name) {
		buf_char(out, ' ');
		buf_hex(out, value);
	}
}

static void print_refusal(struct printer *printer, const struct extensions *ext)
{
	struct buf *out = &printer->out;

	colour(printer, RED);
	if (ext->ack_kind == ACK_RNR) {
		buf_str(out, " RNR NAK (receiver not ready, wait ");
		buf_duration(out, rnr_timer_ns(ext->ack_code));
		buf_char(out, ')');
	} else if (ext->ack_kind == ACK_NAK) {
		buf_str(out, name_of(nak_names, ext->ack_code) ? " NAK (" : " NAK (code ");
		buf_enum(out, nak_names, ext->ack_code);
		buf_char(out, ')');
	} else {
		buf_str(out, " (reserved syndrome)");
	}
	colour(printer, PLAIN);
}

static void print_size(struct buf *out, size_t bytes)
{
	char *at = buf_reserve(out, NUMBER_ROOM + strlen(",  bytes"));

	at = write_decimal(write_literal(at, ", "), bytes);
	buf_commit(out, bytes == 1 ? write_literal(at, " byte") : write_literal(at, " bytes"));
}

static bool carries_data(const struct packet *packet)
{
	enum operation operation = packet->opcode.operation;

	return packet->payload.length || operation == OPERATION_SEND ||
	       operation == OPERATION_WRITE || operation == OPERATION_READ_RESPONSE;
}

static void print_transport(struct printer *printer, const struct packet *packet)
{
	struct buf *out = &printer->out;
	struct fields to = { out, STYLE_LINE };
	const char *service = name_of(service_names, opcode_service(packet->bth.opcode));
	bool has_syndrome = packet->headers & HEADER_AETH;

	if (service && packet->opcode.name)
		print_word(out, service);
	if (packet->opcode.operation != OPERATION_ACKNOWLEDGE || !has_syndrome)
		print_name(out, packet->opcode.name, "opcode", packet->bth.opcode);
	else if (packet->ext.ack_kind == ACK_POSITIVE)
		buf_str(out, " ACK");
	if (has_syndrome && packet->ext.ack_kind != ACK_POSITIVE)
		print_refusal(printer, &packet->ext);

	if (packet->bth.dest_qp == QP_MULTICAST)
		buf_str(out, " qp 0xffffff (multicast)");
	else
		put_uint(to, "qp", packet->bth.dest_qp);
	if (!printer->quiet && packet->opcode.operation != OPERATION_CNP)
		put_uint(to, "psn", packet->bth.psn);
	if (!printer->quiet)
		put_extensions(to, packet);
	if (carries_data(packet))
		print_size(out, packet->payload.length);
}

static void print_mad_failure(struct printer *printer, const struct mad *mad)
{
	struct buf *out = &printer->out;
	const char *status = mad_status_name(mad);

	colour(printer, RED);
	if (mad->class == MAD_CLASS_CM && mad->attribute == CM_REJ && mad->cm.complete) {
		buf_printf(out, " reason %u", mad->cm.reason);
		if (cm_reject_meaning(mad->cm.reason))
			buf_printf(out, " %s (%s)", name_of(cm_reject_names, mad->cm.reason),
				   cm_reject_meaning(mad->cm.reason));
	}
	if (mad->status)
		buf_printf(out, " status %#x", mad->status);
	if (status)
		buf_printf(out, " (%s)", status);
	colour(printer, PLAIN);
}

/* Rare and large, so it is kept out of print_line(). */
static __attribute__((noinline)) void print_mad(struct printer *printer,
						const struct packet *packet)
{
	const struct mad *mad = &packet->mad;
	struct buf *out = &printer->out;

	print_name(out, name_of(mad_class_names, mad->class), "MAD class", mad->class);
	if (mad->class != MAD_CLASS_CM || !name_of(cm_message_names, mad->attribute))
		print_name(out, name_of(mad_method_names, mad->method), "method", mad->method);
	print_name(out, mad_attribute_name(mad), "attribute", mad->attribute);
	if (mad_is_error(mad))
		print_mad_failure(printer, mad);
	if (!printer->quiet)
		put_mad((struct fields){ out, STYLE_LINE }, packet);
}

static void print_iwarp(struct printer *printer, const struct packet *packet)
{
	struct buf *out = &printer->out;
	bool failed = packet_is_error(packet);

	buf_str(out, " iWARP");
	if (failed)
		colour(printer, RED);
	if (packet->headers & HEADER_MPA)
		buf_str(out, !packet->mpa.reply ? " MPA request" :
			     failed		? " MPA reply (rejected)" :
						  " MPA reply");
	if (packet->headers & HEADER_DDP)
		print_name(out, packet->opcode.name, "opcode", packet->ddp.opcode);
	if ((packet->headers & HEADER_RDMAP) && packet->ddp.opcode == RDMAP_TERMINATE &&
	    name_of(terminate_names, packet->ddp.error))
		buf_printf(out, " (%s)", name_of(terminate_names, packet->ddp.error));
	if (failed)
		colour(printer, PLAIN);
	if (!printer->quiet)
		put_iwarp((struct fields){ out, STYLE_LINE }, packet);
	if (packet->payload.length || (carries_data(packet) && !(packet->headers & HEADER_RDMAP)))
		print_size(out, packet->payload.length);
}

static void note(struct printer *printer, const char *code, const char *text)
{
	buf_char(&printer->out, ' ');
	colour(printer, code);
	buf_char(&printer->out, '[');
	buf_str(&printer->out, text);
}

static void end_note(struct printer *printer)
{
	buf_char(&printer->out, ']');
	colour(printer, PLAIN);
}

static void note_if(struct printer *printer, bool condition, const char *code, const char *text)
{
	if (!condition)
		return;
	note(printer, code, text);
	end_note(printer);
}

static void print_notes(struct printer *printer, const struct packet *packet,
			const struct analysis *analysis)
{
	bool has_bth = packet->headers & HEADER_BTH;
	enum frame_direction direction = packet->frame->direction;

	/* A MAD within one host is captured at both of its ends. */
	note_if(printer, direction && (packet->headers & HEADER_MAD), PLAIN,
		direction == FRAME_OUTBOUND ? "sent" : "received");
	if (analysis->marks & MARK_GAP) {
		note(printer, YELLOW, "gap: ");
		buf_uint(&printer->out, analysis->missing);
		buf_str(&printer->out, has_bth ? " PSN" : " byte");
		buf_str(&printer->out, analysis->missing == 1 ? " skipped" : "s skipped");
		end_note(printer);
	}
	note_if(printer, analysis->marks & MARK_RETRANSMISSION, YELLOW, "retransmission");
	note_if(printer, analysis->marks & MARK_REORDERED, PLAIN, "reordered");
	note_if(printer, analysis->marks & MARK_DUPLICATE, YELLOW, "duplicate");
	note_if(printer, analysis->marks & MARK_RESTART, YELLOW,
		"PSN jump: taken as a new connection");
	note_if(printer, packet_met_congestion(packet), YELLOW,
		packet->bth.fecn ? "FECN" : "ECN CE");
	note_if(printer, packet->crc == CHECK_BAD, RED, has_bth ? "bad ICRC" : "bad CRC");
	note_if(printer, packet->truncated, YELLOW, "truncated");
	if (packet->malformed) {
		note(printer, RED, "malformed: ");
		buf_str(&printer->out, packet->malformed);
		end_note(printer);
	}
}

/* With all that it calls inlined, the style is a constant, and no field has to test it. */
__attribute__((flatten)) void print_line(struct printer *printer, const struct packet *packet,
					 const struct analysis *analysis)
{
	struct buf *out = &printer->out;
	size_t start = out->length;

	if (printer->time_format != TIME_NONE)
		print_time(printer, packet->frame->time);
	if (printer->link_header)
		print_link_header(out, packet);
	print_ends(out, packet);
	if (packet->headers & HEADER_MAD) {
		print_mad(printer, packet);
	} else if (packet->headers & HEADER_BTH) {
		print_transport(printer, packet);
	} else if (packet->protocol == PROTOCOL_IWARP) {
		print_iwarp(printer, packet);
	} else if (packet->protocol == PROTOCOL_TCP) {
		buf_str(out, " iWARP TCP seq ");
		buf_uint(out, packet->tcp.sequence);
		print_size(out, packet->payload.length);
	} else if (packet->protocol == PROTOCOL_PAUSE) {
		buf_str(out, packet->pause.per_priority ? " PFC pause" : " PAUSE");
		if (packet->headers & HEADER_PAUSE)
			put_pause((struct fields){ out, STYLE_LINE }, &packet->pause);
	} else {
		print_word(out, protocol_name(packet->protocol));
	}
	if (analysis->storage && !printer->quiet)
		put_storage((struct fields){ out, STYLE_LINE }, analysis);
	print_notes(printer, packet, analysis);
	/* Each part begins with a space, which the first does not need. */
	if (printer->time_format == TIME_NONE)
		memmove(out->data + start, out->data + start + 1, --out->length - start);
}
