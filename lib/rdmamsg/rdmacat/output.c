// SPDX-License-Identifier: MIT
/* The standard streams. */
#include <dirent.h>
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

/* A shell keeps neither end of a pipeline's pipes. sshd and sudo cannot be looked into. */
bool input_is_inherited(void)
{
	struct stat input, file;

	if (fstat(STDIN_FILENO, &input) || !S_ISFIFO(input.st_mode))
		return true;

	DIR *directory = opendir(proc_path(getppid(), "fd").text);
	bool is_shared = !directory;

	for (struct dirent *entry; !is_shared && (entry = readdir(directory));)
		is_shared = !fstatat(dirfd(directory), entry->d_name, &file, 0) &&
			    file.st_dev == input.st_dev && file.st_ino == input.st_ino;
	if (directory)
		closedir(directory);
	return is_shared;
}
