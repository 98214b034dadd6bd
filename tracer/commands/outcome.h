/* SPDX-License-Identifier: MIT */
/* How a command that ran CMD ends. */
#pragma once

#include "session.h"
#include "sources/live.h"

/* Says so if CMD ran and nothing was traced. */
void tell_if_nothing_was_traced(const struct live_result *result);

/* The exit status. If a signal ended CMD and no finding decides, the same signal ends us. */
int outcome(const struct options *options, const struct live_result *result,
	    const struct verdict *verdict);
