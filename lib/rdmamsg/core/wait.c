// SPDX-License-Identifier: MIT
/* How a call waits: it spins a little, and then sleeps as the poller or behind it. */
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/handle.h"

/* Counted, not timed, so that it stays in proportion to what sleeping costs on this machine. */
#define DEFAULT_SPINS 200

/* A yield this long went to another program's time slice, which a sleeper would have cut short. */
#define CPU_BUSY_YIELD (2 * MILLISECOND)
#define CPU_BUSY_PAUSE (100 * MILLISECOND)

struct wait wait_as_asked(const struct rdmamsg *handle, int flags)
{
	return (struct wait){
		.timeout = flags & RDMAMSG_DONTWAIT ? 0 : handle->timeout,
		.interruptible = true,
	};
}

struct wait wait_uninterruptible(uint64_t timeout)
{
	return (struct wait){ .timeout = timeout };
}

static bool should_spin(const struct rdmamsg *handle, const struct wait *wait, uint64_t now)
{
	if (!handle->ops->poll)
		return false;
	if (handle->settings.spin != SPIN_DEFAULT)
		return now < wait->started_at + handle->settings.spin;
	return wait->spins < DEFAULT_SPINS && now >= handle->cpu_busy_until;
}

/* Yields, because what it waits for may need this CPU or this lock: Soft-RoCE, or the engine. */
static void spin(struct rdmamsg *handle, struct wait *wait, uint64_t start)
{
	wait->spins++;
	handle->spinners++;
	handle_unlock(handle);
	sched_yield();
	handle_lock(handle);
	handle->spinners--;

	uint64_t now = clock_now();

	if (now - start > CPU_BUSY_YIELD)
		handle->cpu_busy_until = now + CPU_BUSY_PAUSE;
}

static bool can_be_poller(struct rdmamsg *handle)
{
	if (!handle->ops->traffic || handle->has_poller)
		return false;
	if (handle->wakeup_fd < 0)
		handle->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return handle->wakeup_fd >= 0;
}

/* Waits for the traffic itself, which spares a detour through the engine. True after a signal. */
static bool sleep_as_poller(struct rdmamsg *handle, const struct wait *wait, uint64_t now)
{
	struct pollfd watched[] = { handle->ops->traffic(handle), { handle->wakeup_fd, POLLIN } };
	struct timespec timeout = clock_timespec(wait->deadline - now);
	eventfd_t rings;

	handle_announce(handle);
	handle->poller = watched[0];
	handle->has_poller = true;
	pthread_mutex_unlock(&handle->lock);

	bool interrupted = ppoll(watched, 2, wait->deadline == NEVER ? NULL : &timeout, NULL) < 0 &&
			   errno == EINTR;

	handle_lock(handle);
	handle->has_poller = false;
	if (watched[1].revents)
		eventfd_read(handle->wakeup_fd, &rings);
	if (watched[0].revents)
		handle->ops->take_event(handle, true);
	handle_hand_over_soon(handle);
	handle_poll(handle);
	return interrupted;
}

/* On a futex, because a condition variable hides signals. True after one. */
static bool sleep_until_changed(struct rdmamsg *handle, const struct wait *wait)
{
	struct timespec deadline = clock_timespec(wait->deadline);

	handle_announce(handle);

	unsigned int changes = handle->changes;

	handle->sleepers++;
	pthread_mutex_unlock(&handle->lock);

	bool interrupted = syscall(SYS_futex, &handle->changes, FUTEX_WAIT_BITSET_PRIVATE, changes,
				   wait->deadline == NEVER ? NULL : &deadline, NULL,
				   FUTEX_BITSET_MATCH_ANY) < 0 &&
			   errno == EINTR;

	handle_lock(handle);
	handle->sleepers--;
	return interrupted;
}

/* Which signal it was is not known, but a program whose handlers all restart expects no EINTR. */
static bool signals_interrupt(void)
{
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
		    action.sa_handler != SIG_IGN && !(action.sa_flags & SA_RESTART))
			return true;
	}
	return false;
}

/* Arming polls, so the caller looks at its condition once more before it sleeps. */
static int arm_or_sleep(struct rdmamsg *handle, const struct wait *wait, uint64_t now)
{
	bool interrupted;

	if (can_be_poller(handle))
		interrupted = !handle_arm(handle) && sleep_as_poller(handle, wait, now);
	else
		interrupted = (handle->has_poller || !handle_hand_over(handle)) &&
			      sleep_until_changed(handle, wait);

	if (interrupted && wait->interruptible && signals_interrupt())
		return fail(EINTR, "interrupted by a signal");
	return 0;
}

int handle_wait(struct rdmamsg *handle, struct wait *wait)
{
	uint64_t now = clock_now();

	handle->visited = true;
	if (!wait->started_at) {
		wait->started_at = now;
		wait->deadline = wait->timeout == NEVER ? NEVER : now + wait->timeout;
	} else if (!wait->timeout) {
		return fail(EAGAIN, "the call would have to wait");
	} else if (now >= wait->deadline) {
		return fail(ETIMEDOUT, "timed out after %ju ms",
			    (uintmax_t)(wait->timeout / MILLISECOND));
	} else if (should_spin(handle, wait, now)) {
		spin(handle, wait, now);
	} else {
		return arm_or_sleep(handle, wait, now);
	}
	handle_poll(handle);
	return 0;
}
