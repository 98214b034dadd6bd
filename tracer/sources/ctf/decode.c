// SPDX-License-Identifier: MIT
#include "decode.h"

#include <stdlib.h>

#include "base/memory.h"
#include "ibvtrace/lttng/columns.h"

#define PREFIX PROVIDER_NAME ":"

/* A stored field that we know, and where it goes. */
struct match {
	struct column column;
	uint32_t member;
	bool is_signed;
};

struct plan {
	const bt_event_class *class;
	enum decoded outcome;
	enum event_id id;
	enum phase phase;
	size_t count;
	struct match matches[];
};

static const char *after(const char *text, const char *prefix)
{
	return text && !strncmp(text, prefix, strlen(prefix)) ? text + strlen(prefix) : NULL;
}

const char *unknown_version(const bt_stream_class *events)
{
	for (uint64_t i = 0; i < bt_stream_class_get_event_class_count(events); i++) {
		const bt_event_class *class =
			bt_stream_class_borrow_event_class_by_index_const(events, i);
		const char *uri = bt_event_class_get_emf_uri(class);

		if (after(bt_event_class_get_name(class), PREFIX) &&
		    (!uri || strcmp(uri, FORMAT_URI) != 0))
			return after(uri, FORMAT_URI_PREFIX) ?: "(none)";
	}
	return NULL;
}

bool has_all_events(const bt_stream_class *events)
{
	static const char *const needed[] = {
		"completion",	     "post_failed",   "ibv_post_send", "ibv_post_recv",
		"ibv_post_srq_recv", "ibv_create_qp", "ibv_modify_qp", "ibv_reg_mr",
		"ibv_dereg_mr",	     "gid",	      "empty_polls",   "enter_ibv_destroy_qp",
	};
	size_t found = 0;

	for (uint64_t i = 0; i < bt_stream_class_get_event_class_count(events); i++) {
		const bt_event_class *class =
			bt_stream_class_borrow_event_class_by_index_const(events, i);
		const char *name = after(bt_event_class_get_name(class), PREFIX);

		for (size_t j = 0; name && j < COUNT(needed); j++)
			found += !strcmp(name, needed[j]);
	}
	return found >= COUNT(needed);
}

static bool is_a(const bt_field_class *class, bt_field_class_type type)
{
	return bt_field_class_type_is(bt_field_class_get_type(class), type);
}

