// SPDX-License-Identifier: MIT
/* The receive calls, for connections and datagram endpoints alike. */
#include <stdalign.h>
#include <string.h>
#include <sys/param.h>

#include "core/handle.h"

/* Locks the handle, and waits for a message that suits the receiver. Unlocks only on failure. */
static int enter_and_await(struct rdmamsg *handle, struct receiver *receiver, int flags)
{
	int err = check_flags(flags, RDMAMSG_DONTWAIT);

	if (!err)
		err = handle_enter(handle, NULL);
	if (err)
		return err;

	struct wait wait = wait_as_asked(handle, flags);

	if (handle->ops->await)
		err = handle->ops->await(handle, receiver, &wait);
	else
		err = fail(ENOTCONN, "a %s receives no messages", handle->ops->noun);

	if (!err && !receiver->bypassed)
		receiver->size = inbox_first(&handle->inbox)->size;
	if (!err && !receiver->allocates && !receiver->size_only &&
	    receiver->size > receiver->capacity)
		err = fail(EMSGSIZE, "the next message has %zu bytes, and the buffer only %zu",
			   receiver->size, receiver->capacity);
	if (err)
		handle_leave(handle);
	return err;
}

static struct message *take(struct rdmamsg *handle)
{
	struct message *message = inbox_take(&handle->inbox);

	handle->stats.messages_received++;
	handle->stats.bytes_received += message->size;
	handle->ops->taken(handle, message);
	return message;
}

static struct rdmamsg_message copy_out(struct message *message, char *buffer)
{
	struct rdmamsg_message copy = { buffer, message->size, message->from };

	if (buffer)
		memcpy(buffer, message->data, message->size);
	message_free(message);
	return copy;
}

ssize_t rdmamsg_recvfrom(struct rdmamsg *endpoint, void *buffer, size_t capacity,
			 struct rdmamsg_peer *from, int flags)
{
	struct receiver receiver = { .buffer = buffer, .capacity = buffer ? capacity : 0 };
	struct rdmamsg_message copy = {};
	int err = enter_and_await(endpoint, &receiver, flags);

	if (err)
		return err;

	struct message *message = receiver.bypassed ? NULL : take(endpoint);

	handle_leave(endpoint);
	if (message)
		copy = copy_out(message, buffer);
	if (from)
		*from = copy.from;
	return (ssize_t)receiver.size;
}

ssize_t rdmamsg_recv(struct rdmamsg *handle, void *buffer, size_t capacity, int flags)
{
	return rdmamsg_recvfrom(handle, buffer, capacity, NULL, flags);
}

ssize_t rdmamsg_recv_alloc(struct rdmamsg *handle, void **data, int flags)
{
	struct receiver receiver = { .allocates = true };
	int err = enter_and_await(handle, &receiver, flags);

	*data = NULL;
	if (err)
		return err;

	struct message *message = take(handle);

	handle->stats.direct_bytes_received += message->direct_bytes;
	handle_leave(handle);
	*data = message->data;
	return (ssize_t)receiver.size;
}

int rdmamsg_recv_many(struct rdmamsg *handle, void *buffer, size_t capacity,
		      struct rdmamsg_message *messages, int count, int flags)
{
	struct receiver receiver = { .buffer = buffer, .capacity = capacity };
	size_t offset = 0;
	int received = 0;

	if (count < 1 || !buffer)
		return fail(EINVAL, "there must be room for one message at least");

	int err = enter_and_await(handle, &receiver, flags);

	if (err)
		return err;
	if (receiver.bypassed) {
		messages[received++] = (struct rdmamsg_message){ buffer, receiver.size };
		offset = receiver.size;
	}

	for (; received < count; received++) {
		const struct message *next = inbox_first(&handle->inbox);

		offset = roundup(offset, alignof(uint64_t));
		if (!next || offset > capacity || next->size > capacity - offset)
			break;
		messages[received] = copy_out(take(handle), receiver.buffer + offset);
		offset += messages[received].size;
	}
	handle_leave(handle);
	return received;
}

ssize_t rdmamsg_next_size(struct rdmamsg *handle, int flags)
{
	struct receiver receiver = { .size_only = true };
	int err = enter_and_await(handle, &receiver, flags);

	if (err)
		return err;
	handle_leave(handle);
	return (ssize_t)receiver.size;
}
