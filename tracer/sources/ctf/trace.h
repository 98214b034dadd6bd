/* SPDX-License-Identifier: MIT */
#pragma once

#include "../source.h"

/*
 * `directory` holds a metadata file, and `name` is what messages call it. `recorded` is how many
 * records its recorder counted, or 0. Returns NULL if that trace is open already.
 */
struct source *trace_open(const char *directory, const char *name, uint64_t recorded);
