/* ibvtrace -- CMD, and ibvtrace check. */

#include "commands.h"
#include "outcome.h"

int trace_command(const struct options *options)
{
	struct sink *session = session_open(options);
	struct live_result result = live_run(options, session, NULL);
	struct verdict verdict = session_close(session);

	tell_if_nothing_was_traced(&result);
	return outcome(options, &result, &verdict);
}
