/* SPDX-License-Identifier: MIT */
/* From libbabeltrace2's events to records. */
#pragma once

#include <babeltrace2/babeltrace.h>

#include "ibvtrace/record.h"

/* The plans of the event classes met so far. All zeroes is an empty one. */
struct decoder {
	struct plan **plans;
	size_t capacity;
	size_t count;
};

enum decoded {
	DECODED,
	DECODED_FOREIGN, /* another provider's */
	DECODED_UNKNOWN, /* ours, but of a later release */
	DECODED_CORRUPT,
};

/* Fills in all but the time. */
enum decoded decode_event(struct decoder *decoder, const bt_event *event,
			  union record_buffer *record);
void decoder_free(struct decoder *decoder);

/* Whether a session took all our events, going by those that the rules can least do without. */
bool has_all_events(const bt_stream_class *events);

/* The first format version among these events that we cannot read, or NULL. */
const char *unknown_version(const bt_stream_class *events);
