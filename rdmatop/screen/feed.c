// SPDX-License-Identifier: MIT
#include "feed.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "text/message.h"

static struct {
	pthread_mutex_t lock;
	int news;
	struct snapshot *snapshot;
	int err;
} feed = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void *sample_for_ever(void *sampler)
{
	for (;;) {
		struct snapshot *snapshot = NULL;
		int err = sampler_next(sampler, &snapshot);

		pthread_mutex_lock(&feed.lock);

		struct snapshot *unseen = feed.snapshot;

		feed.snapshot = snapshot;
		feed.err = err;
		eventfd_write(feed.news, 1);
		pthread_mutex_unlock(&feed.lock);
		snapshot_release(unseen);
	}
	return NULL;
}

int feed_start(struct sampler *sampler)
{
	pthread_t thread;
	sigset_t for_the_screen;
	sigset_t usual;

	feed.news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (feed.news < 0)
		exit_with_errno(EXIT_FAILURE, "eventfd");

	/* A fault must still reach the handler that restores the terminal. */
	sigfillset(&for_the_screen);
	sigdelset(&for_the_screen, SIGSEGV);
	sigdelset(&for_the_screen, SIGBUS);
	sigdelset(&for_the_screen, SIGFPE);
	sigdelset(&for_the_screen, SIGILL);
	pthread_sigmask(SIG_BLOCK, &for_the_screen, &usual);
	errno = pthread_create(&thread, NULL, sample_for_ever, sampler);
	if (errno)
		exit_with_errno(EXIT_FAILURE, "cannot start the sampling thread");
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	pthread_detach(thread);
	return feed.news;
}

uint64_t feed_take(struct snapshot **snapshot, int *err)
{
	eventfd_t count = 0;

	pthread_mutex_lock(&feed.lock);
	eventfd_read(feed.news, &count);
	*snapshot = feed.snapshot;
	*err = feed.err;
	feed.snapshot = NULL;
	pthread_mutex_unlock(&feed.lock);
	return count;
}
