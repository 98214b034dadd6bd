// SPDX-License-Identifier: MIT
#include "core/inbox.h"

#include <stdlib.h>
#include <sys/param.h>

#include "core/error.h"

struct message *message_new(size_t size)
{
	size_t offset = roundup(size, _Alignof(struct message));
	char *data = malloc(offset + sizeof(struct message));

	if (!data) {
		set_reason("no memory for a message of %zu bytes", size);
		return NULL;
	}

	struct message *message = (struct message *)(data + offset);

	*message = (struct message){ .data = data, .size = size };
	return message;
}

void message_free(struct message *message)
{
	if (message)
		free(message->data);
}

void inbox_init(struct inbox *inbox)
{
	STAILQ_INIT(&inbox->messages);
}

void inbox_add(struct inbox *inbox, struct message *message)
{
	STAILQ_INSERT_TAIL(&inbox->messages, message, next);
	inbox->cost += message->size + MESSAGE_OVERHEAD;
}

struct message *inbox_take(struct inbox *inbox)
{
	struct message *message = inbox_first(inbox);

	if (message) {
		STAILQ_REMOVE_HEAD(&inbox->messages, next);
		inbox->cost -= message->size + MESSAGE_OVERHEAD;
	}
	return message;
}

void inbox_clear(struct inbox *inbox)
{
	while (inbox_first(inbox))
		message_free(inbox_take(inbox));
}
