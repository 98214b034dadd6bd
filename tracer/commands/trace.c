// SPDX-License-Identifier: MIT
/* ibvtrace -- CMD, ibvtrace check, and ibvtrace -p PID. */
#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "commands.h"
#include "outcome.h"
#include "sources/follow.h"
#include "sources/signals.h"
#include "sources/snapshot/snapshot.h"
#include "status.h"
#include "text/message.h"

static void sort_processes(const struct options *options, struct pid_list *traced,
			   struct options *in_kernel)
{
	struct pid_list chosen = choose_processes(options->pids, options->pid_count);

	for (size_t i = 0; i < chosen.count; i++) {
		pid_t pid = chosen.pids[i];
		int error = can_follow(pid);

		if (!error) {
			*APPEND(traced->pids, traced->count) = pid;
		} else if (error == -ENOENT) {
			print_message(
				"pid %d was not started with 'ibvtrace flight', or has made no RDMA call",
				pid);
			*APPEND(in_kernel->pids, in_kernel->pid_count) = pid;
		} else {
			print_message("cannot follow pid %d: %s", pid, strerror(-error));
		}
	}
	free(chosen.pids);
}

static int follow(const struct options *options, const struct pid_list *processes)
{
	struct sink *session = session_open(options);

	signals_hold();
	print_message("following %zu process%s; Ctrl-C detaches", processes->count,
		      processes->count == 1 ? "" : "es");

	struct live_result result = live_follow(options, session, processes);
	struct verdict verdict = session_close(session);

	return outcome(options, &result, &verdict);
}

static int attach(const struct options *options)
{
	struct options in_kernel = *options;
	struct pid_list traced = { 0 };
	int status = EXIT_OURS;

	in_kernel.command = COMMAND_KERNEL;
	in_kernel.pids = NULL;
	in_kernel.pid_count = 0;
	sort_processes(options, &traced, &in_kernel);
	if (traced.count)
		status = follow(options, &traced);
	else if (in_kernel.pid_count)
		status = kernel_command(&in_kernel);
	free(traced.pids);
	free(in_kernel.pids);
	return status;
}

int trace_command(const struct options *options)
{
	if (options->pid_count)
		return attach(options);

	struct sink *session = session_open(options);
	struct live_result result = live_run(options, session, NULL);
	struct verdict verdict = session_close(session);

	tell_if_nothing_was_traced(&result);
	return outcome(options, &result, &verdict);
}
