// SPDX-License-Identifier: MIT
/*
 * librdmacm opens each device once, and a child of fork() inherits those contexts. It cannot use
 * them: the kernel refuses its writes, and the doorbell pages are not mapped. So it opens its own.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "core/error.h"
#include "link/verbs.h"

struct own_context {
	struct ibv_context *verbs;
	unsigned int forks; /* if not the process's count, it is an ancestor's */
	SLIST_ENTRY(own_context) next;
};

static struct contexts {
	pthread_mutex_t lock;
	unsigned int forks;
	unsigned int users;
	SLIST_HEAD(, own_context) all;
} contexts = { PTHREAD_MUTEX_INITIALIZER };

static void after_fork_in_child(void)
{
	pthread_mutex_init(&contexts.lock, NULL);
	contexts.forks++;
	contexts.users = 0;
}

__attribute__((constructor)) static void follow_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork_in_child);
}

static struct ibv_context *own_context(struct ibv_device *device)
{
	struct own_context *own;

	SLIST_FOREACH(own, &contexts.all, next)
	{
		if (own->forks == contexts.forks && own->verbs->device == device)
			return own->verbs;
	}
	own = calloc(1, sizeof(*own));
	if (!own)
		return NULL;
	own->verbs = ibv_open_device(device);
	if (!own->verbs) {
		free(own);
		return NULL;
	}
	own->forks = contexts.forks;
	SLIST_INSERT_HEAD(&contexts.all, own, next);
	return own->verbs;
}

int context_choose(struct rdma_cm_id *id)
{
	if (!contexts.forks || !id->verbs)
		return 0;
	pthread_mutex_lock(&contexts.lock);

	struct ibv_context *verbs = own_context(id->verbs->device);

	pthread_mutex_unlock(&contexts.lock);
	if (!verbs)
		return fail_errno("open the device");
	id->verbs = verbs;
	return 0;
}

void contexts_hold(void)
{
	pthread_mutex_lock(&contexts.lock);
	contexts.users++;
	pthread_mutex_unlock(&contexts.lock);
}

void contexts_release(void)
{
	struct own_context *own;

	pthread_mutex_lock(&contexts.lock);
	contexts.users--;
	while (!contexts.users && (own = SLIST_FIRST(&contexts.all))) {
		SLIST_REMOVE_HEAD(&contexts.all, next);
		if (own->forks == contexts.forks)
			ibv_close_device(own->verbs);
		free(own);
	}
	pthread_mutex_unlock(&contexts.lock);
}
