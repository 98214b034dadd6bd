/* SPDX-License-Identifier: MIT */
/* What the names, classes and patterns of -e stand for. */
#pragma once

#include "ibvtrace/record.h"

/* Sets the events of a name, a class, a glob or a /regex. Returns false if that selects none. */
bool select_events(bool events[EVENT_LIMIT], const char *name, bool wanted);
