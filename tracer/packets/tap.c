#include "tap.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "packets.h"
#include "status.h"
#include "text/buf.h"
#include "text/message.h"

/* Enough for the transport headers of tunnelled RoCE over IPv6; payload is not wanted. */
#define SNAP_LENGTH "192"
#define READY "listening on "

static bool is_first_local_rank(void)
{
	static const char *const variables[] = { "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
						 "LOCAL_RANK", "SLURM_LOCALID" };

	for (size_t i = 0; i < COUNT(variables); i++) {
		const char *rank = getenv(variables[i]);

		if (rank)
			return !strcmp(rank, "0");
	}
	return true;
}

static void add_interface(char ***argv, size_t *count, char *name)
{
	*APPEND(*argv, *count) = "-i";
	*APPEND(*argv, *count) = name;
}

/* The one beside this program, installed or in the build, comes before that on the PATH. */
static void exec_rdmadump(char **argv)
{
	static const char *const places[] = { "rdmadump", "../rdmadump/rdmadump" };
	char *self = realpath("/proc/self/exe", NULL);
	const char *folder = self ? dirname(self) : NULL;
	struct buf path = { 0 };

	for (size_t i = 0; folder && i < COUNT(places); i++) {
		path.length = 0;
		buf_printf(&path, "%s/%s", folder, places[i]);
		execv(buf_text(&path), argv);
	}
	execvp(argv[0], argv);
	print_errno("cannot run rdmadump");
	buf_free(&path);
	free(self);
}

static _Noreturn void become_rdmadump(const char *interfaces)
{
	static char *const fixed[] = { "rdmadump", "-p", "-s", SNAP_LENGTH, "-w", "-" };
	char *list = duplicate_text(interfaces, strlen(interfaces));
	glob_t devices = { 0 };
	char **argv = NULL;
	size_t count = 0;

	for (size_t i = 0; i < COUNT(fixed); i++)
		*APPEND(argv, count) = fixed[i];
	if (!*interfaces)
		glob("/sys/class/infiniband/*", 0, NULL, &devices);
	for (size_t i = 0; i < devices.gl_pathc; i++)
		add_interface(&argv, &count, basename(devices.gl_pathv[i]));
	for (char *name; *interfaces && (name = strsep(&list, ","));)
		add_interface(&argv, &count, name);
	*APPEND(argv, count) = NULL;
	exec_rdmadump(argv);
	_exit(EXIT_NOT_FOUND);
}

/*
 * The minder is no child of the recorder, which waits for all of those, and is out of reach of
 * Ctrl-C. rdmadump drops its privileges, so a parent-death signal would not reach it.
 */
static _Noreturn void mind(int leash, int file, int messages, const char *interfaces)
{
	char byte;

	if (fork())
		_exit(0);
	setsid();
	dup2(leash, STDIN_FILENO);
	dup2(file, STDOUT_FILENO);
	dup2(messages, STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);

	pid_t pid = fork();

	if (!pid)
		become_rdmadump(interfaces);
	close(STDERR_FILENO);
	while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
		continue;
	if (pid > 0 && !kill(pid, SIGTERM))
		waitpid(pid, NULL, 0);
	_exit(0);
}

static bool read_line(int fd, struct buf *line)
{
	char byte = 0;

	line->length = 0;
	while (byte != '\n' && TEMP_FAILURE_RETRY(read(fd, &byte, 1)) == 1)
		buf_char(line, byte);
	return line->length;
}

/* Passes on what rdmadump says, until it listens if `until_ready`. Returns whether it does. */
static bool relay_messages(const struct tap *tap, bool until_ready)
{
	struct buf line = { 0 };
	bool ready = false;

	while (!(ready && until_ready) && read_line(tap->messages, &line)) {
		ready = strstr(buf_text(&line), READY);
		if (!ready)
			buf_flush(&line, STDERR_FILENO);
	}
	buf_free(&line);
	return ready;
}

bool tap_start(struct tap *tap, int folder, const char *interfaces)
{
	int leash[2];
	int messages[2];

	*tap = (struct tap){ -1, -1 };
	if (!interfaces || !is_first_local_rank())
		return true;

	int file = openat(folder, WIRE_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0660);
	bool open = file >= 0 && !pipe2(leash, O_CLOEXEC) && !pipe2(messages, O_CLOEXEC);
	pid_t pid = open ? fork() : -1;

	if (pid < 0) {
		print_errno("--wire: cannot start the capture");
		return false;
	}
	if (!pid)
		mind(leash[0], file, messages[1], interfaces);
	waitpid(pid, NULL, 0);
	close(file);
	close(leash[0]);
	close(messages[1]);
	*tap = (struct tap){ leash[1], messages[0] };
	if (relay_messages(tap, true))
		return true;
	tap_stop(tap);
	print_message(
		"--wire: the capture did not start; --wire=INTERFACE names what to capture on");
	return false;
}

void tap_stop(struct tap *tap)
{
	if (tap->leash < 0)
		return;
	close(tap->leash);
	relay_messages(tap, false);
	close(tap->messages);
	tap->leash = -1;
}
