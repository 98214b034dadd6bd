/* SPDX-License-Identifier: MIT */
/* Bytes that the link has not taken yet. Small messages that meet here travel together. */
#pragma once

#include <stddef.h>

/* All zeroes is an empty backlog. */
struct backlog {
	char *memory;
	size_t capacity;
	size_t start;
	size_t size;
};

int backlog_append(struct backlog *backlog, const void *bytes, size_t count);
void backlog_consume(struct backlog *backlog, size_t count);
void backlog_clear(struct backlog *backlog);
