/* SPDX-License-Identifier: MIT */
/* LTTng traces: those of `ibvtrace record`, of an lttng-relayd, and of a user's own session. */
#pragma once

#include "../source.h"

/*
 * Adds a source for each trace in or beneath `directory`. Returns false, having said why, if none.
 */
bool ctf_add_sources(struct source_list *list, const char *directory);
