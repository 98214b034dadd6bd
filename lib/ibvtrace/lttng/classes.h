/* SPDX-License-Identifier: MIT */
/*
 * What LTTng's macros would generate for each event, built from the schema when the module starts.
 * These descriptions are the stable interface between a provider and liblttng-ust.
 */
#pragma once

#include <lttng/tracepoint-types.h>
#include <lttng/ust-events.h>

#include "columns.h"

/* Columns to be written: a run of integers that are neighbours in the record, or one other. */
struct step {
	const struct column *column;
	uint16_t offset;
	uint16_t size;
};

struct event_class_info {
	struct lttng_ust_tracepoint tracepoint;
	struct lttng_ust_tracepoint_class layout;
	struct lttng_ust_event_desc description;
	const struct event_info *info;
	const struct column *columns;
	const struct step *steps; /* ended by one without a column */
};

/* Returns NULL when out of memory. The class is never freed. */
struct event_class_info *class_make(const struct event_info *info, enum phase phase,
				    const struct lttng_ust_probe_desc *provider,
				    void (*probe)(void));

static inline bool column_is_signed(const struct column *column)
{
	enum format format = column->type->format;

	return format == FORMAT_SIGNED || format == FORMAT_ERRNO || format == FORMAT_ENUM;
}
