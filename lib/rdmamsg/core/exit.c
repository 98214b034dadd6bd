// SPDX-License-Identifier: MIT
/* The kernel delivers what a socket has taken after its process has gone. Here exit() does. */
#include <unistd.h>

#include "core/handle.h"

#define STEP_US 1000

/* Returns whether the handle needs more time. */
static bool linger(struct rdmamsg *handle, uint64_t elapsed)
{
	if (!handle->ops->linger || !lock_at_exit(&handle->lock))
		return false;
	handle->exiting_thread = gettid();

	bool is_busy = !handle->failure.error && handle->ops->linger(handle, elapsed);

	handle_unlock(handle);
	return is_busy;
}

/*
 * This runs after the program's atexit() handlers, and before libibverbs ends. All handles close
 * side by side, since two may be connected to each other.
 */
__attribute__((destructor)) static void close_at_exit(void)
{
	uint64_t start = clock_now();
	bool is_busy = engine_begin_exit();

	while (is_busy) {
		is_busy = false;
		for (struct task *task = NULL; (task = engine_next_task(task));)
			is_busy |= linger(container_of(task, struct rdmamsg, task),
					  clock_now() - start);
		if (is_busy)
			usleep(STEP_US);
	}
}
