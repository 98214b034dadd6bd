/* SPDX-License-Identifier: MIT */
/* What a host needs for kernel probes, and what to do if it lacks that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "text/buf.h"

#define BTF_DIRECTORY "/sys/kernel/btf/"

/* Whether this process has the privilege. */
bool host_grants_probes(void);

/* Each returns false, with a cause and a remedy added to `why`, if it cannot. */
bool host_can_probe(struct buf *why);
bool module_can_be_probed(const char *module, struct buf *why);

/* Of those that are built in, only some are seen. */
bool module_is_present(const char *module);

/* As the programs name it: by its inode, or 0 for the first. */
uint32_t own_pid_namespace(void);
