/* SPDX-License-Identifier: MIT */
/*
 * In strace's manner: a program makes a call, and prints the line that ibvtrace must show for it,
 * without the time, the pid and the duration. A '*' stands for what cannot be known.
 */
#pragma once

#include "rig.h"

#define predict(format, ...) printf(format "\n", ##__VA_ARGS__)

struct family {
	const char *name;
	void (*run)(void);
};

/* Each program's own, ended by one without a name. main() runs the one that it is given. */
extern const struct family families[];
