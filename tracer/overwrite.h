/* SPDX-License-Identifier: MIT */
/* Keeping an output file from destroying an input. */
#pragma once

#include "options.h"

/* Exits, having changed nothing, if -o, -w or --perfetto names a file that the run needs. */
void refuse_to_overwrite_inputs(const struct options *options);
