// SPDX-License-Identifier: MIT
#include "values.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "model/model.h"
#include "text/escape.h"
#include "text/json.h"
#include "text/units.h"

void buf_object(struct buf *out, enum kind kind, uint32_t serial)
{
	buf_str(out, serial ? kind_name(kind) : "NULL");
	if (serial)
		buf_uint(out, serial);
}

static void buf_ip(struct buf *out, int family, const void *bytes)
{
	char text[INET6_ADDRSTRLEN];

	buf_str(out, inet_ntop(family, bytes, text, sizeof(text)));
}

void buf_gid(struct buf *out, const struct gid *gid)
{
	buf_ip(out, AF_INET6, gid->raw);
}

void buf_address(struct buf *out, const struct net_address *address)
{
	if (address->family == AF_INET) {
		buf_ip(out, AF_INET, address->bytes);
	} else if (address->family == AF_INET6 || address->family == AF_IB) {
		buf_char(out, '[');
		buf_ip(out, AF_INET6, address->bytes);
		buf_char(out, ']');
	} else {
		if (address->family)
			buf_printf(out, "family %u", address->family);
		else
			buf_str(out, "none");
		return;
	}
	buf_char(out, ':');
	buf_uint(out, address->port);
}

void buf_errno_name(struct buf *out, int error)
{
	const char *name = error > 0 ? strerrorname_np(error) : NULL;

	if (name)
		buf_str(out, name);
	else
		buf_int(out, error);
}

void buf_errno(struct buf *out, int error)
{
	buf_errno_name(out, error);
	if (error > 0 && strerrordesc_np(error))
		buf_printf(out, " (%s)", strerrordesc_np(error));
}

void buf_signal(struct buf *out, int number)
{
	if (sigabbrev_np(number))
		buf_printf(out, "SIG%s", sigabbrev_np(number));
	else
		buf_printf(out, "signal %d", number);
}

static size_t label_length(const struct record *record, const struct field *field)
{
	size_t room = field->type->format == FORMAT_LABEL ? field->type->size : record->tail;

	return strnlen(field_data(record, field), room);
}

static void buf_sges(struct buf *out, const struct sge *sges, size_t count)
{
	buf_char(out, '[');
	for (size_t i = 0; i < count; i++) {
		buf_str(out, i ? ", {" : "{");
		buf_hex(out, sges[i].addr);
		buf_char(out, '+');
		buf_uint(out, sges[i].length);
		buf_str(out, ", lkey=");
		buf_hex(out, sges[i].lkey);
		buf_char(out, '}');
	}
	buf_char(out, ']');
}

/* Private data is often a short text or struct in a long array. */
static void buf_padded(struct buf *out, const void *data, size_t size)
{
	const uint8_t *bytes = data;
	size_t length = size;

	while (length && !bytes[length - 1])
		length--;
	if (size - length <= 4)
		length = size;
	buf_quoted(out, data, length);
	if (length < size)
		buf_printf(out, " + %zu zero bytes", size - length);
}

static void buf_value(struct buf *out, const struct record *record, const struct field *field)
{
	const struct field_type *type = field->type;
	const void *data = field_data(record, field);
	uint64_t value = type->format <= FORMAT_OBJECT ? field_get(record, field) : 0;

	switch (type->format) {
	case FORMAT_UNSIGNED:
		return buf_uint(out, value);
	case FORMAT_SIGNED:
		return buf_int(out, (int64_t)value);
	case FORMAT_HEX:
		return buf_hex(out, value);
	case FORMAT_ERRNO:
		return buf_errno_name(out, (int)value);
	case FORMAT_DURATION:
		return buf_duration(out, value);
	case FORMAT_EVENT:
		return buf_str(out, event_info(value) ? event_info(value)->name : "unknown");
	case FORMAT_ENUM:
		return buf_enum(out, type->names, value);
	case FORMAT_FLAGS:
		return buf_flags(out, type->names, value);
	case FORMAT_OBJECT:
		return buf_object(out, type->kind, value);
	case FORMAT_GID:
		return buf_gid(out, data);
	case FORMAT_ADDRESS:
		return buf_address(out, data);
	case FORMAT_LABEL:
	case FORMAT_TEXT:
		buf_char(out, '"');
		buf_escaped(out, data, label_length(record, field));
		return buf_char(out, '"');
	case FORMAT_BYTES:
		return buf_padded(out, data, record->tail);
	case FORMAT_SGES:
		return buf_sges(out, data, record->tail / sizeof(struct sge));
	}
}

