/* SPDX-License-Identifier: MIT */
/* Bytes from a file or a pipe, uncompressed if they are gzip's, through a buffer of fixed size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <zlib.h>

#define INPUT_MAX_PEEK ((size_t)1024 * 1024)

struct input {
	int fd;
	/* Called before each read, which may block. Returning false ends the input. */
	bool (*before_read)(void *context);
	void *context;

	bool stopped;	   /* by before_read() */
	const char *error; /* why the input ended early, or NULL */

	uint8_t *buffer;
	size_t start;
	size_t end;
	bool ended;

	uint8_t *compressed; /* NULL unless gzip */
	z_stream inflater;
	bool inside_member;
};

/* The caller has set the first three members, and zeroed the rest. False if memory ran out. */
bool input_open(struct input *input);
void input_close(struct input *input);

const uint8_t *input_refill(struct input *input, size_t count);

/* The next `count` bytes, valid until the next peek or skip; NULL if the input ends first. */
static inline const uint8_t *input_peek(struct input *input, size_t count)
{
	if (input->end - input->start >= count)
		return input->buffer + input->start;
	return input_refill(input, count);
}

/* Passes bytes that were peeked at, which stay valid. */
static inline void input_consume(struct input *input, size_t count)
{
	input->start += count;
}

/* False if the input ends first. */
bool input_skip(struct input *input, size_t count);
