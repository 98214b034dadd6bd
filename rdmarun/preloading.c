// SPDX-License-Identifier: MIT
/* Puts the preload library into the command, and takes its notices. */
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/count.h"
#include "host/program.h"
#include "rdmarun.h"
#include "text/message.h"

static char channel[NAME_LENGTH + SECRET_LENGTH + 1];

bool can_preload_into(const char *name)
{
	char path[PATH_MAX], loader[PATH_MAX];
	const char *obstacle =
		program_find(path, name, getenv("PATH")) ? program_obstacle(path, loader) : NULL;

	if (obstacle)
		print_message("%s %s; its own connections stay on TCP", path, obstacle);
	return !obstacle;
}

/* The user's own options come last, and so prevail. */
static void add_asan_option(const char *option)
{
	char *options;

	if (asprintf(&options, "%s:%s", option, getenv("ASAN_OPTIONS") ?: "") < 0)
		exit_with_errno(EXIT_TROUBLE, "cannot set ASAN_OPTIONS");
	setenv("ASAN_OPTIONS", options, 1);
	free(options);
}

/* The library is beside the program in the build directory, and in libdir once installed. */
void add_preload(void)
{
	static const char *const places[] = { ".", LIBDIR_FROM_BINDIR "/rdmarun" };
	char self[PATH_MAX], path[PATH_MAX + 128], *list;
	const char *others = getenv("LD_PRELOAD");

	if (!realpath("/proc/self/exe", self))
		exit_with_errno(EXIT_TROUBLE, "cannot find this program's own file");

	const char *directory = dirname(self);

	for (size_t i = 0; i < COUNT(places); i++) {
		snprintf(path, sizeof(path), "%s/%s/librdmarun.so", directory, places[i]);
		if (access(path, R_OK) != 0)
			continue;
		if (strpbrk(path, " :"))
			exit_with_message(EXIT_TROUBLE,
					  "cannot preload %s: its path has a space or a colon",
					  path);
		if (asprintf(&list, "%s%s%s", others ? others : "", others ? ":" : "", path) < 0)
			exit_with_errno(EXIT_TROUBLE, "cannot set LD_PRELOAD");
		setenv("LD_PRELOAD", list, 1);
		free(list);
		/* AddressSanitizer refuses to start if another library precedes its own. */
		add_asan_option("verify_asan_link_order=0");
		return;
	}
	exit_with_errno(EXIT_TROUBLE, "cannot read %s", path);
}

int open_channel(void)
{
	unsigned char random[sizeof(channel) / 2];

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		exit_with_errno(EXIT_TROUBLE, "cannot get random bytes");
	for (size_t i = 0; i < sizeof(random); i++)
		snprintf(channel + 2 * i, 3, "%02x", random[i]);

	struct sockaddr_un address = channel_address(channel);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		exit_with_errno(EXIT_TROUBLE, "cannot create a Unix socket");
	return fd;
}

void export_mode(bool is_supervised)
{
	unsetenv(CHANNEL_VARIABLE);
	unsetenv(REQUIRE_VARIABLE);
	if (is_supervised) {
		/* The search for leaks uses ptrace(2), and fails a process that is traced. */
		add_asan_option("detect_leaks=0");
		return;
	}
	setenv(CHANNEL_VARIABLE, channel, 1);
	if (reporting.require)
		setenv(REQUIRE_VARIABLE, "1", 1);
}

bool take_notice(int from)
{
	struct notice notice;
	int fd = -1;
	_Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof(fd))];
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &notice, sizeof(notice) },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	ssize_t size = recvmsg(from, &message, MSG_CMSG_CLOEXEC);

	if (size <= 0)
		return false;
	if (CMSG_FIRSTHDR(&message))
		memcpy(&fd, CMSG_DATA((struct cmsghdr *)control), sizeof(fd));
	if (size != sizeof(notice) || memcmp(notice.secret, channel + NAME_LENGTH, SECRET_LENGTH)) {
		if (fd >= 0)
			close(fd);
	} else if (notice.kind < NOTICE_CLOSE) {
		record_connection(&notice);
	} else if (fd >= 0) {
		add_delivery(fd, &notice);
	} else if (notice.kind != NOTICE_HOLD) {
		print_message("out of descriptors: a closed connection has lost its last data");
	}
	return true;
}
