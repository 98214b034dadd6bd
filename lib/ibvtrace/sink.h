/* SPDX-License-Identifier: MIT */
/* Where a source sends its records. */
#pragma once

#include "record.h"

struct sink {
	/*
	 * Takes one record in its full form, which is valid only during the call. Times never go
	 * back. `host` outlives the sink, and one host is always the same pointer. A `process`
	 * record comes before the others of its pid; those about the run itself have pid 0.
	 */
	void (*take)(struct sink *sink, const char *host, const struct record *record);

	/* Nothing more is ready. Returns false if the sink can take no more, having said why. */
	bool (*flush)(struct sink *sink);
};
