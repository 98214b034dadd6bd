/* SPDX-License-Identifier: MIT */
/* The schema as tables, for code that handles every event alike. */
#pragma once

#include "clock.h"
#include "names/names.h"
#include "record.h"

enum format {
	FORMAT_UNSIGNED,
	FORMAT_SIGNED,
	FORMAT_HEX,
	FORMAT_ERRNO,
	FORMAT_DURATION,
	FORMAT_EVENT, /* an event's id */
	FORMAT_ENUM,
	FORMAT_FLAGS,
	FORMAT_OBJECT,
	/* Those above are integers. */
	FORMAT_GID,
	FORMAT_ADDRESS,
	FORMAT_LABEL, /* padded with NULs, but perhaps not ended by one */
	/* Those below are tails. */
	FORMAT_TEXT,
	FORMAT_BYTES,
	FORMAT_SGES,
};

enum role {
	ROLE_ARG,
	ROLE_OPT,
	ROLE_GONE,
	ROLE_OUT,
	ROLE_NEW,
	ROLE_NOTE,
};

struct field_type {
	enum format format;
	size_t size; /* of one element, for a tail */
	enum kind kind;
	const struct name *names;
};

struct field {
	const char *name; /* NULL ends a list */
	const struct field_type *type;
	enum role role;
	uint32_t present;
	size_t offset;
	uint32_t absent; /* it is not valid if `present` has any of these */
};

struct event_info {
	const char *name;
	enum event_id id;
	enum event_id like; /* the event whose struct and meaning it shares; often itself */
	enum returns returns;
	uint32_t classes;
	size_t size; /* without the tail */
	const struct field *fields;
	const struct field *made;     /* its NEW field, or NULL */
	const struct field *gone;     /* its GONE field, or NULL */
	const struct field *tail;     /* or NULL */
	const struct field *duration; /* a field in clock ticks, or NULL */
};

/* NULL if there is no such event. */
const struct event_info *event_info(unsigned int id);
const struct event_info *event_named(const char *name);

/* "qp", "cm_id": the name of a kind, and the prefix of its objects' names. */
const char *kind_name(enum kind kind);

/* An integer field. Signed ones are sign-extended. */
uint64_t field_get(const struct record *record, const struct field *field);
void field_set(struct record *record, const struct field *field, uint64_t value);

static inline const void *field_data(const struct record *record, const struct field *field)
{
	return (const char *)record + field->offset;
}

/* Whether the field means something: it is present, and is not a result of a call that has none. */
bool field_valid(const struct record *record, const struct field *field);

/* Starts an empty record of the given event, to be filled in and handed to a sink. */
void *record_init(union record_buffer *buffer, enum event_id id, enum phase phase);
/* Sets the tail, cutting it to what fits. */
void record_set_tail(union record_buffer *buffer, const void *tail, size_t size);

/*
 * Copies a stored record, of which `available` bytes can be read, into its full form. Nothing in
 * it is trusted, but it must not change meanwhile. Returns false if it is malformed or unknown.
 */
bool record_expand(union record_buffer *full, const void *stored, size_t available);

/* Turns a stored record into what a sink takes. Returns false if it is malformed. */
bool record_convert(union record_buffer *full, const struct record *stored, size_t available,
		    const struct clock_map *to_epoch);
