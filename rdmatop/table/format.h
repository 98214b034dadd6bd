/* SPDX-License-Identifier: MIT */
/* Quantities and names in the few characters that a column has. */
#pragma once

#include "snapshot.h"

#define UNKNOWN_TEXT "-"

enum unit {
	UNIT_COUNT,	      /* 12345 */
	UNIT_ID,	      /* the same, but 0 is a value like any other */
	UNIT_KEY,	      /* 0x1a2b */
	UNIT_RATE,	      /* 0.5, 812, 12.3k, 1.20M */
	UNIT_BYTES,	      /* 512, 4.00K, 12.5M, in powers of 1024 */
	UNIT_BITS_PER_SECOND, /* 2.5Gb/s */
	UNIT_PERCENT,	      /* of a fraction */
	UNIT_NANOSECONDS,     /* 12.3ms */
};

/* UNKNOWN_TEXT for NAN. */
void buf_quantity(struct buf *buf, double value, enum unit unit);

/* "1234 rping", "[nvme_rdma]" or "unknown", escaped. */
void buf_owner(struct buf *buf, const struct owner *owner);
/* "3 processes, 12 QPs, 40 MRs, 1.25G registered". */
void buf_summary(struct buf *buf, const struct snapshot *snapshot);
/* A line about the processes that may have QPs that are not shown. False if there is none. */
bool buf_hidden_qps(struct buf *buf, const struct snapshot *snapshot);
/* The local time of the snapshot. */
void buf_clock(struct buf *buf, const struct snapshot *snapshot, bool with_date);

/* The terminal columns that escaped text takes. */
int text_width(const char *text);
/* Decodes one character of escaped text, and gives its width. One that cannot be shown is '?'. */
size_t text_next(const char *text, uint32_t *code, int *width);
