// SPDX-License-Identifier: MIT
#include "columns.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#define FEW_FLAGS 7
#define LONGEST_FLAG_NAMES 400

static const struct field_type unsigned8 = { FORMAT_UNSIGNED, 1 };
static const struct field_type unsigned16 = { FORMAT_UNSIGNED, 2 };
static const struct field_type unsigned32 = { FORMAT_UNSIGNED, 4 };
static const struct field_type unsigned64 = { FORMAT_UNSIGNED, 8 };
static const struct field_type signed32 = { FORMAT_SIGNED, 4 };
static const struct field_type signed64 = { FORMAT_SIGNED, 8 };
static const struct field_type hex8 = { FORMAT_HEX, 1 };
static const struct field_type hex32 = { FORMAT_HEX, 4 };
static const struct field_type hex64 = { FORMAT_HEX, 8 };

#define MEMBER(name, type, owner, member)                               \
	{                                                               \
		name, &(type), .offset = offsetof(struct owner, member) \
	}

// clang-format off
static const struct field thread_fields[] = {
	MEMBER("pid", unsigned32, record, pid),
	MEMBER("tid", unsigned32, record, tid),
	{ 0 }
};

static const struct field number_result = MEMBER("result", signed64, call_record, result);
static const struct field pointer_result = MEMBER("result", hex64, call_record, result);

static const struct field outcome_fields[] = {
	MEMBER("duration_ns", unsigned64, call_record, duration),
	MEMBER("error", signed32, call_record, error),
	MEMBER("failed", unsigned32, call_record, failed),
	{ 0 }
};

static const struct field origin_fields[] = {
	MEMBER("caller", hex64, record, caller),
	MEMBER("caller_up", signed32, record, caller_up),
	MEMBER("present", hex32, record, present),
	MEMBER("depth", unsigned8, record, depth),
	{ 0 }
};

/* LTTng has no lists of structs, so each member of an SGE makes a list of its own. */
static const struct field sge_fields[] = {
	MEMBER("_addr", hex64, sge, addr),
	MEMBER("_length", unsigned32, sge, length),
	MEMBER("_lkey", hex32, sge, lkey),
	{ 0 }
};
// clang-format on

bool flags_are_few(const struct name *flags)
{
	size_t count = 0;

	while (flags[count].name)
		count++;
	return count <= FEW_FLAGS;
}

static struct column column_at(const char *name, const char *suffix, enum column_shape shape,
			       const struct field_type *type, size_t offset)
{
	struct column column = { "", shape, type, offset, type->size };

	snprintf(column.name, sizeof(column.name), "%s%s", name, suffix);
	return column;
}

static struct column *add_list(struct column *next, const struct field *field)
{
	*next++ = column_at(field->name, "_count", COLUMN_COUNT, &unsigned16, 0);
	if (field->type->format == FORMAT_BYTES) {
		*next++ = column_at(field->name, "", COLUMN_LIST, &hex8, 0);
		return next;
	}
	for (const struct field *part = sge_fields; part->name; part++)
		*next++ = column_at(field->name, part->name, COLUMN_LIST, part->type, part->offset);
	return next;
}

static struct column *add_field(struct column *next, const struct field *field, enum phase phase)
{
	const struct field_type *type = field->type;
	bool text = type->format >= FORMAT_GID || type->format == FORMAT_EVENT;

	if (type->format == FORMAT_BYTES || type->format == FORMAT_SGES)
		return add_list(next, field);
	*next++ = column_at(field->name, "", text ? COLUMN_TEXT : COLUMN_INTEGER, type,
			    field->offset);
	if (type->format == FORMAT_FLAGS && !flags_are_few(type->names) && phase != PHASE_ONCE)
		*next++ = column_at(field->name, "_names", COLUMN_FLAG_NAMES, type, field->offset);
	return next;
}

static struct column *add_fields(struct column *next, const struct field *field, enum phase phase)
{
	for (; field->name; field++) {
		if (phase != PHASE_ENTER || (field->role != ROLE_OUT && field->role != ROLE_NEW))
			next = add_field(next, field, phase);
	}
	return next;
}

size_t columns_of(const struct event_info *info, enum phase phase, struct column *columns)
{
	struct column *next = add_fields(columns, thread_fields, phase);

	next = add_fields(next, info->fields, phase);
	if (phase == PHASE_RETURN) {
		next = add_field(
			next, info->returns == RETURNS_POINTER ? &pointer_result : &number_result,
			phase);
		next = add_fields(next, outcome_fields, phase);
	}
	return add_fields(next, origin_fields, phase) - columns;
}

size_t flag_names(const struct name *flags, uint64_t value, char *text, size_t room)
{
	size_t length = 0;

	for (; flags->name; flags++) {
		size_t more = strlen(flags->name);

		if (!flags->value || (value & flags->value) != flags->value ||
		    length + more + 2 > room)
			continue;
		if (length)
			text[length++] = '|';
		memcpy(text + length, flags->name, more);
		length += more;
	}
	text[length] = '\0';
	return length + 1;
}

