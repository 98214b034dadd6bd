/* SPDX-License-Identifier: MIT */
/* The kernel as a source of records: eBPF probes, merged with whatever CMD's processes record. */
#pragma once

#include "sources/live.h"

struct kernel_source;

/* Attaches the probes, and says which are missing. Exits, saying why, if none can be had. */
struct kernel_source *kernel_source_open(const struct options *options);

/*
 * As live_run(), with the kernel's records too; then it frees the source. With no CMD, it also
 * returns once every process of -p has ended.
 */
struct live_result kernel_source_run(struct kernel_source *source, struct sink *sink);
