// SPDX-License-Identifier: MIT
/* ibvtrace kernel: what eBPF probes see, together with CMD's own calls if there is one. */

#include "commands.h"
#include "outcome.h"
#include "sources/kernel/source.h"
#include "sources/signals.h"
#include "text/message.h"

/* Loading takes a moment, and a script needs to know when it may go on. */
static void announce(const struct options *options)
{
	if (options->pid_count)
		print_message(
			"tracing the kernel; a process's own posts and completions bypass it, and are "
			"not shown");
	else
		print_message("tracing the kernel; press Ctrl-C to stop");
}

int kernel_command(const struct options *options)
{
	struct kernel_source *source = kernel_source_open(options);
	struct sink *session = session_open(options);

	if (!options->operand_count) {
		signals_hold();
		announce(options);
	}

	struct live_result result = kernel_source_run(source, session);
	struct verdict verdict = session_close(session);

	return outcome(options, &result, &verdict);
}
