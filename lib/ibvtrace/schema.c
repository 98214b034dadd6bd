// SPDX-License-Identifier: MIT
#include "schema.h"

#include "constants.h"
#include "usual_record.h"

#define TYPE(name, type, suffix, format, ...) \
	static const struct field_type type_##name = { format, sizeof(field_##name), __VA_ARGS__ };
#include "schema/types.def"

/* A function around each list gives FIELD() a name for the struct that it is in. */
#define FIELD_LIST(name, ...)                                              \
	static const struct field *fields_of_##name(void)                  \
	{                                                                  \
		typedef name##_event self __attribute__((unused));         \
		static const struct field fields[] = { __VA_ARGS__{ 0 } }; \
		return fields;                                             \
	}
#define FIELD(role, type, name, bits, suffix) \
	{                                     \
		#name,                        \
		&type_##type,                 \
		role,                         \
		(uint32_t)(bits),             \
		offsetof(self, name),         \
		(uint64_t)(bits) >> 32        \
	},
#define CALL(id, name, returns, classes, ...) FIELD_LIST(name, __VA_ARGS__)
#define EVENT(id, name, classes, ...) FIELD_LIST(name, __VA_ARGS__)
#define LIKE(...)
#include "schema/events.def"

static const struct declaration {
	struct event_info info;
	const struct field *(*fields)(void);
} declarations[] = {
#define FIELD(...)
#define LIKE(id, name, other, returns, classes)                                           \
	{ { #name, id, EVENT_##other, RETURNS_##returns, classes, sizeof(name##_event) }, \
	  fields_of_##other },
#define CALL(id, name, returns, classes, ...) LIKE(id, name, name, returns, classes)
#define EVENT(id, name, classes, ...) LIKE(id, name, name, NOT_A_CALL, classes)
#include "schema/events.def"
};

/* Two events with one id are two cases with one value, which does not compile. */
__attribute__((unused)) static void assert_event_ids(int id)
{
	switch (id) {
#define FIELD(...)
#define CALL(id, name, ...) EVENT(id, name)
#define LIKE(id, name, ...) EVENT(id, name)
#define EVENT(id, name, ...)                                              \
	_Static_assert((id) < EVENT_LIMIT, #name " is past EVENT_LIMIT"); \
	case id:;
#include "schema/events.def"
	}
}

static struct event_info events[EVENT_LIMIT];

/* Before other constructors, so that they can use the schema. */
__attribute__((constructor(101))) static void index_events(void)
{
	for (size_t i = 0; i < sizeof(declarations) / sizeof(*declarations); i++) {
		struct event_info *info = &events[declarations[i].info.id];

		*info = declarations[i].info;
		info->fields = declarations[i].fields();
		for (const struct field *field = info->fields; field->name; field++) {
			if (field->role == ROLE_NEW)
				info->made = field;
			if (field->role == ROLE_GONE)
				info->gone = field;
			if (field->type->format >= FORMAT_TEXT)
				info->tail = field;
			if (field->type->format == FORMAT_DURATION)
				info->duration = field;
		}
	}
}

const struct event_info *event_info(unsigned int id)
{
	return id < EVENT_LIMIT && events[id].name ? &events[id] : NULL;
}

const struct event_info *event_named(const char *name)
{
	for (size_t id = 0; id < EVENT_LIMIT; id++) {
		if (events[id].name && !strcmp(events[id].name, name))
			return &events[id];
	}
	return NULL;
}

const char *kind_name(enum kind kind)
{
	static const char *const names[KIND_COUNT] = {
		[KIND_NONE] = "object",
		[KIND_CONTEXT] = "context",
		[KIND_PD] = "pd",
		[KIND_MR] = "mr",
		[KIND_MW] = "mw",
		[KIND_DM] = "dm",
		[KIND_TD] = "td",
		[KIND_XRCD] = "xrcd",
		[KIND_CHANNEL] = "channel",
		[KIND_CQ] = "cq",
		[KIND_QP] = "qp",
		[KIND_SRQ] = "srq",
		[KIND_WQ] = "wq",
		[KIND_IND_TABLE] = "ind_table",
		[KIND_AH] = "ah",
		[KIND_FLOW] = "flow",
		[KIND_ACTION] = "action",
		[KIND_COUNTERS] = "counters",
		[KIND_CM_CHANNEL] = "cm_channel",
		[KIND_CM_ID] = "cm_id",
	};

	return names[kind < KIND_COUNT ? kind : KIND_NONE];
}

uint64_t field_get(const struct record *record, const struct field *field)
{
	const void *at = field_data(record, field);
	enum format format = field->type->format;

	switch (field->type->size) {
	case 1:
		return *(const uint8_t *)at;
	case 2:
		return *(const uint16_t *)at;
	case 4:
		if (format == FORMAT_SIGNED || format == FORMAT_ERRNO || format == FORMAT_ENUM)
			return (uint64_t)(int64_t) * (const int32_t *)at;
		return *(const uint32_t *)at;
	default:
		return *(const uint64_t *)at;
	}
}

void field_set(struct record *record, const struct field *field, uint64_t value)
{
	void *at = (char *)record + field->offset;

	switch (field->type->size) {
	case 1:
		*(uint8_t *)at = value;
		break;
	case 2:
		*(uint16_t *)at = value;
		break;
	case 4:
		*(uint32_t *)at = value;
		break;
	default:
		*(uint64_t *)at = value;
	}
}

bool field_valid(const struct record *record, const struct field *field)
{
	if (!record_has(record, field->present) || record->present & field->absent)
		return false;
	if (field->type->format == FORMAT_OBJECT && events[record->event].classes & CLASS_KERNEL &&
	    !field_get(record, field))
		return false;
	if (field->role != ROLE_OUT && field->role != ROLE_NEW)
		return true;
	return record->phase != PHASE_ENTER && !record_failed(record);
}

void *record_init(union record_buffer *buffer, enum event_id id, enum phase phase)
{
	memset(buffer, 0, events[id].size);
	buffer->record.size = events[id].size;
	buffer->record.event = id;
	buffer->record.phase = phase;
	return buffer;
}

static inline void set_tail(union record_buffer *buffer, const struct event_info *info,
			    const void *tail, size_t size)
{
	size_t room = RECORD_MAX - info->size;
	uint8_t *to = buffer->bytes + info->size;

	/* The size of an element is a power of two. */
	size = (size < room ? size : room) & -info->tail->type->size;
	if (size == sizeof(struct sge)) {
		memcpy(to, tail, sizeof(struct sge));
	} else if (size) {
		memset(to + record_round(size) - 8, 0, 8);
		memcpy(to, tail, size);
	}
	buffer->record.tail = size;
	buffer->record.size = info->size + record_round(size);
}

void record_set_tail(union record_buffer *buffer, const void *tail, size_t size)
{
	set_tail(buffer, &events[buffer->record.event], tail, size);
}

bool record_expand(union record_buffer *full, const void *stored, size_t available)
{
	const struct record *record = stored;

	if (available < sizeof(*record) || record->size > available || record->size % 8 ||
	    record->size < sizeof(*record) + record_round(record->tail))
		return false;

	const struct event_info *info = event_info(record->event);

	if (!info || record->phase > PHASE_RETURN ||
	    (record->phase == PHASE_ONCE) != (info->returns == RETURNS_NOT_A_CALL))
		return false;

	size_t fixed = record->size - record_round(record->tail);

	if (fixed > info->size)
		fixed = info->size;
	memcpy(full, record, fixed);
	if (fixed < info->size)
		memset(full->bytes + fixed, 0, info->size - fixed);
	full->record.size = info->size;
	full->record.tail = 0;
	full->record.replay = 0;
	if (info->tail)
		set_tail(full, info, record_tail(record), record->tail);
	return true;
}

bool record_convert(union record_buffer *full, const struct record *stored, size_t available,
		    const struct clock_map *to_epoch)
{
	if (record_convert_usual(full, stored, available, to_epoch))
		return true;
	if (!record_expand(full, stored, available))
		return false;

	struct record *record = &full->record;
	const struct field *duration = events[record->event].duration;

	record->time = clock_time(to_epoch, record->time);
	if (record->phase == PHASE_RETURN)
		full->call.duration = clock_span(to_epoch, full->call.duration);
	if (duration)
		field_set(record, duration, clock_span(to_epoch, field_get(record, duration)));
	return true;
}
