// SPDX-License-Identifier: MIT
#include "events.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIPE_CAPACITY 65536

static int reopen(int fd, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, O_RDWR | O_CLOEXEC | flags);
}

/* One descriptor serves as both ends, so that the program has no more of them than on a kernel. */
int event_file_create(struct event_file *file)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return errno;
	close(ends[1]);

	int both = reopen(ends[0], 0);

	if (both < 0) {
		close(ends[0]);
		return EMFILE;
	}
	dup3(both, ends[0], O_CLOEXEC);
	close(both);
	event_file_find(file, ends[0]);
	return 0;
}

bool event_file_find(struct event_file *file, int fd)
{
	struct stat status;

	if (fstat(fd, &status) || !S_ISFIFO(status.st_mode))
		return false;
	*file = (struct event_file){ .fd = fd, .inode = status.st_ino };
	return true;
}

static bool is_open(const struct event_file *file)
{
	struct event_file actual;

	return event_file_find(&actual, file->fd) && actual.inode == file->inode;
}

bool event_file_write(const struct event_file *file, const void *event, size_t size)
{
	struct pollfd room = { .fd = file->fd, .events = POLLOUT };

	return is_open(file) && poll(&room, 1, 0) == 1 && write(file->fd, event, size) > 0;
}

static const struct event_file *async_file(const struct object *object)
{
	return &object_at(object->context)->as_context.async;
}

void events_deliver(struct object *object)
{
	uint32_t pending = object->pending_events;

	object->pending_events = 0;
	/* DEVX objects report only to subscribers, and only the end of a QP is modelled. */
	if (object->is_devx) {
		if (pending & 1U << IBV_EVENT_QP_LAST_WQE_REACHED)
			event_file_write(&object->subscription, &object->cookie,
					 sizeof(object->cookie));
		return;
	}
	for (; pending; pending &= pending - 1) {
		struct ib_uverbs_async_event_desc event = {
			.element = object->user_handle,
			.event_type = __builtin_ctz(pending),
		};

		object->events_written +=
			event_file_write(async_file(object), &event, sizeof(event));
	}
}

void event_deliver_completion(struct object *cq)
{
	if (cq->is_devx)
		event_file_write(&cq->subscription, &cq->cookie, sizeof(cq->cookie));
	else
		cq->cq.events_written += event_file_write(&cq->cq.channel, &cq->user_handle,
							  sizeof(cq->user_handle));
}

/* Both kinds of event begin with the object's user handle. Returns how many were removed. */
static uint32_t remove_events(const struct event_file *file, size_t size, uint64_t user_handle)
{
	static char events[PIPE_CAPACITY];
	int fd = is_open(file) ? reopen(file->fd, O_NONBLOCK) : -1;
	uint32_t removed = 0;

	if (fd < 0)
		return 0;

	ssize_t length = read(fd, events, sizeof(events));

	for (char *event = events; event < events + length; event += size) {
		if (!memcmp(event, &user_handle, sizeof(user_handle)))
			removed++;
		else
			event_file_write(file, event, size);
	}
	close(fd);
	return removed;
}

uint32_t events_withdraw(const struct object *object)
{
	if (!object->events_written)
		return 0;
	return object->events_written - remove_events(async_file(object),
						      sizeof(struct ib_uverbs_async_event_desc),
						      object->user_handle);
}

uint32_t events_withdraw_completions(const struct object *cq)
{
	if (!cq->cq.events_written)
		return 0;
	return cq->cq.events_written - remove_events(&cq->cq.channel,
						     sizeof(struct ib_uverbs_comp_event_desc),
						     cq->user_handle);
}
