/* SPDX-License-Identifier: MIT */
/* What a launcher's variables tell a rank about its run. */
#pragma once

#include "group.h"
#include "mesh.h"
#include "phrase.h"

/* Sets the group's rank, size, patience and store. Exits if this is no rank of a run. */
void find_run(struct group *group, const struct mesh_options *options);
/* The hosts of a Slurm list such as "gpu[01-03,7],login", at most `most` of them. */
struct words expand_host_list(const char *list, size_t most);
