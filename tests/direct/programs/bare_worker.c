// SPDX-License-Identifier: MIT
#include "bare_worker.h"

int8_t ucp_worker_create(void *context, const void *parameters, void **worker)
{
	((void (*)(void))context)();
	*worker = context;
	return 0;
}

unsigned int ucp_worker_progress(void *worker)
{
	return 0;
}
