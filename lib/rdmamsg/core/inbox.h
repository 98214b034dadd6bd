/* SPDX-License-Identifier: MIT */
/* Messages that have arrived whole and wait to be received. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "rdmamsg.h"

/* What a message costs beyond its data, so that empty ones cannot fill memory either. */
#define MESSAGE_OVERHEAD 128

/* It lives behind its data, in one allocation: free(data) frees both. */
struct message {
	STAILQ_ENTRY(message) next;
	char *data;
	size_t size;
	size_t direct_bytes;
	struct rdmamsg_peer from;
};

struct inbox {
	STAILQ_HEAD(, message) messages;
	size_t cost;
};

/* Returns NULL, with a reason, when memory is short. */
struct message *message_new(size_t size);
void message_free(struct message *message);

void inbox_init(struct inbox *inbox);
void inbox_add(struct inbox *inbox, struct message *message);
/* Returns NULL if there is none. */
struct message *inbox_take(struct inbox *inbox);
void inbox_clear(struct inbox *inbox);

static inline struct message *inbox_first(const struct inbox *inbox)
{
	return STAILQ_FIRST(&inbox->messages);
}
