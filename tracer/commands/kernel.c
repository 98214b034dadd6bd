/* ibvtrace kernel: what eBPF probes see, together with CMD's own calls if there is one. */

#include "commands.h"
#include "launch.h"
#include "session.h"
#include "sources/child.h"
#include "sources/kernel/source.h"
#include "status.h"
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
		child_hold_signals();
		announce(options);
	}

	struct live_result result = kernel_source_run(source, session);
	struct verdict verdict = session_close(session);
	int status = options->operand_count ? exit_status_of(result.wait_status) : 0;

	if (verdict.errors && options->error_exitcode >= 0)
		return options->error_exitcode ?: status;
	return verdict.written || options->operand_count ? status : EXIT_OURS;
}
