/* SPDX-License-Identifier: MIT */
/* Quantities as people write them. */
#pragma once

#include <stdbool.h>

#include "buf.h"

/* Three significant digits, never rounded up: "812 ns", "1.50 us", "12.3 ms", "125 s". */
void buf_duration(struct buf *buf, uint64_t ns);
/* "512 B", "4.00 KiB", "1.50 GiB". */
void buf_size(struct buf *buf, uint64_t bytes);

/* A whole string as a decimal or 0x-prefixed number of at most `max`. A leading 0 is not octal. */
bool parse_number(const char *text, uint64_t max, uint64_t *value);
