/* SPDX-License-Identifier: MIT */
/* The bytes of an event: its columns one after another, with no padding. */
#pragma once

#include "classes.h"

/* Takes a record in full. Returns the size, which is at most PAYLOAD_MAX. */
size_t payload_pack(const struct event_class_info *class, const struct record *record,
		    char *payload);

/* Lays the columns out as LTTng's filters and captures read them, in up to two words each. */
void payload_for_filter(const struct event_class_info *class, const char *payload, char *stack);
