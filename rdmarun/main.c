// SPDX-License-Identifier: MIT
#include <errno.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/memory.h"
#include "kernel-probes/host.h"
#include "rdmarun.h"
#include "text/message.h"

static const char usage[] =
	"Usage: rdmarun [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"       rdmarun --setup\n"
	"Run the TCP connections of an unmodified program over RDMA, with the kernel's SMC-R.\n"
	"Use it at both ends.\n"
	"\n"
	"  -r, --require   refuse connections that fall back to TCP, and then fail\n"
	"  -v, --verbose   tell how each connection goes\n"
	"  -q, --quiet     print no summary\n"
	"      --preload   do not trace the command, which leaves static and Go programs on TCP\n"
	"      --setup     only prepare this host, which takes root\n"
	"  -h, --help      show this help\n"
	"  -V, --version   show the version\n";

struct reporting reporting;
static bool only_preload;

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "require", no_argument, NULL, 'r' }, { "verbose", no_argument, NULL, 'v' },
		{ "quiet", no_argument, NULL, 'q' },   { "preload", no_argument, NULL, 'p' },
		{ "setup", no_argument, NULL, 's' },   { "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' }, { 0 },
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
		case 'p':
			only_preload = true;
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

/* Returns a descriptor for the signals that are passed on, which it blocks. */
static int watch_signals(sigset_t *original)
{
	static const int watched[] = { SIGCHLD, SIGHUP,	 SIGINT,  SIGQUIT,
				       SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH };
	sigset_t blocked;

	sigemptyset(&blocked);
	for (size_t i = 0; i < COUNT(watched); i++)
		sigaddset(&blocked, watched[i]);
	sigprocmask(SIG_BLOCK, &blocked, original);

	int signals = signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK);

	if (signals < 0)
		exit_with_errno(EXIT_TROUBLE, "cannot watch for signals");
	return signals;
}

/* The command runs once it has read from `gate` whether it is supervised. */
static pid_t create_command(char **command, const sigset_t *mask, int *gate)
{
	sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
	int ends[2];
	bool is_supervised;
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

	if (pid < 0)
		exit_with_errno(EXIT_TROUBLE, "cannot start a process");
	if (pid == 0) {
		close(ends[1]);
		if (read(ends[0], &is_supervised, sizeof(is_supervised)) <= 0)
			_exit(EXIT_TROUBLE);
		export_mode(is_supervised);
		signal(SIGCHLD, inherited);
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvp(command[0], command);
		exit_with_errno(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s",
				command[0]);
	}
	close(ends[0]);
	*gate = ends[1];
	return pid;
}

/* Returns the socket to the supervisor, or -1 if the preload library must do without one. */
static int choose_mode(pid_t pid, const char *program, bool is_host_ready)
{
	struct buf why = { 0 };
	bool is_wanted = is_host_ready && !only_preload;
	int supervisor = is_wanted && host_grants_probes() ? start_supervisor(pid, &why) : -1;

	reporting.is_supervised = supervisor >= 0;
	if (reporting.is_supervised)
		return supervisor;
	if (*buf_text(&why) && !reporting.quiet)
		print_message("static and Go programs stay on TCP: %s", buf_text(&why));
	buf_free(&why);
	if (can_preload_into(program))
		return -1;
	if (is_wanted && !host_grants_probes())
		print_message("as root, rdmarun switches such programs too");
	if (reporting.require)
		exit(EXIT_TROUBLE);
	return -1;
}

/* Returns the command's wait status. */
static int wait_for_command(pid_t pid, int signals, int notices, int supervisor)
{
	int status;

	while (waitpid(pid, &status, WNOHANG) != pid) {
		struct pollfd events[] = { { supervisor },
					   { notices, POLLIN },
					   { signals, POLLIN } };
		struct signalfd_siginfo info;

		poll(events, COUNT(events), advance_deliveries());
		take_notice(notices);
		if (events[0].revents) {
			print_message(
				"the supervisor was killed: new connections use TCP, and those "
				"over RDMA can lose data");
			supervisor = -1;
		}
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

/* The supervisor has done the counting, and answers as summarize() does. */
static bool ask_for_summary(int supervisor)
{
	bool all_used_rdma = false;

	return send(supervisor, "", 1, MSG_NOSIGNAL) > 0 &&
	       recv(supervisor, &all_used_rdma, sizeof(all_used_rdma), 0) > 0 && all_used_rdma;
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
	sigset_t original;
	int gate;

	out_of_memory_status = EXIT_TROUBLE;
	parse_options(argc, argv);
	add_preload();

	bool is_host_ready = set_up_host();
	int notices = open_channel(), signals = watch_signals(&original);
	pid_t pid = create_command(argv + optind, &original, &gate);
	int supervisor = choose_mode(pid, argv[optind], is_host_ready);

	signal(SIGPIPE, SIG_IGN);
	raise_descriptor_limit();
	send(gate, &reporting.is_supervised, sizeof(reporting.is_supervised), 0);
	close(gate);

	int status = wait_for_command(pid, signals, notices, supervisor);

	detach_deliveries();

	bool all_used_rdma = reporting.is_supervised ? ask_for_summary(supervisor) : summarize();

	if (WIFSIGNALED(status))
		die_of(WTERMSIG(status));
	if (WEXITSTATUS(status) == 0 && reporting.require && !all_used_rdma)
		return EXIT_TROUBLE;
	return WEXITSTATUS(status);
}
