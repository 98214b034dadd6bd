// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../scratch.h"
#include "parts.h"

#define FILES_AT_LEAST 80
#define FILES_PER_CPU 6
#define FILES_AT_MOST 65536

static void tell(enum keeper_word word, const char *text)
{
	struct keeper_message message = { word };

	snprintf(message.text, sizeof(message.text), "%s", text);
	send(KEEPER_SOCKET, &message, sizeof(message), MSG_NOSIGNAL);
}

bool trouble(const char *format, ...)
{
	static bool told;
	char text[sizeof(((struct keeper_message *)0)->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (!told)
		tell(KEEPER_TROUBLE, text);
	told = true;
	return false;
}

static bool asked_to_start(void)
{
	struct keeper_message message;

	return daemon_watch() &&
	       recv(KEEPER_SOCKET, &message, sizeof(message), MSG_DONTWAIT) == sizeof(message) &&
	       message.word == KEEPER_START;
}

static void run_session(const struct control_plan *plan)
{
	if (!control_create(plan))
		return;
	tell(KEEPER_READY, plan->home);
	if (!asked_to_start() || !control_start())
		return;
	tell(KEEPER_STARTED, "");
	if (daemon_watch())
		control_finish();
}

/* The daemons hold several descriptors for each CPU that the host could have. */
static bool allow_many_files(void)
{
	rlim_t needed = FILES_AT_LEAST + FILES_PER_CPU * possible_cpus();
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return true;
	limit.rlim_cur = limit.rlim_max < FILES_AT_MOST ? limit.rlim_max : FILES_AT_MOST;
	setrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur >= needed ||
	       trouble("LTTng's daemons need %lu open files, and 'ulimit -Hn' allows %lu",
		       (unsigned long)needed, (unsigned long)limit.rlim_max);
}

int main(int argc, char **argv)
{
	char home[SCRATCH_PATH_MAX];

	if (argc < 3 || fcntl(KEEPER_SOCKET, F_SETFD, FD_CLOEXEC)) {
		fputs(KEEPER_PROGRAM " is run by 'ibvtrace record'\n", stderr);
		return 2;
	}

	struct control_plan plan = { argv[1], argv[3], home, strtoul(argv[2], NULL, 10) ?: 1 };

	/* A batch system signals every process of a job. Our time to go is after the recorder's. */
	signal(SIGTERM, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);

	if (!allow_many_files())
		return 1;
	if (!scratch_make(home)) {
		trouble("cannot create a directory for LTTng's sockets in /tmp: %s",
			strerror(errno));
		return 1;
	}
	setenv("LTTNG_HOME", home, 1);
	if (identity_assume(home, !plan.url) && daemon_start(home))
		run_session(&plan);
	daemon_stop();
	if (!plan.url)
		tidy_trace();
	scratch_remove(home);
	identity_restore();
	tell(KEEPER_DONE, "");
	return 0;
}
