/* SPDX-License-Identifier: MIT */
/* Naming a snapshot's call sites on its own host, for a machine that lacks the program's files. */
#pragma once

#include "snapshot.h"

/* Adds a call_site sample for each address, and drops module samples that the segment has too. */
void snapshot_name_call_sites(struct snapshot *snapshot);