static bool is_empty(const struct record *record, const struct field *field)
{
	const uint8_t *data = field_data(record, field);

	if (field->type->format >= FORMAT_TEXT)
		return !record->tail;
	if (field->type->format <= FORMAT_OBJECT)
		return !field_get(record, field);
	return !data[0] && !memcmp(data, data + 1, field->type->size - 1);
}

static bool is_shown(const struct record *record, const struct field *field, bool results)
{
	if (results ? field->role != ROLE_OUT : field->role > ROLE_GONE)
		return false;
	if (!field_valid(record, field))
		return false;
	return !(field->role == ROLE_OPT || field->type->format >= FORMAT_TEXT) ||
	       !is_empty(record, field);
}

/* An object that is named after its kind needs no label. */
static void buf_field(struct buf *out, const struct record *record, const struct field *field)
{
	if (field->type->format != FORMAT_OBJECT ||
	    strcmp(field->name, kind_name(field->type->kind)) != 0) {
		buf_str(out, field->name);
		buf_char(out, '=');
	}
	buf_value(out, record, field);
}

static void buf_fields(struct buf *out, const struct record *record, bool results, const char *open)
{
	for (const struct field *field = event_info(record->event)->fields; field->name; field++) {
		if (!is_shown(record, field, results))
			continue;
		buf_str(out, open);
		open = ", ";
		buf_field(out, record, field);
	}
}

void buf_attributes(struct buf *out, const struct record *record, bool optional_only)
{
	const char *separator = "";

	for (const struct field *field = event_info(record->event)->fields; field->name; field++) {
		if (!is_shown(record, field, field->role == ROLE_OUT) ||
		    (optional_only && !field->present))
			continue;
		buf_str(out, separator);
		separator = ", ";
		buf_field(out, record, field);
	}
}

void buf_call(struct buf *out, const struct record *record)
{
	buf_str(out, event_info(record->event)->name);
	buf_char(out, '(');
	buf_fields(out, record, false, "");
	buf_char(out, ')');
}

static void buf_result(struct buf *out, const struct record *record)
{
	const struct call_record *call = (const void *)record;
	const struct event_info *info = event_info(record->event);

	if (record->phase != PHASE_RETURN)
		return;
	if (info->returns != RETURNS_NOTHING)
		buf_str(out, " = ");
	if (info->returns == RETURNS_NUMBER)
		buf_int(out, call->result);
	else if (info->returns == RETURNS_POINTER && call->failed)
		buf_str(out, "NULL");
	else if (info->returns == RETURNS_POINTER && info->made)
		buf_value(out, record, info->made);
	else if (info->returns == RETURNS_POINTER)
		buf_hex(out, call->result);
	if (call->failed && call->error) {
		buf_char(out, ' ');
		buf_errno(out, call->error);
	}

	size_t start = out->length;

	if (info->made && info->returns != RETURNS_POINTER && !call->failed) {
		buf_str(out, " {");
		buf_value(out, record, info->made);
	}
	buf_fields(out, record, true, out->length > start ? ", " : " {");
	if (out->length > start)
		buf_char(out, '}');
}

void buf_outcome(struct buf *out, const struct record *record)
{
	buf_result(out, record);
	if (record_has(record, IS_INJECTED))
		buf_str(out, " (INJECTED)");
}

void json_object_name(struct buf *out, const char *key, enum kind kind, uint32_t serial)
{
	if (!serial) {
		json_null(out, key);
		return;
	}
	json_key(out, key);
	buf_char(out, '"');
	buf_object(out, kind, serial);
	buf_char(out, '"');
}

