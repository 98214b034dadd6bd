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

static char *memory_at(const struct backlog *backlog, uint64_t position)
{
	return backlog->memory + backlog->start + (position - backlog->consumed);
}

static int extend(struct backlog *backlog, size_t count)
{
	if (backlog->size + count > MAX_BACKLOG)
		return fail(EPROTO, "the peer asks for more, and does not read what it asked for");

	if (backlog->start + backlog->size + count > backlog->capacity) {
		int err = make_room(backlog, count);

		if (err)
			return err;
	}
	backlog->size += count;
	return 0;
}

int backlog_append(struct backlog *backlog, const void *bytes, size_t count)
{
	int err = extend(backlog, count);

	if (!err && count)
		memcpy(memory_at(backlog, backlog_end(backlog) - count), bytes, count);
	return err;
}

int backlog_refer(struct backlog *backlog, const void *bytes, size_t count)
{
	if (backlog->referred)
		return backlog_append(backlog, bytes, count);

	int err = extend(backlog, count);

	if (err)
		return err;
	backlog->referred = bytes;
	backlog->referred_start = backlog_end(backlog) - count;
	backlog->referred_end = backlog_end(backlog);
	return 0;
}

void backlog_settle(struct backlog *backlog, uint64_t end)
{
	if (!backlog->referred || backlog->referred_end != end)
		return;
	memcpy(memory_at(backlog, backlog->referred_start), backlog->referred,
	       end - backlog->referred_start);
	backlog->referred = NULL;
}

int backlog_peek(const struct backlog *backlog, struct iovec parts[BACKLOG_PARTS])
{
	parts[0] = (struct iovec){ memory_at(backlog, backlog->consumed), backlog->size };
	if (!backlog->referred)
		return 1;
	parts[0].iov_len = backlog->referred_start - backlog->consumed;
	parts[1] = (struct iovec){ (void *)backlog->referred,
				   backlog->referred_end - backlog->referred_start };
	parts[2] = (struct iovec){ memory_at(backlog, backlog->referred_end),
				   backlog_end(backlog) - backlog->referred_end };
	return BACKLOG_PARTS;
}

void backlog_consume(struct backlog *backlog, size_t count)
{
	backlog->size -= count;
	backlog->start = backlog->size ? backlog->start + count : 0;
	backlog->consumed += count;

	if (backlog->consumed >= backlog->referred_end) {
		backlog->referred = NULL;
	} else if (backlog->referred && backlog->consumed > backlog->referred_start) {
		backlog->referred += backlog->consumed - backlog->referred_start;
		backlog->referred_start = backlog->consumed;
	}
}

void backlog_clear(struct backlog *backlog)
{
	free(backlog->memory);
	*backlog = (struct backlog){ .consumed = backlog->consumed };
}
