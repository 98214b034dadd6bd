/* SPDX-License-Identifier: MIT */
/*
 * Reads the kernel's lists on a thread of its own. On an adapter each QP in them costs a firmware
 * command, and a capture that waited for thousands would drop packets.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "rdmares/storage.h"

struct lister {
	pthread_t thread;
	bool is_running;
	atomic_bool is_done;
	const struct rdmares *previous;
	struct rdmares result;
	struct rdmares_storage storage;
	int error;
	uint64_t duration;
};

/* `previous` must not change until lister_finish(). */
void lister_start(struct lister *lister, const struct rdmares *previous);
/* Whether a reading has been started and has ended. If `waits`, that is waited for. */
bool lister_finish(struct lister *lister, bool waits);
