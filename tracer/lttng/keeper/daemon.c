// SPDX-License-Identifier: MIT
/* lttng-sessiond, and the consumer daemon that it starts, in a process group of their own. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../scratch.h"
#include "ibvtrace/lttng/trace_clock.h"
#include "parts.h"

#define PROGRAM "lttng-sessiond"
#define START_SECONDS 120
#define STOP_SECONDS 5

static volatile pid_t daemon_pid;
static volatile sig_atomic_t overdue;
static int signals = -1;
static int log_pipe = -1;

static void on_deadline(int signal)
{
	overdue = true;
	if (daemon_pid > 0)
		kill(-daemon_pid, SIGKILL);
}

void daemon_deadline(unsigned int seconds)
{
	alarm(seconds);
}

/* A portable build has LTTng's daemons beside this program. */
static void use_carried_daemons(void)
{
#ifdef CARRIES_LIBRARIES
	static const char *const settings[][2] = {
		{ "PATH", "" },
		{ "LTTNG_SESSION_CONFIG_XSD_PATH", "" },
		{ "LTTNG_CONSUMERD64_BIN", "/lttng-consumerd" },
	};
	char *self = realpath("/proc/self/exe", NULL);
	char path[PATH_MAX];

	for (size_t i = 0; self && i < sizeof(settings) / sizeof(*settings); i++) {
		snprintf(path, sizeof(path), "%.*s/carried%s", (int)(strrchr(self, '/') - self),
			 self, settings[i][1]);
		setenv(settings[i][0], path, 1);
	}
	free(self);
#endif
}

static _Noreturn void run_daemon(const char *home, int log, pid_t keeper)
{
	char nothing[SCRATCH_PATH_MAX + 8];
	char setting[32];
	sigset_t blocked;

	/* A SIGTERM to a whole job must not cost the end of the trace. */
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGTERM);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	signal(SIGINT, SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGINT);
	setpgid(0, 0);
	if (getppid() != keeper)
		_exit(1);
	dup2(log, STDERR_FILENO);

	snprintf(setting, sizeof(setting), "/proc/self/fd/%d", KEEPER_CLOCK_MODULE);
	setenv("LTTNG_UST_CLOCK_PLUGIN", setting, 1);
	snprintf(setting, sizeof(setting), "%d", KEEPER_CLOCK_PAGE);
	setenv(ENV_TRACE_CLOCK, setting, 1);
	setenv("LTTNG_APP_SOCKET_TIMEOUT", "60", 1);
	unsetenv("LTTNG_WORKING_DIRECTORY");
	use_carried_daemons();

	/* It is to load no saved sessions, and to leave the agents' usual port to real daemons. */
	snprintf(nothing, sizeof(nothing), "%s/none", home);
	mkdir(nothing, 0700);
	execlp(PROGRAM, PROGRAM, "--no-kernel", "--sig-parent", "--load", nothing,
	       "--agent-tcp-port", "1", NULL);
	if (errno == ENOENT)
		trouble("cannot find " PROGRAM ": install lttng-tools");
	else
		trouble("cannot run " PROGRAM ": %s", strerror(errno));
	_exit(127);
}

/* Of "PERROR - 12:00:00.1 [Main]: Write: No space (in f() at f.c:1)", only "Write: No space". */
static const char *error_in(char *line)
{
	char *text = strstr(line, "]: ");
	char *place = strstr(line, " (in ");

	if (place)
		*place = '\0';
	if (!strncmp(line, "Error: ", 7))
		return line + 7;
	return !strncmp(line, "PERROR", 6) && text ? text + 3 : NULL;
}

static bool read_log(bool report)
{
	char text[4096];
	bool found = false;

	for (ssize_t length; (length = read(log_pipe, text, sizeof(text) - 1)) > 0;) {
		char *rest = text;

		text[length] = '\0';
		for (char *line; report && (line = strsep(&rest, "\n"));) {
			const char *error = error_in(line);

			if (error)
				found = !trouble("LTTng says: %s", error);
		}
	}
	return found;
}

bool daemon_complained(void)
{
	if (overdue)
		return !trouble("LTTng's daemons stopped answering");
	return read_log(true);
}

/* Returns false if it has ended. It is left unreaped, so that its process group stays ours. */
static bool still_runs(void)
{
	siginfo_t end = { 0 };

	if (waitid(P_PID, daemon_pid, &end, WEXITED | WNOHANG | WNOWAIT) || !end.si_pid)
		return true;
	if (end.si_code != CLD_EXITED && !overdue)
		return trouble(PROGRAM " was killed: %s", strsignal(end.si_status));
	daemon_complained();
	return trouble(PROGRAM " exited with status %d", end.si_status);
}

static int next_signal(void)
{
	struct signalfd_siginfo info;

	return read(signals, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

bool daemon_start(const char *home)
{
	pid_t keeper = getpid();
	sigset_t awaited;
	int log[2];

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGUSR1);
	sigaddset(&awaited, SIGCHLD);
	sigprocmask(SIG_SETMASK, &awaited, NULL);
	signal(SIGALRM, on_deadline);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	signals = signalfd(-1, &awaited, SFD_CLOEXEC);
	if (signals < 0 || pipe2(log, O_CLOEXEC | O_NONBLOCK) || (daemon_pid = fork()) < 0)
		return trouble("cannot start " PROGRAM ": %s", strerror(errno));
	if (!daemon_pid)
		run_daemon(home, log[1], keeper);

	/* We keep the writing end too, so that the pipe never hangs up. */
	log_pipe = log[0];
	setpgid(daemon_pid, daemon_pid);
	daemon_deadline(START_SECONDS);
	while (next_signal() != SIGUSR1) {
		if (!still_runs())
			return false;
	}
	read_log(false);
	return true;
}

bool daemon_watch(void)
{
	struct pollfd watched[] = {
		{ KEEPER_SOCKET, POLLIN },
		{ signals, POLLIN },
		{ log_pipe, POLLIN },
	};

	daemon_deadline(0);
	while (still_runs()) {
		if (poll(watched, 3, -1) <= 0)
			continue;
		if (watched[0].revents)
			return true;
		if (watched[1].revents)
			next_signal();
		else if (still_runs())
			read_log(true);
	}
	return false;
}

void daemon_stop(void)
{
	siginfo_t end;

	if (daemon_pid <= 0)
		return;
	daemon_deadline(STOP_SECONDS);
	kill(daemon_pid, SIGINT);
	waitid(P_PID, daemon_pid, &end, WEXITED | WNOWAIT);
	daemon_deadline(0);
	kill(-daemon_pid, SIGKILL);
	while (wait(NULL) > 0)
		continue;
}
