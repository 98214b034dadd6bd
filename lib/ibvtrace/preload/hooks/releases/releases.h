/* SPDX-License-Identifier: MIT */
/* Pages that the program releases while an MR has them. */
#pragma once

#include <unistd.h>

#include "../../buffers/regions.h"

/* What is known before a call that may release pages. */
struct release {
	struct range range; /* empty if no MR is concerned */
	uint64_t latest;    /* a later MR is for memory that was mapped afterwards */
	uintptr_t caller;
	const char *call;
};

static inline uintptr_t page_start(uintptr_t address)
{
	return address & ~((uintptr_t)getpagesize() - 1);
}

/* releases.c. From the first call on, releases are seen in the objects loaded so far. */
void follow_releases(void);
/* Publishes a record for each MR that has lost pages. The thread must be in THREAD_BUSY. */
void publish_release(const struct release *release);

/* freed.c. The first prepares a process for its MRs; the others bracket free() and its like. */
void freed_start(void);
void before_free(const char *call, struct range block, uintptr_t caller);
void after_free(struct range block);
