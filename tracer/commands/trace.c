/* ibvtrace -- CMD, and ibvtrace check. */

#include "commands.h"
#include "launch.h"
#include "session.h"
#include "sources/live.h"
#include "status.h"
#include "text/message.h"

int trace_command(const struct options *options)
{
	struct sink *session = session_open(options);
	struct live_result result = live_run(options, session, NULL);
	struct verdict verdict = session_close(session);

	if (verdict.errors && options->error_exitcode >= 0)
		return options->error_exitcode ?: exit_status_of(result.wait_status);
	if (result.started && !result.traced && !result.untraced)
		print_message(
			"no process was traced: none made an RDMA call through the shared libraries");

	/* A check that saw nothing, or could not say what it saw, has not passed. */
	if (options->command == COMMAND_CHECK && !result.wait_status &&
	    (!result.traced || !verdict.written))
		return EXIT_OURS;
	return exit_status_of(result.wait_status);
}