static void json_sges(struct buf *out, const char *key, const struct sge *sges, size_t count)
{
	json_array(out, key);
	for (size_t i = 0; i < count; i++) {
		json_object(out, NULL);
		json_hex(out, "addr", sges[i].addr);
		json_uint(out, "length", sges[i].length);
		json_uint(out, "lkey", sges[i].lkey);
		json_object_end(out);
	}
	json_array_end(out);
}

/* What needs no escaping. */
static void json_word(struct buf *out, const struct record *record, const struct field *field)
{
	json_key(out, field->name);
	buf_char(out, '"');
	if (field->type->format == FORMAT_BYTES)
		buf_hex_bytes(out, field_data(record, field), record->tail);
	else
		buf_value(out, record, field);
	buf_char(out, '"');
}

static void json_value(struct buf *out, const struct record *record, const struct field *field)
{
	const struct field_type *type = field->type;
	const void *data = field_data(record, field);
	uint64_t value = type->format <= FORMAT_OBJECT ? field_get(record, field) : 0;

	switch (type->format) {
	case FORMAT_UNSIGNED:
	case FORMAT_DURATION:
		return json_uint(out, field->name, value);
	case FORMAT_SIGNED:
		return json_int(out, field->name, (int64_t)value);
	case FORMAT_HEX:
		return type->size < 8 ? json_uint(out, field->name, value) :
					json_hex(out, field->name, value);
	case FORMAT_OBJECT:
		return json_object_name(out, field->name, type->kind, value);
	case FORMAT_LABEL:
	case FORMAT_TEXT:
		return json_strn(out, field->name, data, label_length(record, field));
	case FORMAT_SGES:
		return json_sges(out, field->name, data, record->tail / sizeof(struct sge));
	case FORMAT_ADDRESS:
		return is_empty(record, field) ? json_null(out, field->name) :
						 json_word(out, record, field);
	default:
		return json_word(out, record, field);
	}
}

void json_fields(struct buf *out, const struct record *record)
{
	for (const struct field *field = event_info(record->event)->fields; field->name; field++) {
		if (field_valid(record, field))
			json_value(out, record, field);
	}
	if (record_has(record, IS_INJECTED))
		json_bool(out, "injected", true);
}

void json_optional_fields(struct buf *out, const struct record *record)
{
	for (const struct field *field = event_info(record->event)->fields; field->name; field++) {
		if (field->present && field_valid(record, field))
			json_value(out, record, field);
	}
}

void buf_ending(struct buf *out, const struct process *process)
{
	switch (process->how) {
	case ENDING_EXIT:
		return buf_printf(out, "exited with %d", process->code);
	case ENDING_SIGNAL:
		buf_str(out, "killed by ");
		return buf_signal(out, process->code);
	case ENDING_EXEC:
		return buf_str(out, "replaced by exec");
	case ENDING_RUNNING:
		return buf_str(out, "still running");
	default:
		return buf_str(out, "ended");
	}
}

#define MOST_GAPS_SHOWN 12

static int compare_ranks(const void *a, const void *b)
{
	uint32_t first = *(const uint32_t *)a;
	uint32_t second = *(const uint32_t *)b;

	return (first > second) - (first < second);
}

uint64_t buf_missing_ranks(struct buf *out, uint32_t *ranks, size_t count, uint64_t limit)
{
	uint64_t missing = 0;
	uint64_t next = 0;
	size_t gaps = 0;

	qsort(ranks, count, sizeof(*ranks), compare_ranks);
	for (size_t i = 0; i <= count; i++) {
		uint64_t rank = i < count && ranks[i] < limit ? ranks[i] : limit;

		if (rank > next && ++gaps <= MOST_GAPS_SHOWN) {
			buf_str(out, gaps > 1 ? ", " : "");
			buf_uint(out, next);
			if (rank > next + 1) {
				buf_char(out, '-');
				buf_uint(out, rank - 1);
			}
		}
		missing += rank > next ? rank - next : 0;
		next = rank + 1;
	}
	if (gaps > MOST_GAPS_SHOWN)
		buf_str(out, ", ...");
	return missing;
}
