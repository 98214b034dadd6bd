// SPDX-License-Identifier: MIT
#include "commands/commands.h"

#include "base/memory.h"
#include "overwrite.h"
#include "status.h"

int main(int argc, char **argv)
{
	static int (*const commands[])(const struct options *options) = {
		[COMMAND_TRACE] = trace_command,       [COMMAND_CHECK] = trace_command,
		[COMMAND_RECORD] = record_command,     [COMMAND_FLIGHT] = flight_command,
		[COMMAND_REPORT] = report_command,     [COMMAND_KERNEL] = kernel_command,
		[COMMAND_SNAPSHOT] = snapshot_command, [COMMAND_EXPLAIN] = explain_command,
	};
	static struct options options;

	out_of_memory_status = EXIT_OURS;
	options_parse(&options, argc, argv);
	refuse_to_overwrite_inputs(&options);
	return commands[options.command](&options);
}
