// SPDX-License-Identifier: MIT
#include "signals.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "text/message.h"

/* timeout and sudo may each deliver one signal twice, so only a third means impatience. */
#define ORDERLY_STOPS 2

static volatile sig_atomic_t requests;
static int descriptor = -1;

static void on_signal(int number)
{
	int saved = errno;

	if (++requests > ORDERLY_STOPS) {
		signal(number, SIG_DFL);
		raise(number);
	}
	eventfd_write(descriptor, 1); /* NOLINT(bugprone-signal-handler): it is only a write() */
	errno = saved;
}

void signals_catch(void)
{
	struct sigaction action = { .sa_handler = on_signal };
	struct sigaction hangup;

	descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (descriptor < 0)
		exit_with_errno(EXIT_FAILURE, "cannot wait for signals");
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* Under nohup it is ignored, and stays so. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
}

bool stop_requested(void)
{
	return requests;
}

int stop_descriptor(void)
{
	return descriptor;
}
