// SPDX-License-Identifier: MIT
/* The kernel source of a build without libmnl, which it needs in order to name devices. */
#include <stdlib.h>

#include "source.h"
#include "status.h"
#include "text/message.h"

struct kernel_source *kernel_source_open(const struct options *options)
{
	exit_with_message(
		EXIT_OURS,
		"this build has no kernel probes: install libmnl-dev, and build it again");
}

struct live_result kernel_source_run(struct kernel_source *source, struct sink *sink)
{
	abort();
}
