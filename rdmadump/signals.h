/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

/* Makes SIGINT, SIGTERM and SIGHUP ask for an orderly stop, and a closed pipe a mere error. */
void signals_catch(void);
bool stop_requested(void);
/* Becomes readable once a stop is requested, so that a wait cannot miss it. */
int stop_descriptor(void);
