/* SPDX-License-Identifier: MIT */
/* The ways to run. Each returns the exit status. */
#pragma once

#include "filter/filter.h"
#include "options.h"

int run_file(const struct options *options, const struct filter *filter);
int run_live(const struct options *options, const struct filter *filter);

/* Whether Wireshark is calling, as it calls an extcap program. */
bool is_extcap(int argc, char **argv);
int run_extcap(int argc, char **argv);
