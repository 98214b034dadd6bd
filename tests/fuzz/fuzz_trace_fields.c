// SPDX-License-Identifier: MIT
/*
 * Any values in a trace's fields make well-formed records, which the comparing of clocks survives.
 */
#include <stdlib.h>

#include "ibvtrace/lttng/columns.h"
#include "sources/join/evidence.h"

#define CLOCKS 3

struct input {
	const uint8_t *at;
	const uint8_t *end;
};

static struct evidence evidence = { CLOCKS };

static uint8_t take_byte(struct input *in)
{
	return in->at < in->end ? *in->at++ : 0;
}

/* Small numbers take one byte, so that records often name the same objects. */
static uint64_t take_number(struct input *in)
{
	uint64_t value = take_byte(in);

	for (uint64_t more = value < 248 ? 0 : value - 247; more; more--)
		value = value << 8 | take_byte(in);
	return value;
}

static void set_text(struct input *in, const struct column *column, union record_buffer *record)
{
	char *text = strndup((const char *)in->at, in->end - in->at);
	char stored[PAYLOAD_MAX];
	union record_buffer again;

	in->at += strlen(text);
	take_byte(in);
	if (column_set_text(column, record, text)) {
		/* What was accepted can be stored, and is then accepted again. */
		column_to_text(column, &record->record, stored);
		record_init(&again, record->record.event, record->record.phase);
		if (!*stored || !column_set_text(column, &again, stored))
			abort();
	}
	free(text);
}

static bool take_record(struct input *in, union record_buffer *record)
{
	const struct event_info *info = event_info(take_number(in) % EVENT_LIMIT);
	struct column columns[MOST_COLUMNS];

	if (!info)
		return false;

	bool is_call = info->returns != RETURNS_NOT_A_CALL;
	enum phase phase = is_call ? PHASE_RETURN - take_byte(in) % 2 : PHASE_ONCE;
	size_t count = columns_of(info, phase, columns);

	record_init(record, info->id, phase);
	record->record.time = take_number(in);
	for (const struct column *column = columns; column < columns + count; column++) {
		if (column->shape == COLUMN_TEXT)
			set_text(in, column, record);
		else if (column->shape == COLUMN_LIST)
			column_set_element(column, record, take_number(in), UINT64_MAX);
		else if (column->shape != COLUMN_FLAG_NAMES)
			column_set_integer(column, record, take_number(in));
	}
	return true;
}

static void take_point(void *clock, const struct sync_point *point)
{
	evidence_add(&evidence, (size_t)clock, point);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input in = { data, data + size };
	struct correction corrections[CLOCKS];
	struct point_finder finders[CLOCKS];

	for (size_t clock = 0; clock < CLOCKS; clock++) {
		process_event process = { { sizeof(process), EVENT_process } };

		finders[clock] = (struct point_finder){ take_point, (void *)clock };
		find_points(&finders[clock], &process.head);
	}
	while (in.at < in.end) {
		union record_buffer record;
		union record_buffer checked;

		if (!take_record(&in, &record))
			continue;
		if (!record_expand(&checked, &record, sizeof(record)) ||
		    memcmp(&checked, &record, record.record.size) != 0)
			abort();
		find_points(&finders[take_byte(&in) % CLOCKS], &record.record);
	}

	int64_t *bounds = evidence_bounds(&evidence);

	choose_corrections(bounds, CLOCKS, corrections);
	free(bounds);
	for (size_t clock = 0; clock < CLOCKS; clock++)
		point_finder_free(&finders[clock]);
	evidence_free(&evidence);
	return 0;
}
