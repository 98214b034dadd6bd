/* SPDX-License-Identifier: MIT */
/* Merging sources that were recorded apart, on clocks that need not agree. */
#pragma once

#include "../source.h"
#include "ibvtrace/sink.h"

/* Starts each source, and says which ranks are missing. Returns how many can be read. */
size_t join_start(const struct source_list *sources);

/*
 * Reads ahead to find how far apart the hosts' clocks are, says so, and sets each source's shift.
 */
void join_align_clocks(const struct source_list *sources);

/* Hands on every record, causes before their effects, until the sink gives out. */
void join_run(const struct source_list *sources, struct sink *sink);
