/* SPDX-License-Identifier: MIT */
/* --inject and --buffers: what the command line asks the preload to do to the program. */
#pragma once

#include "options.h"

/* Adds the injections of one --inject, which it may modify. Exits on bad usage. */
void inject_parse(struct options *options, char *spec);
/* Sets or clears the variables, for the command that is about to be executed. */
void inject_export(const struct options *options);
