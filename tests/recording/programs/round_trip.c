// SPDX-License-Identifier: MIT
/*
 *   round_trip DIRECTORY SEED ROUNDS
 *
 * Stores random records of every event through LTTng, reads them back, and compares each byte.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "host/proc.h"
#include "ibvtrace/schema.h"
#include "lttng/writer.h"
#include "sources/ctf/ctf.h"
#include "sources/live.h"

struct generator {
	unsigned short state[3];
	unsigned int turn;
	uint64_t time;
};

/* Often zero, small or at an extreme, since those are where a conversion goes wrong. */
static uint64_t any_number(struct generator *from)
{
	uint64_t bits = (uint64_t)jrand48(from->state) << 32 ^ (uint32_t)jrand48(from->state);
	const uint64_t choices[] = { 0, bits % 16, UINT64_MAX, 1ULL << bits % 64, bits, bits };

	return choices[nrand48(from->state) % 6];
}

static size_t below(struct generator *from, size_t limit)
{
	return nrand48(from->state) % limit;
}

static void fill_bytes(struct generator *from, void *bytes, size_t count, bool text)
{
	for (size_t i = 0; i < count; i++)
		((uint8_t *)bytes)[i] =
			text ? (below(from, 2) ? '-' : 1 + below(from, 255)) : any_number(from);
}

static void fill_address(struct generator *from, struct net_address *address)
{
	const uint16_t families[] = { 0, AF_INET, AF_INET6, AF_IB, 9999 };

	address->family = families[below(from, 5)];
	if (!address->family)
		return;
	address->port = any_number(from);
	fill_bytes(from, address->bytes, address->family == AF_INET ? 4 : 16, false);
}

static void fill_field(struct generator *from, union record_buffer *record,
		       const struct field *field)
{
	void *at = record->bytes + field->offset;
	enum format format = field->type->format;
	uint8_t tail[RECORD_MAX];
	size_t size = below(from, below(from, 4) ? 40 : sizeof(tail));

	if (format >= FORMAT_TEXT) {
		fill_bytes(from, tail, size, format == FORMAT_TEXT);
		record_set_tail(record, tail, size);
	} else if (format == FORMAT_LABEL) {
		fill_bytes(from, at, below(from, field->type->size + 1), true);
	} else if (format == FORMAT_ADDRESS) {
		fill_address(from, at);
	} else if (format == FORMAT_GID) {
		fill_bytes(from, at, sizeof(struct gid), false);
	} else if (format == FORMAT_EVENT) {
		field_set(&record->record, field, EVENT_ibv_post_send + below(from, 4));
	} else {
		field_set(&record->record, field, any_number(from));
	}
}

/* Takes each event in turn, and a call both on entry and on return. */
static const struct record *generate(struct generator *from, union record_buffer *buffer)
{
	const struct event_info *info;
	enum phase phase;

	do {
		info = event_info(from->turn / 3 % EVENT_LIMIT);
		phase = from->turn++ % 3;
	} while (!info || (phase == PHASE_ONCE) != (info->returns == RETURNS_NOT_A_CALL) ||
		 info->id == EVENT_trace_begin || info->id == EVENT_trace_end);

	struct record *record = record_init(buffer, info->id, phase);

	/* Gaps of every size that LTTng's short timestamps treat differently. */
	from->time += below(from, 3) ? below(from, 3) : 1ULL << below(from, 35);
	record->time = from->time;
	record->depth = any_number(from);
	record->pid = any_number(from);
	record->tid = any_number(from);
	record->caller = any_number(from);
	record->caller_up = (int32_t)any_number(from);
	record->present = any_number(from);
	if (phase == PHASE_RETURN) {
		buffer->call.result = (int64_t)any_number(from);
		buffer->call.duration = any_number(from);
		buffer->call.error = (int32_t)any_number(from);
		buffer->call.failed = below(from, 2);
	}
	for (const struct field *field = info->fields; field->name; field++) {
		if (phase != PHASE_ENTER || (field->role != ROLE_OUT && field->role != ROLE_NEW))
			fill_field(from, buffer, field);
	}
	return record;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: round_trip DIRECTORY SEED ROUNDS");

	struct sink *trace = writer_open(argv[1], NULL);
	const struct generator start = {
		{ 1, 2, strtoul(argv[2], NULL, 10) },
		.time = clock_ns(CLOCK_MONOTONIC) + epoch_offset(),
	};
	unsigned long turns = strtoul(argv[3], NULL, 10) * 3 * EVENT_LIMIT;
	struct source_list sources = { 0 };
	union record_buffer buffer;
	size_t count = 0;

	for (struct generator from = start; from.turn < turns;)
		trace->take(trace, this_host(), generate(&from, &buffer));
	if (!writer_close() || !ctf_add_sources(&sources, argv[1]))
		return 1;

	struct source *source = sources.items[0];

	for (struct generator from = start; from.turn < turns; count++) {
		const struct record *stored = generate(&from, &buffer);
		const struct record *read = source->next(source);

		if (!read || read->size != stored->size || memcmp(read, stored, stored->size) != 0)
			errx(1, "record %zu (%s) differs", count, event_info(stored->event)->name);
	}
	if (source->next(source))
		errx(1, "more records came back than were stored");
	source_close_all(&sources);
	printf("%zu\n", count);
	return 0;
}
