// SPDX-License-Identifier: MIT
/* ibvtrace flight: become CMD, with the preload library and no recorder. */
#include <stdlib.h>

#include "collector.h"
#include "commands.h"
#include "ibvtrace/lttng/provider.h"
#include "launch.h"
#include "options/inject.h"
#include "status.h"
#include "text/message.h"

static void ask_for_lttng(void)
{
#ifdef HAVE_LTTNG
	char *module = module_path(PROVIDER_MODULE, "lib/ibvtrace/lttng");

	setenv(ENV_PROVIDER, module, 1);
	free(module);
	/* This keeps a daemon that closes every descriptor from closing LTTng's, which is fatal. */
	launch_preload("liblttng-ust-fd.so.1");
#else
	exit_with_message(EXIT_OURS, "cannot use --lttng: " WITHOUT_LTTNG);
#endif
}

int flight_command(const struct options *options)
{
	if (options->lttng)
		ask_for_lttng();
	if (options->output)
		collector_start(options->output);
	inject_export(options);
	launch_check(options->operands[0]);
	return launch_exec(options->operands);
}
