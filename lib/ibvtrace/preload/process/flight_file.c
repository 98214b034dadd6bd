// SPDX-License-Identifier: MIT
#include "flight_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../tracer.h"
#include "environment.h"
#include "host/launcher.h"

/* The collector removes its link first, so that none is left when the program has exited. */
#define COLLECTOR_WAITS 100
#define COLLECTOR_WAIT MILLISECOND

static char path[PATH_MAX];

/* A restarted container has the same host name and pid, and must not replace its own evidence. */
static bool name_file(const char *directory)
{
	char label[PROCESS_LABEL_SIZE];
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	process_label(label, job_from_environment(environ), host);
	errno = ENAMETOOLONG;
	return snprintf(path, sizeof(path), "%s/%s.%u.%llu" FLIGHT_SUFFIX, directory, label,
			tracer.pid, (unsigned long long)(clock_ns(CLOCK_REALTIME) / MILLISECOND)) <
	       (int)sizeof(path);
}

int flight_file_create(size_t size, size_t reserved)
{
	const char *directory = setting(ENV_FLIGHT);

	if (!directory)
		return -1;

	int fd =
		name_file(directory) ? open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;

	/* The collector leaves an empty file alone, so the lock comes first. */
	if (fd >= 0 && !TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) && !ftruncate(fd, (off_t)size) &&
	    flight_file_reserve(fd, reserved))
		return fd;
	dprintf(STDERR_FILENO, "ibvtrace: the flight recorder of pid %u will not outlive it: %s\n",
		tracer.pid, strerror(errno));
	if (fd >= 0) {
		unlink(path);
		close(fd);
	}
	flight_file_forget();
	return -1;
}

bool flight_file_reserve(int fd, size_t size)
{
	if (!*path)
		return true;

	int opened = fd < 0 ? open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW) : -1;
	bool reserved = !TEMP_FAILURE_RETRY(fallocate(fd < 0 ? opened : fd, 0, 0, (off_t)size));

	if (opened >= 0)
		close(opened);
	return reserved;
}

void flight_file_finish(void)
{
	if (!*path)
		return;

	/* Touching the file wakes the collector. */
	bool collected = setting(ENV_COLLECTED) && !utimensat(AT_FDCWD, path, NULL, 0);

	for (int i = 0; collected && i < COLLECTOR_WAITS && !access(path, F_OK); i++)
		nanosleep(&(struct timespec){ .tv_nsec = COLLECTOR_WAIT }, NULL);
	unlink(path);
}

void flight_file_forget(void)
{
	*path = '\0';
}