static size_t copy_text(char *text, const char *from, size_t most)
{
	size_t length = strnlen(from, most);

	memcpy(text, from, length);
	text[length] = '\0';
	return length + 1;
}

/* "192.0.2.1:7", "[2001:db8::1]:7", and for any other family, such as AF_IB, "27[fe80::1]:7". */
static size_t address_to_text(const struct net_address *address, char *text)
{
	char host[INET6_ADDRSTRLEN];

	if (!address->family)
		return copy_text(text, "", 0);
	inet_ntop(address->family == AF_INET ? AF_INET : AF_INET6, address->bytes, host,
		  sizeof(host));
	if (address->family == AF_INET)
		return sprintf(text, "%s:%u", host, address->port) + 1;
	if (address->family == AF_INET6)
		return sprintf(text, "[%s]:%u", host, address->port) + 1;
	return sprintf(text, "%u[%s]:%u", address->family, host, address->port) + 1;
}

static bool address_from_text(struct net_address *address, const char *text)
{
	const char *colon = strrchr(text, ':');
	const char *bracket = strchr(text, '[');
	const char *start = bracket ? bracket + 1 : text;
	char host[INET6_ADDRSTRLEN];

	if (!*text)
		return true;
	if (!colon || colon <= start || colon - start >= (ptrdiff_t)sizeof(host))
		return false;
	copy_text(host, start, colon - start - (bracket != NULL));
	address->port = strtoul(colon + 1, NULL, 10);
	if (!bracket)
		address->family = AF_INET;
	else
		address->family = bracket == text ? AF_INET6 : strtoul(text, NULL, 10);
	return inet_pton(bracket ? AF_INET6 : AF_INET, host, address->bytes) == 1;
}

static size_t write_text(const struct column *column, const struct record *record, char *text)
{
	const void *at = (const char *)record + column->offset;
	const struct event_info *named;

	switch (column->type->format) {
	case FORMAT_FLAGS:
		return flag_names(column->type->names, *(const uint32_t *)at, text,
				  LONGEST_FLAG_NAMES);
	case FORMAT_EVENT:
		named = event_info(*(const uint32_t *)at);
		return copy_text(text, named ? named->name : "", RECORD_MAX);
	case FORMAT_GID:
		return strlen(inet_ntop(AF_INET6, at, text, INET6_ADDRSTRLEN)) + 1;
	case FORMAT_ADDRESS:
		return address_to_text(at, text);
	case FORMAT_LABEL:
		return copy_text(text, at, column->size);
	default:
		return copy_text(text, record_tail(record), record->tail);
	}
}

/*
 * babeltrace2 2.0 shows an empty string as the text of an earlier event. So none is stored: text
 * that is nothing but dashes, or nothing at all, gains a dash.
 */
static bool only_dashes(const char *text)
{
	return !text[strspn(text, "-")];
}

size_t column_to_text(const struct column *column, const struct record *record, char *text)
{
	size_t size = write_text(column, record, text);

	if (!only_dashes(text))
		return size;
	memcpy(text + size - 1, "-", 2);
	return size + 1;
}

bool column_set_text(const struct column *column, union record_buffer *record, const char *text)
{
	void *at = record->bytes + column->offset;
	const struct event_info *named;

	if (*text && only_dashes(text))
		text++;
	switch (column->type->format) {
	case FORMAT_EVENT:
		named = event_named(text);
		*(uint32_t *)at = named ? named->id : 0;
		return true;
	case FORMAT_GID:
		return inet_pton(AF_INET6, text, at) == 1;
	case FORMAT_ADDRESS:
		return address_from_text(at, text);
	case FORMAT_LABEL:
		memcpy(at, text, strnlen(text, column->size));
		return true;
	default:
		record_set_tail(record, text, strlen(text));
		return true;
	}
}

static size_t element_size(const union record_buffer *record)
{
	return event_info(record->record.event)->tail->type->size;
}

void column_set_integer(const struct column *column, union record_buffer *record, uint64_t value)
{
	static const uint8_t zeroes[RECORD_MAX];

	if (column->shape == COLUMN_COUNT)
		record_set_tail(record, zeroes,
				(value < RECORD_MAX ? value : RECORD_MAX) * element_size(record));
	else
		field_set(&record->record,
			  &(struct field){ .type = column->type, .offset = column->offset }, value);
}

void column_set_element(const struct column *column, union record_buffer *record, uint64_t index,
			uint64_t value)
{
	size_t size = element_size(record);
	size_t start = record->record.size - record_round(record->record.tail);

	if (index < RECORD_MAX && index * size < record->record.tail)
		field_set(&record->record,
			  &(struct field){ .type = column->type,
					   .offset = start + index * size + column->offset },
			  value);
}
