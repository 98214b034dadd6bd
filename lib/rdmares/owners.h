/* SPDX-License-Identifier: MIT */
#pragma once

#include "rdmares.h"

/* rdmares_process_of(), or a test's own. */
typedef pid_t process_lookup(pid_t thread);

/* Sets each object's owner. `previous` may be NULL. */
void rdmares_find_owners(struct rdmares *res, const struct rdmares *previous,
			 process_lookup *process_of);
