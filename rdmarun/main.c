// SPDX-License-Identifier: MIT
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "host/program.h"
#include "rdmarun.h"
#include "text/message.h"
#include "unsent.h"

static const char usage[] =
	"Usage: rdmarun [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"       rdmarun --setup\n"
	"Run the TCP connections of an unmodified program over RDMA, with the kernel's SMC-R.\n"
	"Use it at both ends.\n"
	"\n"
	"  -r, --require   refuse connections that fall back to TCP, and then fail\n"
	"  -v, --verbose   tell how each connection goes\n"
	"  -q, --quiet     print no summary\n"
	"      --setup     only prepare this host, which takes root\n"
	"  -h, --help      show this help\n"
	"  -V, --version   show the version\n";

static struct reporting reporting;
static char channel[NAME_LENGTH + SECRET_LENGTH + 1];

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "require", no_argument, NULL, 'r' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "quiet", no_argument, NULL, 'q' },
		{ "setup", no_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	bool only_setup = false;

	for (int option; (option = getopt_long(argc, argv, "+rvqhV", options, NULL)) != -1;) {
		switch (option) {
		case 'r':
			reporting.require = true;
			break;
		case 'v':
			reporting.verbose = true;
			break;
		case 'q':
			reporting.quiet = true;
			break;
		case 's':
			only_setup = true;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(0);
		case 'V':
			puts("rdmarun " RDMASCOPE_VERSION);
			exit(0);
		default:
			exit_with_message(EXIT_TROUBLE, "try 'rdmarun --help'");
		}
	}
	if (only_setup && optind < argc)
		exit_with_message(EXIT_TROUBLE, "--setup takes no command");
	if (only_setup)
		exit(set_up_host() ? 0 : EXIT_TROUBLE);
	if (optind == argc)
		exit_with_message(EXIT_TROUBLE, "no command to run; try 'rdmarun --help'");
}

static void check_program(const char *name)
{
	char path[PATH_MAX], loader[PATH_MAX];
	const char *obstacle =
		program_find(path, name, getenv("PATH")) ? program_obstacle(path, loader) : NULL;

	if (!obstacle)
		return;
	print_message("%s %s, so its own connections stay on TCP", path, obstacle);
	if (reporting.require)
		exit(EXIT_TROUBLE);
}

/* A program built with AddressSanitizer refuses to start if another library precedes its own. */
static void allow_preload_with_asan(void)
{
	char *options;

	if (asprintf(&options, "verify_asan_link_order=0:%s", getenv("ASAN_OPTIONS") ?: "") < 0)
		exit_with_errno(EXIT_TROUBLE, "cannot set ASAN_OPTIONS");
	setenv("ASAN_OPTIONS", options, 1);
	free(options);
}

/* The library is beside the program in the build directory, and in libdir once installed. */
static void add_preload(void)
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
		allow_preload_with_asan();
		return;
	}
	exit_with_errno(EXIT_TROUBLE, "cannot read %s", path);
}

static int open_channel(void)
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
	setenv(CHANNEL_VARIABLE, channel, 1);
	return fd;
}

/* Returns false if none is waiting. */
static bool take_notice(int from)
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
		record_connection(&notice, &reporting);
	} else if (fd >= 0) {
		add_delivery(fd, notice.kind);
	} else {
		print_message("out of descriptors: a closed connection has lost its last data");
	}
	return true;
}

static pid_t start_command(char **command, const sigset_t *mask)
{
	struct rlimit files;
	sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();

	if (pid < 0)
		exit_with_errno(EXIT_TROUBLE, "cannot start a process");
	if (pid == 0) {
		signal(SIGCHLD, inherited);
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvp(command[0], command);
		exit_with_errno(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s",
				command[0]);
	}
	signal(SIGPIPE, SIG_IGN);
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	return pid;
}

/* Returns the command's wait status. */
static int supervise(char **command, int notices)
{
	static const int watched[] = { SIGCHLD, SIGHUP,	 SIGINT,  SIGQUIT,
				       SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH };
	sigset_t blocked, original;
	int status;

	sigemptyset(&blocked);
	for (size_t i = 0; i < COUNT(watched); i++)
		sigaddset(&blocked, watched[i]);
	sigprocmask(SIG_BLOCK, &blocked, &original);

	int signals = signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK);

	if (signals < 0)
		exit_with_errno(EXIT_TROUBLE, "cannot watch for signals");

	pid_t pid = start_command(command, &original);

	while (waitpid(pid, &status, WNOHANG) != pid) {
		struct pollfd events[] = { { notices, POLLIN }, { signals, POLLIN } };
		struct signalfd_siginfo info;

		poll(events, COUNT(events), advance_deliveries() ? DELIVERY_INTERVAL_MS : -1);
		take_notice(notices);
		/* What the terminal sends has reached the command too. */
		if (read(signals, &info, sizeof(info)) > 0 && info.ssi_code <= SI_USER &&
		    info.ssi_signo != SIGCHLD && (pid_t)info.ssi_pid != pid)
			kill(pid, info.ssi_signo);
	}

	/* From now on a notice fails, so a process that lives on delivers its data itself. */
	shutdown(notices, SHUT_RD);
	while (take_notice(notices))
		continue;
	return status;
}

static void die_of(int number)
{
	sigset_t only;

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	exit(128 + number);
}

int main(int argc, char **argv)
{
	out_of_memory_status = EXIT_TROUBLE;
	parse_options(argc, argv);
	check_program(argv[optind]);
	set_up_host();
	add_preload();
	if (reporting.require)
		setenv(REQUIRE_VARIABLE, "1", 1);

	int status = supervise(argv + optind, open_channel());

	detach_deliveries();

	bool all_used_rdma = summarize(&reporting);

	if (WIFSIGNALED(status))
		die_of(WTERMSIG(status));
	if (WEXITSTATUS(status) == 0 && reporting.require && !all_used_rdma)
		return EXIT_TROUBLE;
	return WEXITSTATUS(status);
}
