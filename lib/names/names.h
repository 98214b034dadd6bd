/* SPDX-License-Identifier: MIT */
/* Tables that name constants. A value with no name is still shown, as a number. */
#pragma once

#include <stdbool.h>

#include "text/buf.h"

/* A table ends with an entry whose name is NULL. */
struct name {
	uint64_t value;
	const char *name;
};

/* NULL if the table lacks the value. */
const char *name_of(const struct name *table, uint64_t value);
/* Looks a name up, ignoring case. */
bool value_of(const struct name *table, const char *name, uint64_t *value);

void buf_enum(struct buf *buf, const struct name *table, uint64_t value);
/* "A|B|0x40", or "0". */
void buf_flags(struct buf *buf, const struct name *table, uint64_t value);
