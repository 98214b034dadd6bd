// SPDX-License-Identifier: MIT
#include "buf.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "digits.h"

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

void buf_uint_padded(struct buf *buf, uint64_t value, unsigned int digits)
{
	char *at = buf_reserve(buf, digits + NUMBER_ROOM);

	for (size_t length = decimal_length(value); length < digits; length++)
		*at++ = '0';
	buf_commit(buf, write_decimal(at, value));
}

void buf_uint(struct buf *buf, uint64_t value)
{
	buf_commit(buf, write_decimal(buf_reserve(buf, NUMBER_ROOM), value));
}

void buf_int(struct buf *buf, int64_t value)
{
	if (value < 0)
		buf_char(buf, '-');
	buf_uint(buf, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void buf_hex(struct buf *buf, uint64_t value)
{
	buf_commit(buf, write_hex(buf_reserve(buf, NUMBER_ROOM), value));
}

void buf_hex_bytes(struct buf *buf, const void *bytes, size_t count)
{
	const uint8_t *in = bytes;
	char *at = buf_reserve(buf, 2 * count);

	for (size_t i = 0; i < count; i++)
		at = write_hex_byte(at, in[i]);
	buf_commit(buf, at);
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
