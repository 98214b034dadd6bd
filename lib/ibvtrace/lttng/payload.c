// SPDX-License-Identifier: MIT
#include "payload.h"

/* For the few dozen bytes of a run, this is quicker than a call of memcpy(). */
static inline char *put_run(char *to, const char *from, size_t size)
{
	size_t done = 0;

	for (; done + 8 <= size; done += 8) {
		uint64_t word;

		memcpy(&word, from + done, sizeof(word));
		__asm__("" : "+r"(word)); /* or the loop is made a call again */
		memcpy(to + done, &word, sizeof(word));
	}
	if (size & 4) {
		memcpy(to + done, from + done, 4);
		done += 4;
	}
	if (size & 2) {
		memcpy(to + done, from + done, 2);
		done += 2;
	}
	if (size & 1)
		to[done] = from[done];
	return to + size;
}

size_t payload_pack(const struct event_class_info *class, const struct record *record,
		    char *payload)
{
	const char *tail = record_tail(record);
	size_t stride = class->info->tail ? class->info->tail->type->size : 1;
	uint16_t count = 0;
	char *at = payload;

	for (const struct step *step = class->steps; step->column; step++) {
		switch (step->column->shape) {
		case COLUMN_INTEGER:
			at = put_run(at, (const char *)record + step->offset, step->size);
			break;
		case COLUMN_COUNT:
			count = stride == 1 ? record->tail : record->tail / sizeof(struct sge);
			at = put_run(at, (const char *)&count, sizeof(count));
			break;
		case COLUMN_LIST:
			for (size_t i = 0; i < count; i++)
				at = put_run(at, tail + i * stride + step->offset, step->size);
			break;
		default:
			at += column_to_text(step->column, record, at);
		}
	}
	return at - payload;
}

static uint64_t widen(const struct column *column, const char *at)
{
	union {
		uint8_t u8;
		uint16_t u16;
		uint32_t u32;
		uint64_t u64;
	} value;

	memcpy(&value, at, column->size);
	switch (column->size) {
	case 1:
		return value.u8;
	case 2:
		return value.u16;
	case 4:
		return column_is_signed(column) ? (uint64_t)(int32_t)value.u32 : value.u32;
	default:
		return value.u64;
	}
}

void payload_for_filter(const struct event_class_info *class, const char *payload, char *stack)
{
	unsigned long count = 0;

	for (size_t i = 0; i < class->layout.nr_fields; i++) {
		const struct column *column = &class->columns[i];
		uint64_t value;

		switch (column->shape) {
		case COLUMN_INTEGER:
		case COLUMN_COUNT:
			value = widen(column, payload);
			if (column->shape == COLUMN_COUNT)
				count = value;
			stack = mempcpy(stack, &value, sizeof(value));
			payload += column->size;
			break;
		case COLUMN_LIST:
			stack = mempcpy(stack, &count, sizeof(count));
			stack = mempcpy(stack, &payload, sizeof(payload));
			payload += count * column->size;
			break;
		default:
			stack = mempcpy(stack, &payload, sizeof(payload));
			payload += strlen(payload) + 1;
		}
	}
}
