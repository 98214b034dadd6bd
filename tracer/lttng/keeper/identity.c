// SPDX-License-Identifier: MIT
/*
 * LTTng gives root no daemon of its own, only the system's; and members of the group "tracing" none
 * while the system's runs. In a user namespace we are neither, and still write files as ourselves.
 * Containers often forbid those, and root then becomes another user for the time being.
 */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <lttng/lttng.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "parts.h"

#define NOBODY 65534
/* LTTng leaves a file named for the uid in /dev/shm, which must not be in a real user's way. */
#define NO_ONE 65533

static bool lent_directory;
static gid_t own_group;

static bool write_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;

	if (fd >= 0)
		close(fd);
	return written;
}

static bool map_identity(uid_t uid, gid_t gid)
{
	char users[40];
	char groups[40];

	snprintf(users, sizeof(users), "%u %u 1", uid ?: NO_ONE, uid);
	snprintf(groups, sizeof(groups), "%u %u 1", NO_ONE, gid);
	return (write_setting("/proc/self/uid_map", users) &&
		write_setting("/proc/self/setgroups", "deny") &&
		write_setting("/proc/self/gid_map", groups)) ||
	       trouble("cannot set up a user namespace for LTTng's session daemon: %s",
		       strerror(errno));
}

/* Root stays our saved uid, which the daemon does not inherit. */
static bool become(uid_t uid, const char *home)
{
	return (!chown(home, uid, NOBODY) && !setgroups(0, NULL) &&
		!setresgid(NOBODY, NOBODY, own_group) && !setresuid(uid, uid, 0)) ||
	       trouble("LTTng gives root no private session daemon, and here root can neither "
		       "create a user namespace nor become another user: %s",
		       strerror(errno));
}

/* In a child, since liblttng-ctl goes on using a daemon that it has once found. */
static bool reaches_system_daemon(void)
{
	pid_t child = fork();
	int status = 0;

	if (!child)
		_exit(lttng_session_daemon_alive() == 1);
	return child > 0 && waitpid(child, &status, 0) == child && status;
}

bool identity_assume(const char *home, bool writes_here)
{
	uid_t uid = getuid();
	struct stat directory = { .st_uid = uid };

	own_group = getgid();
	if (uid && !reaches_system_daemon())
		return true;

	/* A file server may have made the directory someone else's. */
	if (writes_here)
		stat(".", &directory);
	if (!uid && directory.st_uid)
		return become(directory.st_uid, home);
	if (!unshare(CLONE_NEWUSER))
		return map_identity(uid, own_group);
	if (uid)
		return trouble(
			"members of the group 'tracing' get no private LTTng session daemon "
			"while the system's runs, unless they can create a user namespace: %s",
			strerror(errno));
	lent_directory = writes_here && !chown(".", NOBODY, -1);
	return become(NOBODY, home);
}

static int take_back(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	if (status->st_uid == NOBODY)
		(void)!lchown(path + walk->base, 0, own_group);
	return 0;
}

void identity_restore(void)
{
	if (lent_directory && !seteuid(0))
		nftw(".", take_back, 8, FTW_PHYS | FTW_CHDIR);
}
