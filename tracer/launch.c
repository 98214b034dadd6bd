// SPDX-License-Identifier: MIT
#include "launch.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "host/program.h"
#include "ibvtrace/segment.h"
#include "status.h"
#include "text/buf.h"
#include "text/message.h"

#define PRELOAD "libibvtrace.so"

char *module_path(const char *name, const char *in_build)
{
	char *self = realpath("/proc/self/exe", NULL);
	const char *directory = self ? dirname(self) : ".";
	struct buf candidates[3] = { 0 };
	char *found = NULL;

	buf_printf(&candidates[0], "%s/../%s/%s", directory, in_build, name);
	buf_printf(&candidates[1], "%s/%s/%s", directory, MODULES_FROM_BINDIR, name);
	buf_printf(&candidates[2], "%s/%s", MODULES_DIR, name);
	for (size_t i = 0; i < COUNT(candidates); i++) {
		found = found ?: realpath(buf_text(&candidates[i]), NULL);
		buf_free(&candidates[i]);
	}
	free(self);
	if (!found)
		exit_with_message(EXIT_OURS, "cannot find %s in %s, or beside this program", name,
				  MODULES_DIR);
	return found;
}

static void prepend(const char *variable, const char *item)
{
	const char *old = getenv(variable);
	struct buf value = { 0 };

	if (old && !strncmp(old, item, strlen(item)) && strchr(":", old[strlen(item)]))
		return;
	buf_printf(&value, "%s%s%s", item, old && *old ? ":" : "", old ?: "");
	if (setenv(variable, buf_text(&value), 1))
		exit_with_errno(EXIT_OURS, "cannot set %s", variable);
	buf_free(&value);
}

void launch_preload(const char *library)
{
	prepend("LD_PRELOAD", library);
	prepend(ENV_PRELOAD, library);
}

static void set_environment(void)
{
	char *path = module_path(PRELOAD, "lib/ibvtrace/preload");

	if (strpbrk(path, ":;$"))
		exit_with_message(
			EXIT_OURS,
			"the loader cannot preload from a path with ':', ';' or '$' in it: %s",
			path);
	/* LD_PRELOAD splits at spaces, and LD_LIBRARY_PATH does not. */
	if (strchr(path, ' ')) {
		prepend("LD_LIBRARY_PATH", dirname(path));
		prepend("LD_PRELOAD", PRELOAD);
	} else {
		launch_preload(path);
	}
	prepend("ASAN_OPTIONS", ASAN_OPTION);
	free(path);
}

int launch_exec(char *const *argv)
{
	set_environment();
	execvp(argv[0], argv);
	print_errno("cannot run %s", argv[0]);
	return errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

void launch_check(const char *program)
{
	char path[PATH_MAX];
	char loader[PATH_MAX];
	const char *reason =
		program_find(path, program, getenv("PATH")) ? program_obstacle(path, loader) : NULL;

	if (reason)
		print_message(
			"%s %s: it runs untraced. 'ibvtrace kernel' can see part of what it does",
			path, reason);
}

int exit_status_of(int wait_status)
{
	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);

	int number = WTERMSIG(wait_status);
	sigset_t set;

	/* A core of ours would overwrite the program's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	return 128 + number;
}