/* The library does not check that a field is what we take it for. */
static bool fits(struct match *match, const bt_field_class *class)
{
	if (match->column.shape == COLUMN_TEXT)
		return is_a(class, BT_FIELD_CLASS_TYPE_STRING);
	if (match->column.shape == COLUMN_LIST) {
		if (!is_a(class, BT_FIELD_CLASS_TYPE_ARRAY))
			return false;
		class = bt_field_class_array_borrow_element_field_class_const(class);
	}
	match->is_signed = is_a(class, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
	return is_a(class, BT_FIELD_CLASS_TYPE_INTEGER);
}

static void match_column(struct plan *plan, const struct column *column,
			 const bt_field_class *payload)
{
	for (uint32_t i = 0; i < bt_field_class_structure_get_member_count(payload); i++) {
		const bt_field_class_structure_member *member =
			bt_field_class_structure_borrow_member_by_index_const(payload, i);
		struct match match = { *column, i };

		if (strcmp(bt_field_class_structure_member_get_name(member), column->name) != 0)
			continue;
		if (fits(&match, bt_field_class_structure_member_borrow_field_class_const(member)))
			plan->matches[plan->count++] = match;
		else
			plan->outcome = DECODED_CORRUPT;
		return;
	}
}

static struct plan *make_plan(const bt_event_class *class)
{
	const bt_field_class *payload = bt_event_class_borrow_payload_field_class_const(class);
	const char *name = after(bt_event_class_get_name(class), PREFIX);
	const char *entered = after(name, ENTER_PREFIX);
	const struct event_info *info = name ? event_named(entered ?: name) : NULL;
	bool is_call = info && info->returns != RETURNS_NOT_A_CALL;
	enum phase phase = entered ? PHASE_ENTER : is_call ? PHASE_RETURN : PHASE_ONCE;
	struct column columns[MOST_COLUMNS];

	if (entered && !is_call)
		info = NULL;

	size_t count = info && payload ? columns_of(info, phase, columns) : 0;
	struct plan *plan = allocate(sizeof(*plan) + count * sizeof(*plan->matches));

	plan->class = class;
	plan->outcome = info ? DECODED : name ? DECODED_UNKNOWN : DECODED_FOREIGN;
	plan->id = info ? info->id : 0;
	plan->phase = phase;
	for (size_t i = 0; i < count; i++) {
		if (columns[i].shape != COLUMN_FLAG_NAMES)
			match_column(plan, &columns[i], payload);
	}
	return plan;
}

static struct plan **slot_of(const struct decoder *decoder, const bt_event_class *class)
{
	size_t i = (uintptr_t) class * 0x9e3779b97f4a7c15ULL >> 40;

	for (;; i++) {
		struct plan **slot = &decoder->plans[i & (decoder->capacity - 1)];

		if (!*slot || (*slot)->class == class)
			return slot;
	}
}

static void grow(struct decoder *decoder)
{
	struct decoder old = *decoder;

	decoder->capacity = old.capacity ? 2 * old.capacity : 64;
	decoder->plans = allocate(decoder->capacity * sizeof(*decoder->plans));
	for (size_t i = 0; i < old.capacity; i++) {
		if (old.plans[i])
			*slot_of(decoder, old.plans[i]->class) = old.plans[i];
	}
	free(old.plans);
}

static const struct plan *plan_for(struct decoder *decoder, const bt_event_class *class)
{
	if (2 * decoder->count >= decoder->capacity)
		grow(decoder);

	struct plan **slot = slot_of(decoder, class);

	if (!*slot) {
		*slot = make_plan(class);
		decoder->count++;
	}
	return *slot;
}

static uint64_t integer_of(const struct match *match, const bt_field *field)
{
	return match->is_signed ? (uint64_t)bt_field_integer_signed_get_value(field) :
				  bt_field_integer_unsigned_get_value(field);
}

static void read_list(const struct match *match, const bt_field *list, union record_buffer *record)
{
	uint64_t length = bt_field_array_get_length(list);

	for (uint64_t i = 0; i < length && i < RECORD_MAX; i++) {
		const bt_field *element =
			bt_field_array_borrow_element_field_by_index_const(list, i);

		column_set_element(&match->column, record, i, integer_of(match, element));
	}
}

enum decoded decode_event(struct decoder *decoder, const bt_event *event,
			  union record_buffer *record)
{
	const struct plan *plan = plan_for(decoder, bt_event_borrow_class_const(event));
	const bt_field *payload = bt_event_borrow_payload_field_const(event);

	if (plan->outcome != DECODED)
		return plan->outcome;
	record_init(record, plan->id, plan->phase);
	for (const struct match *match = plan->matches; match < plan->matches + plan->count;
	     match++) {
		const bt_field *field = bt_field_structure_borrow_member_field_by_index_const(
			payload, match->member);

		if (match->column.shape == COLUMN_LIST) {
			read_list(match, field, record);
		} else if (match->column.shape == COLUMN_TEXT) {
			if (!column_set_text(&match->column, record,
					     bt_field_string_get_value(field)))
				return DECODED_CORRUPT;
		} else {
			uint64_t value = integer_of(match, field);

			/* Most are zero, as the record already is. */
			if (value)
				column_set_integer(&match->column, record, value);
		}
	}
	return DECODED;
}

void decoder_free(struct decoder *decoder)
{
	for (size_t i = 0; i < decoder->capacity; i++)
		free(decoder->plans[i]);
	free(decoder->plans);
	*decoder = (struct decoder){ 0 };
}
