// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "base/memory.h"
#include "compare/compare.h"
#include "options.h"
#include "output/output.h"
#include "text/terminal.h"

static int examine_host(const struct options *options)
{
	const struct checkup *checkup = examine(options->pid, !options->no_loopback);
	struct buf out = { 0 };

	if (options->json)
		print_checkup_json(&out, checkup);
	else
		print_checkup(&out, use_colour(STDOUT_FILENO), checkup);
	return finish_output(&out, &checkup->report);
}

int main(int argc, char **argv)
{
	struct options options;

	out_of_memory_status = EXIT_TROUBLE;
	parse_options(&options, argc, argv);
	switch (options.command) {
	case COMMAND_COMPARE:
		return compare_hosts(options.files, options.file_count, options.json);
	case COMMAND_MESH:
		return run_mesh(&options.mesh, options.json);
	default:
		return examine_host(&options);
	}
}
