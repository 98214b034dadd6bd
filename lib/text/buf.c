// SPDX-License-Identifier: MIT
#include "buf.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

static const char hex_digits[] = "0123456789abcdef";

void buf_grow(struct buf *buf, size_t more)
{
	size_t capacity = 2 * (buf->length + more) + 64;

	buf->data = reallocate(buf->data, capacity, 1);
	buf->capacity = capacity;
}

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}

static inline size_t decimal_digits(uint64_t value)
{
	static const uint64_t powers[20] = {
		0,    1e1,  1e2,  1e3,	1e4,  1e5,  1e6,  1e7,	1e8,  1e9,
		1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
	};
	/* 1233 / 4096 is just under log10(2). */
	size_t guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;

	return guess + (value >= powers[guess]);
}

#define TENS(t) t "0" t "1" t "2" t "3" t "4" t "5" t "6" t "7" t "8" t "9"

/* In place: copying bytes that were just stored one by one stalls the processor. */
static inline void put_decimal(struct buf *buf, uint64_t value, size_t count)
{
	static const char pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5")
		TENS("6") TENS("7") TENS("8") TENS("9");
	char *out = buf_reserve(buf, count);

	buf->length += count;
	for (; count > 1; count -= 2, value /= 100)
		memcpy(out + count - 2, pairs + value % 100 * 2, 2);
	if (count)
		out[0] = (char)('0' + value);
}

void buf_uint_padded(struct buf *buf, uint64_t value, unsigned int digits)
{
	size_t needed = decimal_digits(value);

	put_decimal(buf, value, needed > digits ? needed : digits);
}

void buf_uint(struct buf *buf, uint64_t value)
{
	put_decimal(buf, value, decimal_digits(value));
}

void buf_int(struct buf *buf, int64_t value)
{
	if (value < 0)
		buf_char(buf, '-');
	buf_uint(buf, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void buf_hex(struct buf *buf, uint64_t value)
{
	size_t digits = (67 - __builtin_clzll(value | 1)) / 4;
	char *out = buf_reserve(buf, 2 + digits);

	out[0] = '0';
	out[1] = 'x';
	for (size_t i = digits; i > 0; i--, value >>= 4)
		out[1 + i] = hex_digits[value & 15];
	buf->length += 2 + digits;
}

void buf_hex_bytes(struct buf *buf, const void *bytes, size_t count)
{
	const uint8_t *in = bytes;
	char *out = buf_reserve(buf, 2 * count);

	for (size_t i = 0; i < count; i++) {
		*out++ = hex_digits[in[i] >> 4];
		*out++ = hex_digits[in[i] & 15];
	}
	buf->length += 2 * count;
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
	char *out = buf_reserve(buf, 0);
	size_t room = buf->capacity - buf->length;
	va_list again;

	va_copy(again, args);

	int count = vsnprintf(out, room, format, args);

	if (count > 0 && (size_t)count >= room)
		vsnprintf(buf_reserve(buf, count), (size_t)count + 1, format, again);
	va_end(again);
	if (count > 0)
		buf->length += count;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buf_vprintf(buf, format, args);
	va_end(args);
}

int buf_flush(struct buf *buf, int fd)
{
	size_t length = buf->length;

	buf->length = 0;
	for (size_t done = 0; done < length;) {
		ssize_t count = write(fd, buf->data + done, length - done);

		if (count >= 0)
			done += count;
		else if (errno == EAGAIN) /* another process made the terminal non-blocking */
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}
