// SPDX-License-Identifier: MIT
#include "classes.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define SIGNATURE "const struct record *, record"
#define MOST_ENUMERATIONS 128
#define ARENA_SIZE (4 << 20)

/* LTTng keeps pointers to all of this until the process ends. Only the pages used are backed. */
static struct {
	char *base;
	size_t used;
} arena;

static struct {
	const struct name *names;
	const struct lttng_ust_enum_desc *description;
} enumerations[MOST_ENUMERATIONS];

static void *keep(const void *bytes, size_t size)
{
	void *copy = arena.base + arena.used;

	arena.used += record_round(size);
	return memcpy(copy, bytes, size);
}

#define KEEP(type, ...)                                                                         \
	((struct type *)keep(&(struct type){ .struct_size = sizeof(struct type), __VA_ARGS__ }, \
			     sizeof(struct type)))

static const struct lttng_ust_type_common *integer_type(const struct column *column)
{
	enum format format = column->type->format;

	return &KEEP(lttng_ust_type_integer, .parent = { lttng_ust_type_integer },
		     .size = column->size * CHAR_BIT, .alignment = CHAR_BIT,
		     .signedness = column_is_signed(column),
		     .base = format == FORMAT_HEX || format == FORMAT_FLAGS ? 16 : 10)
			->parent;
}

static const struct lttng_ust_enum_entry *entry(const char *name, uint64_t value, bool is_signed)
{
	struct lttng_ust_enum_value stored = { value, is_signed };

	return KEEP(lttng_ust_enum_entry, .start = stored, .end = stored, .string = name);
}

/* CTF 1.8 has no sets of flags, so each combination is a constant. */
static size_t combine_flags(const struct name *flags, const struct lttng_ust_enum_entry **entries)
{
	uint64_t all = 0;
	uint64_t value = 0;
	size_t count = 0;

	for (const struct name *flag = flags; flag->name; flag++)
		all |= flag->value;
	do {
		char text[256] = "NONE";
		size_t size = value ? flag_names(flags, value, text, sizeof(text)) : sizeof("NONE");

		entries[count++] = entry(keep(text, size), value, false);
		value = (value - all) & all;
	} while (value && count < 256);
	return count;
}

static const struct lttng_ust_enum_desc *
make_enumeration(const struct column *column, size_t index,
		 const struct lttng_ust_probe_desc *provider)
{
	const struct lttng_ust_enum_entry *entries[256];
	const struct name *names = column->type->names;
	size_t count = 0;
	char name[32];

	if (column->type->format == FORMAT_FLAGS) {
		count = combine_flags(names, entries);
	} else {
		for (; names[count].name && count < 256; count++)
			entries[count] =
				entry(names[count].name, (int32_t)names[count].value, true);
	}
	snprintf(name, sizeof(name), PROVIDER_NAME "_%zu", index);
	return KEEP(lttng_ust_enum_desc, .name = keep(name, sizeof(name)),
		    .entries = keep(entries, count * sizeof(*entries)), .nr_entries = count,
		    .probe_desc = provider);
}

static const struct lttng_ust_type_common *
enumeration_type(const struct column *column, const struct lttng_ust_probe_desc *provider)
{
	size_t i = 0;

	while (i < MOST_ENUMERATIONS && enumerations[i].names &&
	       enumerations[i].names != column->type->names)
		i++;
	if (i == MOST_ENUMERATIONS)
		return integer_type(column);
	if (!enumerations[i].names) {
		enumerations[i].names = column->type->names;
		enumerations[i].description = make_enumeration(column, i, provider);
	}
	return &KEEP(lttng_ust_type_enum, .parent = { lttng_ust_type_enum },
		     .desc = enumerations[i].description, .container_type = integer_type(column))
			->parent;
}

static const struct lttng_ust_type_common *type_of(const struct column *column,
						   const struct lttng_ust_probe_desc *provider)
{
	const struct column *count = column;
	enum format format = column->type->format;

	switch (column->shape) {
	case COLUMN_TEXT:
	case COLUMN_FLAG_NAMES:
		return &KEEP(lttng_ust_type_string, .parent = { lttng_ust_type_string },
			     .encoding = lttng_ust_string_encoding_UTF8)
				->parent;
	case COLUMN_LIST:
		while (count->shape != COLUMN_COUNT)
			count--;
		return &KEEP(lttng_ust_type_sequence, .parent = { lttng_ust_type_sequence },
			     .length_name = count->name, .elem_type = integer_type(column))
				->parent;
	default:
		if (format == FORMAT_ENUM ||
		    (format == FORMAT_FLAGS && flags_are_few(column->type->names)))
			return enumeration_type(column, provider);
		return integer_type(column);
	}
}

static const struct step *plan_steps(const struct column *columns, size_t count)
{
	struct step steps[MOST_COLUMNS + 1];
	size_t used = 0;

	for (const struct column *column = columns; column < columns + count; column++) {
		struct step *last = &steps[used ? used - 1 : 0];

		if (used && column->shape == COLUMN_INTEGER &&
		    last->column->shape == COLUMN_INTEGER &&
		    last->offset + last->size == column->offset)
			last->size += column->size;
		else
			steps[used++] = (struct step){ column, column->offset, column->size };
	}
	steps[used++] = (struct step){ 0 };
	return keep(steps, used * sizeof(*steps));
}

/* Makes sure of far more room than any one class needs. */
static bool reserve_arena(void)
{
	if (arena.base && arena.used < ARENA_SIZE / 2)
		return true;

	void *base = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (base == MAP_FAILED)
		return false;
	arena.base = base;
	arena.used = 0;
	return true;
}

struct event_class_info *class_make(const struct event_info *info, enum phase phase,
				    const struct lttng_ust_probe_desc *provider,
				    void (*probe)(void))
{
	static const char *uri = FORMAT_URI;
	const struct lttng_ust_event_field *fields[MOST_COLUMNS];
	struct column found[MOST_COLUMNS];
	size_t count = columns_of(info, phase, found);
	char name[64];

	if (!reserve_arena())
		return NULL;

	const struct column *columns = keep(found, count * sizeof(*found));
	struct event_class_info *class = keep(&(struct event_class_info){ 0 }, sizeof(*class));

	for (size_t i = 0; i < count; i++)
		fields[i] = KEEP(lttng_ust_event_field, .name = columns[i].name,
				 .type = type_of(&columns[i], provider));
	snprintf(name, sizeof(name), "%s%s", phase == PHASE_ENTER ? ENTER_PREFIX : "", info->name);

	class->info = info;
	class->columns = columns;
	class->steps = plan_steps(columns, count);
	class->tracepoint = (struct lttng_ust_tracepoint){
		.struct_size = sizeof(class->tracepoint),
		.provider_name = PROVIDER_NAME,
		.event_name = keep(name, strlen(name) + 1),
		.signature = SIGNATURE,
	};
	class->layout = (struct lttng_ust_tracepoint_class){
		.struct_size = sizeof(class->layout),
		.fields = keep(fields, count * sizeof(*fields)),
		.nr_fields = count,
		.probe_callback = probe,
		.signature = SIGNATURE,
		.probe_desc = provider,
	};
	class->description = (struct lttng_ust_event_desc){
		.struct_size = sizeof(class->description),
		.event_name = class->tracepoint.event_name,
		.probe_desc = provider,
		.tp_class = &class->layout,
		.model_emf_uri = &uri,
	};
	return class;
}
