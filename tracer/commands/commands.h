/* SPDX-License-Identifier: MIT */
/* One function for each subcommand. Each returns ibvtrace's exit status. */
#pragma once

#include "options.h"

int trace_command(const struct options *options);
int record_command(const struct options *options);
int flight_command(const struct options *options);
int snapshot_command(const struct options *options);
int report_command(const struct options *options);
int kernel_command(const struct options *options);
int explain_command(const struct options *options);
