// SPDX-License-Identifier: MIT
#include "privileges.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "options.h"
#include "text/message.h"
#include "text/units.h"

#define NOBODY 65534

void privileges_check_user(const char *user)
{
	if (user && !getpwnam(user))
		usage_error("-Z: there is no user '%s'", user);
}

/* An id that sudo left in the environment, unless it is root's. */
static unsigned int sudo_id(const char *variable)
{
	const char *text = getenv(variable);
	uint64_t id;

	return text && parse_number(text, UINT32_MAX - 1, &id) && id ? id : NOBODY;
}

static void change_user(const char *user)
{
	const struct passwd *named = user ? getpwnam(user) : NULL;
	uid_t uid = named ? named->pw_uid : sudo_id("SUDO_UID");
	gid_t gid = named ? named->pw_gid : sudo_id("SUDO_GID");

	if (!setgroups(0, NULL) && !setresgid(gid, gid, gid) && !setresuid(uid, uid, uid))
		return;
	if (user)
		exit_with_errno(EXIT_FAILURE, "cannot become %s", user);
	/* A container may have no other user. */
	print_message("cannot become user %u (%s); going on as root, with no capabilities", uid,
		      strerror(errno));
}

void privileges_drop(const char *user)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (!geteuid())
		change_user(user);
	if (syscall(SYS_capset, &header, none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		exit_with_errno(EXIT_FAILURE, "cannot drop privileges");
}
