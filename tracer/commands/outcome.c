// SPDX-License-Identifier: MIT
#include "outcome.h"

#include <signal.h>
#include <sys/wait.h>

#include "launch.h"
#include "status.h"
#include "text/message.h"

/* A shell reports its child's death by a signal as 128 plus the signal's number. */
static bool died_of(int wait_status, int signal)
{
	return WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == signal :
					  WEXITSTATUS(wait_status) == 128 + signal;
}

void tell_if_nothing_was_traced(const struct live_result *result)
{
	if (!result->started || result->traced || result->untraced)
		return;
	if (died_of(result->wait_status, SIGSYS))
		print_message(
			"no process was traced: a seccomp filter killed the program, perhaps for "
			"a system call of ours; see SECCOMP in ibvtrace(1)");
	else
		print_message("no process was traced: none reported a call to rdma-core's shared "
			      "libraries");
}

int outcome(const struct options *options, const struct live_result *result,
	    const struct verdict *verdict)
{
	bool checks = options->command == COMMAND_CHECK;
	/* Otherwise the output is a terminal or a pipe, whose reader may just have seen enough. */
	bool must_write = checks || options_output_is_file(options) || options->perfetto ||
			  !options->operand_count;

	if (verdict->errors && options->error_exitcode >= 0)
		return options->error_exitcode ?: exit_status_of(result->wait_status);
	if (result->wait_status)
		return exit_status_of(result->wait_status);
	return (must_write && !verdict->written) || (checks && !result->traced) ? EXIT_OURS : 0;
}
