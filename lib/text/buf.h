/* SPDX-License-Identifier: MIT */
/*
 * A growing text buffer. The commands print millions of lines a second, which printf cannot, so
 * numbers have formatters of their own. Running out of memory ends the program.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* All zeroes is an empty buffer. The data is terminated only by buf_text(). */
struct buf {
	char *data;
	size_t length;
	size_t capacity;
};

__attribute__((cold)) void buf_grow(struct buf *buf, size_t more);
void buf_free(struct buf *buf);

/* Returns room for `more` bytes and a terminator; the caller advances the length. */
static inline char *buf_reserve(struct buf *buf, size_t more)
{
	if (__builtin_expect(buf->capacity - buf->length <= more, 0))
		buf_grow(buf, more);
	return buf->data + buf->length;
}

/* Takes in what was written from buf_reserve()'s pointer up to `end`. */
static inline void buf_commit(struct buf *buf, const char *end)
{
	buf->length = end - buf->data;
}

/* For room that is reserved, like the functions of digits.h. The text becomes a few stores. */
static inline char *write_literal(char *at, const char *text)
{
	return mempcpy(at, text, strlen(text));
}

static inline void buf_bytes(struct buf *buf, const void *bytes, size_t count)
{
	memcpy(buf_reserve(buf, count), bytes, count);
	buf->length += count;
}

static inline void buf_char(struct buf *buf, char c)
{
	*buf_reserve(buf, 1) = c;
	buf->length++;
}

static inline void buf_str(struct buf *buf, const char *text)
{
	buf_bytes(buf, text, strlen(text));
}

static inline const char *buf_text(struct buf *buf)
{
	*buf_reserve(buf, 0) = '\0';
	return buf->data;
}

void buf_uint(struct buf *buf, uint64_t value);
void buf_int(struct buf *buf, int64_t value);
/* At least `digits` decimal digits, with leading zeroes. */
void buf_uint_padded(struct buf *buf, uint64_t value, unsigned int digits);
/* With a leading "0x". */
void buf_hex(struct buf *buf, uint64_t value);
/* Two hex digits a byte, with no prefix. */
void buf_hex_bytes(struct buf *buf, const void *bytes, size_t count);
void buf_printf(struct buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));
void buf_vprintf(struct buf *buf, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));

/* Writes everything and empties the buffer. Returns 0 or a negative errno. */
int buf_flush(struct buf *buf, int fd);
