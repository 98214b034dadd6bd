// SPDX-License-Identifier: MIT
#include "core/handle.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long after a caller's last visit the engine takes over. */
#define HANDOVER_DELAY (20 * MILLISECOND)

void handle_lock(struct rdmamsg *handle)
{
	pthread_mutex_lock(&handle->lock);
}

static bool poller_is_outdated(struct rdmamsg *handle)
{
	struct pollfd traffic = handle->ops->traffic(handle);

	return handle->changed || traffic.fd != handle->poller.fd ||
	       traffic.events != handle->poller.events;
}

void handle_announce(struct rdmamsg *handle)
{
	if (handle->has_poller && poller_is_outdated(handle))
		eventfd_write(handle->wakeup_fd, 1);
	if (handle->changed && handle->sleepers) {
		handle->changes++;
		syscall(SYS_futex, &handle->changes, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
	}
	if (handle->poll_fd.is_open)
		poll_fd_show(&handle->poll_fd, handle->ops->events(handle));
	handle->changed = false;
}

void handle_unlock(struct rdmamsg *handle)
{
	handle_announce(handle);
	pthread_mutex_unlock(&handle->lock);
}

void handle_poll(struct rdmamsg *handle)
{
	if (handle->ops->poll && handle->ops->poll(handle))
		handle->changed = true;
}

void handle_fail(struct rdmamsg *handle, int error)
{
	failure_keep(&handle->failure, error);
	handle->ops->stop(handle);
	handle->changed = true;
}

/* What arrived just before arming raises no event, so poll after it. */
bool handle_arm(struct rdmamsg *handle)
{
	bool armed = false;

	while (handle->ops->arm && handle->ops->arm(handle)) {
		handle_poll(handle);
		armed = true;
	}
	return armed;
}

bool handle_hand_over(struct rdmamsg *handle)
{
	bool armed = handle_arm(handle);
	struct pollfd traffic = handle->ops->traffic ? handle->ops->traffic(handle) : NO_TRAFFIC;

	if (!(traffic.events & ~handle->watched_events))
		return armed;
	handle->watched_events = traffic.events;

	/* Once only, so that a caller who comes back has the traffic to itself. */
	int err = engine_watch(&handle->task, traffic.fd, traffic.events | EPOLLONESHOT);

	if (err)
		handle_fail(handle, err);
	return true;
}

void handle_hand_over_soon(struct rdmamsg *handle)
{
	if (!handle->handover_is_due)
		engine_wake_at(&handle->task, clock_now() + HANDOVER_DELAY);
	handle->handover_is_due = true;
}

static bool needs_engine(struct rdmamsg *handle)
{
	return handle->sleepers || handle->poll_fd.is_open || handle->orphaned_until ||
	       (handle->ops->is_busy && handle->ops->is_busy(handle));
}

static void serve(struct rdmamsg *handle)
{
	/* The event is the poller's: without it, it would sleep on with nothing armed. */
	if (handle->ops->take_event && !handle->has_poller)
		handle->ops->take_event(handle, false);
	handle->ops->service(handle);

	if (handle->has_poller)
		return;
	if (handle->spinners || (handle->visited && !needs_engine(handle)))
		handle_hand_over_soon(handle);
	else
		handle_hand_over(handle);
}

static void run(struct task *task)
{
	struct rdmamsg *handle = container_of(task, struct rdmamsg, task);

	handle_lock(handle);
	handle->watched_events = 0;
	handle->handover_is_due = false;
	if (!handle->failure.error)
		serve(handle);
	handle->visited = false;

	bool is_over = handle->orphaned_until &&
		       (handle->failure.error || clock_now() >= handle->orphaned_until);

	handle_unlock(handle);
	if (is_over)
		handle_free(handle);
}

int handle_new(struct rdmamsg **handle, size_t size, const struct handle_ops *ops,
	       const struct settings *settings)
{
	struct rdmamsg *made = calloc(1, size);

	if (!made)
		return fail(ENOMEM, "no memory for a %s", ops->noun);
	made->ops = ops;
	made->settings = *settings;
	made->timeout = NEVER;
	made->wakeup_fd = -1;
	made->task.run = run;
	pthread_mutex_init(&made->lock, NULL);
	inbox_init(&made->inbox);

	int err = engine_add(&made->task);

	if (err) {
		free(made);
		return err;
	}
	*handle = made;
	return 0;
}

void handle_free(struct rdmamsg *handle)
{
	handle_lock(handle);
	handle_fail(handle, -EBADF);
	pthread_mutex_unlock(&handle->lock);
	if (!engine_remove(&handle->task))
		return;

	if (handle->ops->destroy)
		handle->ops->destroy(handle);
	engine_release();
	inbox_clear(&handle->inbox);
	poll_fd_close(&handle->poll_fd);
	if (handle->wakeup_fd >= 0)
		close(handle->wakeup_fd);
	pthread_mutex_destroy(&handle->lock);
	free(handle);
}

void handle_describe_transport(struct rdmamsg *handle, const char *name, const char *why)
{
	if (why && *why)
		snprintf(handle->transport_reason, REASON_SIZE, "%s (%s)", name, why);
	else
		snprintf(handle->transport_reason, REASON_SIZE, "%s", name);
}

int handle_report_fallback(const struct rdmamsg *handle)
{
	set_reason("fell back to %s", handle->transport_reason);
	return RDMAMSG_FELL_BACK;
}

/* The parent's other threads may have been anywhere in the handle when it forked. */
static int inherit(struct rdmamsg *handle)
{
	if (!handle->ops->inherit)
		return fail(EBADF, "this %s belongs to the parent process", handle->ops->noun);

	int err = handle->ops->inherit(handle);

	if (err)
		return err;
	pthread_mutex_init(&handle->lock, NULL);
	poll_fd_close(&handle->poll_fd);
	handle->poll_fd = (struct poll_fd){};
	handle->sleepers = 0;
	handle->task.is_due = false;
	return engine_add(&handle->task);
}

static int inherit_once(struct rdmamsg *handle)
{
	int pid = getpid();

	/* A mutex could have been locked at the fork. This one is free unless it has our pid. */
	while (atomic_exchange(&handle->inheriting_pid, pid) == pid)
		sched_yield();

	int err = engine_is_inherited(&handle->task) ? inherit(handle) : 0;

	handle->inheriting_pid = 0;
	return err;
}

int handle_enter(struct rdmamsg *handle, const struct handle_ops *kind)
{
	if (!handle)
		return fail(EBADF, "the handle is NULL");

	int err = engine_is_inherited(&handle->task) ? inherit_once(handle) : 0;

	if (err)
		return err;
	if (kind && handle->ops != kind)
		return fail(EOPNOTSUPP, "this call needs a %s, not a %s", kind->noun,
			    handle->ops->noun);
	handle_lock(handle);
	handle->visited = true;
	return 0;
}

void handle_leave(struct rdmamsg *handle)
{
	if (!handle->has_poller && needs_engine(handle))
		handle_hand_over(handle);

	bool is_overtaken = handle->exiting_thread && handle->exiting_thread != gettid();

	handle_unlock(handle);

	/* A thread that saw its connection close might report that, and change the exit status. */
	while (is_overtaken) // NOLINT(bugprone-infinite-loop): the process is about to end
		pause();
}
