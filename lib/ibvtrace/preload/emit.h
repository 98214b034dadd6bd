/* SPDX-License-Identifier: MIT */
/* `ibvtrace flight --lttng`: each record also becomes an event in the user's LTTng sessions. */
#pragma once

#include "tracer.h"

/* Loads the provider if the environment names one. Call it under no lock, as the loader has its
 * own. */
void emit_start(void);

/* Only if `tracer.emits`. */
COLD void emit_record(const struct record *record);
void emit_exit(int code);
