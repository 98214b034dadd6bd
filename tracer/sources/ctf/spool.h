/* SPDX-License-Identifier: MIT */
/*
 * libbabeltrace2 holds 4 MiB or more for each open trace, mostly its parsed metadata. So of many
 * traces, each in turn is decoded into a temporary file, and they are merged from those.
 */
#pragma once

#include <stdio.h>

#include "ibvtrace/record.h"

/* For a trace of `size` bytes. NULL if the temporary files would take too much room. */
FILE *spool_create(uint64_t size);
bool spool_write(FILE *spool, const struct record *record);
/* NULL at the end. */
struct record *spool_read(FILE *spool, union record_buffer *buffer);
