// SPDX-License-Identifier: MIT
#include "input.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Small enough to stay in the processor's cache between the read and the parse. */
#define READ_SIZE ((size_t)128 * 1024)
#define GZIP_WINDOW (MAX_WBITS + 16)

/* 0 at the end, or after an error. */
static size_t read_some(struct input *input, uint8_t *to)
{
	for (;;) {
		if (input->before_read && !input->before_read(input->context)) {
			input->stopped = true;
			return 0;
		}

		ssize_t count = read(input->fd, to, READ_SIZE);

		if (count >= 0)
			return count;
		if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, -1);
		} else if (errno != EINTR) {
			input->error = strerror(errno);
			return 0;
		}
	}
}

static size_t inflate_some(struct input *input, uint8_t *to)
{
	z_stream *inflater = &input->inflater;

	inflater->next_out = to;
	inflater->avail_out = READ_SIZE;
	while (inflater->avail_out == READ_SIZE && !input->error) {
		int status = inflate(inflater, Z_NO_FLUSH);

		if (status == Z_STREAM_END) {
			/* Files joined with cat are one stream of several members. */
			input->inside_member = false;
			inflateReset(inflater);
		} else if (status == Z_OK) {
			input->inside_member = true;
		} else if (status != Z_BUF_ERROR) {
			input->error = "the gzip data is damaged";
		} else {
			inflater->next_in = input->compressed;
			inflater->avail_in = read_some(input, input->compressed);
			if (inflater->avail_in)
				continue;
			if (input->inside_member && !input->error)
				input->error = "the gzip data is cut short";
			break;
		}
	}
	return READ_SIZE - inflater->avail_out;
}

const uint8_t *input_refill(struct input *input, size_t count)
{
	memmove(input->buffer, input->buffer + input->start, input->end - input->start);
	input->end -= input->start;
	input->start = 0;
	while (input->end < count && !input->ended) {
		uint8_t *to = input->buffer + input->end;
		size_t added = input->compressed ? inflate_some(input, to) : read_some(input, to);

		input->end += added;
		input->ended = !added;
	}
	return input->end >= count ? input->buffer : NULL;
}

bool input_skip(struct input *input, size_t count)
{
	while (count) {
		size_t step = MIN(count, READ_SIZE);

		if (!input_peek(input, step))
			return false;
		input_consume(input, step);
		count -= step;
	}
	return true;
}

bool input_open(struct input *input)
{
	input->buffer = malloc(INPUT_MAX_PEEK + READ_SIZE);
	if (!input->buffer)
		return false;

	const uint8_t *magic = input_peek(input, 2);

	if (!magic || magic[0] != 0x1f || magic[1] != 0x8b)
		return true;
	input->compressed = malloc(input->end + READ_SIZE);
	if (!input->compressed)
		return false;
	memcpy(input->compressed, input->buffer, input->end);
	input->inflater.next_in = input->compressed;
	input->inflater.avail_in = input->end;
	input->end = 0;
	return inflateInit2(&input->inflater, GZIP_WINDOW) == Z_OK;
}

void input_close(struct input *input)
{
	if (input->compressed)
		inflateEnd(&input->inflater);
	free(input->compressed);
	free(input->buffer);
}
