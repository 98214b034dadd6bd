/* SPDX-License-Identifier: MIT */
/* Bytes that the link has not taken yet. Small messages that meet here travel together. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define BACKLOG_PARTS 3

/* All zeroes is an empty backlog. */
struct backlog {
	char *memory;
	size_t capacity;
	size_t start;
	size_t size;
	uint64_t consumed; /* bytes so far, which is the position in the stream of `start` */

	/* Bytes that have their room in `memory`, but are still in a caller's buffer. */
	const char *referred;
	uint64_t referred_start;
	uint64_t referred_end;
};

static inline uint64_t backlog_end(const struct backlog *backlog)
{
	return backlog->consumed + backlog->size;
}

int backlog_append(struct backlog *backlog, const void *bytes, size_t count);
/* Appends without copying, unless it refers to other bytes already. */
int backlog_refer(struct backlog *backlog, const void *bytes, size_t count);
/* Copies what is left of the bytes that it refers to, if they end at this position. */
void backlog_settle(struct backlog *backlog, uint64_t end);
/* Describes all the bytes, and returns the number of parts. */
int backlog_peek(const struct backlog *backlog, struct iovec parts[BACKLOG_PARTS]);
void backlog_consume(struct backlog *backlog, size_t count);
void backlog_clear(struct backlog *backlog);
