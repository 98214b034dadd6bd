/* SPDX-License-Identifier: MIT */
/* What a long read says on stderr: how far it has come, and what is wrong with a source. */
#pragma once

#include <stdint.h>

/* Nothing is shown unless this is called, and stderr is a terminal. */
void progress_allow(void);

/* Cheap enough for every few thousand records. `total` may be 0, for unknown. */
void progress_show(const char *activity, uint64_t done, uint64_t total, const char *unit);
void progress_clear(void);

/* "ibvtrace: NAME: MESSAGE" on stderr, made safe for a terminal. */
void source_warn(const char *name, const char *format, ...) __attribute__((format(printf, 2, 3)));
