// SPDX-License-Identifier: MIT
#include "lister.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "text/message.h"

#define KINDS_WITH_OWNERS \
	(1U << RDMARES_QP | 1U << RDMARES_CM_ID | 1U << RDMARES_PD | 1U << RDMARES_CONTEXT)

static void *run(void *argument)
{
	struct lister *lister = argument;
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	lister->error =
		rdmares_read_some(&lister->result, lister->previous, NULL, KINDS_WITH_OWNERS);
	if (!lister->error)
		lister->storage = rdmares_read_storage();
	lister->duration = clock_ns(CLOCK_MONOTONIC) - start;
	lister->is_done = true;
	return NULL;
}

void lister_start(struct lister *lister, const struct rdmares *previous)
{
	*lister = (struct lister){ .is_running = true, .previous = previous };
	errno = pthread_create(&lister->thread, NULL, run, lister);
	if (errno)
		exit_with_errno(EXIT_FAILURE, "cannot start a thread");
}

bool lister_finish(struct lister *lister, bool waits)
{
	if (!lister->is_running || !(waits || lister->is_done))
		return false;
	pthread_join(lister->thread, NULL);
	lister->is_running = false;
	return true;
}
