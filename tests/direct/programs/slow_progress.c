// SPDX-License-Identifier: MIT
/*
 * Preloaded beneath ibvtrace, this makes each progress call last as if its thread had lost the CPU
 * in it, so that completions arrive and UCX posts again between two of ibvtrace's looks.
 */
#include <dlfcn.h>
#include <sched.h>

#include "bare_worker.h"

#define ROUNDS 100

unsigned int ucp_worker_progress(void *worker)
{
	unsigned int (*real)(void *worker) = dlsym(RTLD_NEXT, "ucp_worker_progress");
	unsigned int count = 0;

	for (int i = 0; i < ROUNDS; i++) {
		sched_yield();
		count += real(worker);
	}
	return count;
}
