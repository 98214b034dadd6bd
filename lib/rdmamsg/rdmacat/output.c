// SPDX-License-Identifier: MIT
/* The standard streams. */
#include <dirent.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/proc.h"
#include "rdmacat.h"

int report_failure(void)
{
	report("%s", rdmamsg_reason());
	return EXIT_FAILURE;
}

const char *address_text(const struct sockaddr_storage *address)
{
	static char text[128];
	char host[96], port[8];

	if (getnameinfo((const struct sockaddr *)address, sizeof(*address), host, sizeof(host),
			port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV))
		return "an unknown address";
	if (strcmp(host, "::") == 0)
		snprintf(text, sizeof(text), "port %s", port);
	else
		snprintf(text, sizeof(text), "%s port %s", host, port);
	return text;
}

bool write_output(const void *data, size_t size)
{
	struct pollfd output = { STDOUT_FILENO, POLLOUT };

	for (size_t done = 0; done < size;) {
		ssize_t count = write(STDOUT_FILENO, (const char *)data + done, size - done);

		if (count >= 0) {
			done += count;
		} else if (errno == EAGAIN) {
			poll(&output, 1, -1);
		} else if (errno != EINTR) {
			report("cannot write to stdout: %s", strerror(errno));
			return false;
		}
	}
	return true;
}

/* The descriptor stays taken, or the library might open something there. */
void end_output(void)
{
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	if (null < 0)
		return;
	dup2(null, STDOUT_FILENO);
	close(null);
}

ssize_t read_input(void *buffer, size_t capacity)
{
	ssize_t count = read(STDIN_FILENO, buffer, capacity);

	if (count >= 0)
		return count;
	if (errno == EAGAIN || errno == EINTR)
		return -EAGAIN;
	report("cannot read stdin: %s", strerror(errno));
	return -EIO;
}

bool input_is_waiting(void)
{
	struct pollfd input = { STDIN_FILENO, POLLIN };

	return poll(&input, 1, 0) > 0;
}

bool input_is_device(void)
{
	struct stat input;

	return fstat(STDIN_FILENO, &input) || S_ISCHR(input.st_mode);
}

static bool is_same_file(int directory, const char *name, const struct stat *wanted)
{
	struct stat file;

	return !fstatat(directory, name, &file, 0) && file.st_dev == wanted->st_dev &&
	       file.st_ino == wanted->st_ino;
}

/* Passes over commands that only hand their stdin on, such as timeout(1) or a script. */
static pid_t creator_of_input(const struct stat *input)
{
	struct proc_stat stat = { .ppid = getppid() };

	while (stat.ppid && is_same_file(AT_FDCWD, proc_path(stat.ppid, "fd/0").text, input)) {
		if (!proc_read_stat(stat.ppid, &stat))
			return 0;
	}
	return stat.ppid;
}

/* A shell keeps neither end of a pipeline's pipes. sshd and sudo cannot be looked into. */
bool input_is_inherited(void)
{
	struct stat input;

	if (fstat(STDIN_FILENO, &input) || !S_ISFIFO(input.st_mode))
		return true;

	pid_t creator = creator_of_input(&input);
	DIR *directory = creator ? opendir(proc_path(creator, "fd").text) : NULL;
	bool is_shared = !directory;

	for (struct dirent *entry; !is_shared && (entry = readdir(directory));)
		is_shared = is_same_file(dirfd(directory), entry->d_name, &input);
	if (directory)
		closedir(directory);
	return is_shared;
}
