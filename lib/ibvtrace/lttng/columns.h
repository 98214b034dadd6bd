/* SPDX-License-Identifier: MIT */
/*
 * How records are stored as LTTng events: the columns of each event, derived from the schema.
 * Readers match events and columns by name, so a release can add either without a new version.
 */
#pragma once

#include "ibvtrace/schema.h"

#define PROVIDER_NAME "ibvtrace"
#define ENTER_PREFIX "enter_"

/* Each event class carries the version, as a reader may never see the start of a session. */
#define FORMAT_URI_PREFIX "ibvtrace:format:"
#define FORMAT_URI FORMAT_URI_PREFIX "1"

/* The channel of `ibvtrace record`, which uses the stream of the first CPU only. */
#define RECORDER_CHANNEL "ibvtrace-record"
#define RECORDER_STREAM RECORDER_CHANNEL "_0"

#define MOST_COLUMNS 96
/* Room for all the columns of an event. */
#define PAYLOAD_MAX (2 * RECORD_MAX)

enum column_shape {
	COLUMN_INTEGER,
	COLUMN_TEXT,
	COLUMN_FLAG_NAMES, /* text that repeats the flags of a call, for people */
	COLUMN_COUNT,	   /* of the tail's elements, in 16 bits */
	COLUMN_LIST,	   /* one integer from each of them */
};

struct column {
	char name[40];
	enum column_shape shape;
	const struct field_type *type;
	/* Where the integer or text is in the record; for a list, in each element. */
	uint16_t offset;
	uint16_t size;
};

/* Fills in at most MOST_COLUMNS and returns their number. An entry has none for results. */
size_t columns_of(const struct event_info *info, enum phase phase, struct column *columns);

/* Whether every combination of these flags is few enough to be named by an enumeration. */
bool flags_are_few(const struct name *flags);

/* Writes the text of a column, and returns its size with the terminator. */
size_t column_to_text(const struct column *column, const struct record *record, char *text);

/*
 * These fill in a record that record_init() has started, and take any value. Text that is not of
 * the column's type gives false. The count comes before its lists, and is cut to what fits.
 */
void column_set_integer(const struct column *column, union record_buffer *record, uint64_t value);
bool column_set_text(const struct column *column, union record_buffer *record, const char *text);
void column_set_element(const struct column *column, union record_buffer *record, uint64_t index,
			uint64_t value);

/* "A|B", cut to whole names that fit in `room` bytes. Returns its size with the terminator. */
size_t flag_names(const struct name *flags, uint64_t value, char *text, size_t room);
