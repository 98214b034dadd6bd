// SPDX-License-Identifier: MIT
#include "conn/backlog.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "conn/frame.h"
#include "core/error.h"

/* A peer that keeps to the protocol cannot make a backlog half this long. */
#define MAX_BACKLOG (4 * WINDOW)

/* Leaves half the memory free, so that bytes are moved only once in a while. */
static int make_room(struct backlog *backlog, size_t count)
{
	size_t wanted = 2 * (backlog->size + count);

	if (backlog->start)
		memmove(backlog->memory, backlog->memory + backlog->start, backlog->size);
	backlog->start = 0;
	if (wanted <= backlog->capacity)
		return 0;

	char *memory = realloc(backlog->memory, wanted);

	if (!memory)
		return fail(ENOMEM, "no memory for unsent data");
	backlog->memory = memory;
	backlog->capacity = wanted;
	return 0;
}

int backlog_append(struct backlog *backlog, const void *bytes, size_t count)
{
	if (!count)
		return 0;
	if (backlog->size + count > MAX_BACKLOG)
		return fail(EPROTO, "the peer asks for more, and does not read what it asked for");

	if (backlog->start + backlog->size + count > backlog->capacity) {
		int err = make_room(backlog, count);

		if (err)
			return err;
	}
	memcpy(backlog->memory + backlog->start + backlog->size, bytes, count);
	backlog->size += count;
	return 0;
}

void backlog_consume(struct backlog *backlog, size_t count)
{
	backlog->size -= count;
	backlog->start = backlog->size ? backlog->start + count : 0;
}

void backlog_clear(struct backlog *backlog)
{
	free(backlog->memory);
	*backlog = (struct backlog){};
}
