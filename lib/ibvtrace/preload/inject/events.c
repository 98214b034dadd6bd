// SPDX-License-Identifier: MIT
/*
 * Raising asynchronous events. A program waits for them on the context's `async_fd`, which only the
 * kernel can write. So that field gets an epoll descriptor, which is readable when the kernel's is
 * or when an injected event waits. libibverbs also passes the field to the kernel, and so has its
 * own descriptor back while any call is in progress that could do that.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "../patch.h"
#include "inject.h"

#define MOST_WAITING 64

struct async_queue {
	struct async_queue *next;
	struct ibv_context *context;
	int kernel_fd;
	int wakeup_fd; /* counts the waiting events */
	int program_fd;
	uint32_t count;
	struct waiting_event {
		enum ibv_event_type type;
		struct object *qp; /* NULL for an event of the port or the device */
		uint32_t serial;
	} waiting[MOST_WAITING];
};

/* tracer_lock() guards these. */
static struct async_queue *queues;
static uint32_t calls_in_progress;
static uint32_t epoch;

static void choose_descriptors(void)
{
	for (struct async_queue *queue = queues; queue; queue = queue->next)
		queue->context->async_fd = calls_in_progress ? queue->kernel_fd : queue->program_fd;
}

static void count_call(int change)
{
	struct saved_state saved_state = tracer_lock();

	/* A forked child has only the thread that forked. */
	if (epoch != tracer.epoch)
		calls_in_progress = 0;
	epoch = tracer.epoch;
	if (change > 0 || calls_in_progress)
		calls_in_progress += change;
	choose_descriptors();
	tracer_unlock(saved_state);
}

static struct async_queue **link_to(const struct ibv_context *context)
{
	struct async_queue **link = &queues;

	while (*link && (*link)->context != context)
		link = &(*link)->next;
	return link;
}

static void free_queue(struct async_queue *queue)
{
	close(queue->wakeup_fd);
	close(queue->program_fd);
	free(queue);
}

static bool add_source(const struct async_queue *queue, int fd)
{
	return !epoll_ctl(queue->program_fd, EPOLL_CTL_ADD, fd,
			  &(struct epoll_event){ .events = EPOLLIN });
}

PATCHER(KIND_CONTEXT, replace_async_fd)(struct object *object)
{
	struct ibv_context *context = (void *)object->pointer;

	if (!tracer.injects || !plan_raises_events())
		return;

	struct saved_state saved_state = tracer_lock();
	struct async_queue **link = link_to(context);
	struct async_queue *queue = *link ? NULL : malloc(sizeof(*queue));

	if (queue) {
		*queue = (struct async_queue){
			.context = context,
			.kernel_fd = context->async_fd,
			.wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE),
			.program_fd = epoll_create1(EPOLL_CLOEXEC),
		};
		if (add_source(queue, queue->kernel_fd) && add_source(queue, queue->wakeup_fd))
			*link = queue;
		else
			free_queue(queue);
		choose_descriptors();
	}
	tracer_unlock(saved_state);
}

void events_before_call(const struct ibv_context *closed)
{
	count_call(1);

	struct saved_state saved_state = tracer_lock();
	struct async_queue **link = link_to(closed);
	struct async_queue *queue = *link;

	if (queue) {
		*link = queue->next;
		free_queue(queue);
	}
	tracer_unlock(saved_state);
}

void events_after_call(void)
{
	count_call(-1);
}

void raise_event(enum ibv_event_type type, struct object *qp)
{
	const bool is_of_qp = event_ends_qp(type);

	if (is_of_qp && (!qp || qp->by_firmware))
		return;
	if (is_of_qp)
		fail_qp(qp);

	struct saved_state saved_state = tracer_lock();

	/* A call that names no QP does not tell which device is meant, so all get the event. */
	for (struct async_queue *queue = queues; queue; queue = queue->next) {
		if ((qp && qp->context && qp->context->verbs != queue->context) ||
		    queue->count == MOST_WAITING)
			continue;
		queue->waiting[queue->count++] =
			(struct waiting_event){ type, is_of_qp ? qp : NULL, qp ? qp->serial : 0 };
		eventfd_write(queue->wakeup_fd, 1);
	}
	tracer_unlock(saved_state);
}

/* As the kernel does, this drops the events of a QP that has been destroyed. */
static bool take_waiting(struct async_queue *queue, struct ibv_async_event *event)
{
	while (queue->count) {
		const struct waiting_event first = queue->waiting[0];

		memmove(queue->waiting, queue->waiting + 1, --queue->count * sizeof(first));
		eventfd_read(queue->wakeup_fd, &(eventfd_t){ 0 });
		if (first.qp && (!object_alive(first.qp) || first.qp->serial != first.serial ||
				 !failed_qp(first.qp)))
			continue;
		*event =
			(struct ibv_async_event){ .element.port_num = 1, .event_type = first.type };
		if (first.qp) {
			event->element.qp = (struct ibv_qp *)first.qp->pointer;
			failed_qp(first.qp)->unacked_events++;
		}
		return true;
	}
	return false;
}

static bool is_readable(int fd, int timeout)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout) > 0;
}

int inject_get_async_event(bool *is_injected, struct ibv_context *context,
			   struct ibv_async_event *event, typeof(ibv_get_async_event) *real_call)
{
	for (;;) {
		struct saved_state saved_state = tracer_lock();
		struct async_queue *queue = *link_to(context);
		const int kernel_fd = queue ? queue->kernel_fd : -1;
		const int program_fd = queue ? queue->program_fd : -1;
		const bool is_taken = queue && !self.substitute && take_waiting(queue, event);

		tracer_unlock(saved_state);
		*is_injected |= is_taken;
		if (is_taken)
			return 0;
		if (!queue || self.substitute)
			return real_call(context, event);
		if (is_readable(kernel_fd, 0))
			break;
		if ((fcntl(program_fd, F_GETFL) | fcntl(kernel_fd, F_GETFL)) & O_NONBLOCK) {
			errno = EAGAIN;
			return -1;
		}
		is_readable(program_fd, -1);
	}
	count_call(1);

	int status = real_call(context, event);

	count_call(-1);
	return status;
}

bool inject_takes_ack(const struct ibv_async_event *event)
{
	struct object *qp = event && event_ends_qp(event->event_type) ?
				    object_find(KIND_QP, event->element.qp) :
				    NULL;
	struct saved_state saved_state = tracer_lock();
	struct failed_qp *failed = failed_qp(qp);
	const bool is_ours = failed && failed->unacked_events;

	if (is_ours)
		failed->unacked_events--;
	tracer_unlock(saved_state);
	return is_ours;
}
