/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/resource.h>

/* Lets the process open as many files as its hard limit allows. */
static inline void raise_descriptor_limit(void)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}
