/* SPDX-License-Identifier: MIT */
/* The sink that stores records through LTTng. A process can have only one. */
#pragma once

#include "ibvtrace/sink.h"

/* Takes a directory or the URL of a relay. Exits unless the trace is seen to work. */
struct sink *writer_open(const char *path, const char *url);

/* The descriptor of its own directory, unless it writes to a relay. */
int writer_directory(void);

/* Returns false, having said why, if not all was stored. */
bool writer_close(void);

/* Closes a trace that has no records, and removes its directory. */
void writer_abandon(void);
