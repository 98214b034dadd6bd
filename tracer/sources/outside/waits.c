// SPDX-License-Identifier: MIT
#include "waits.h"

#include <dirent.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define MOST_DESCRIPTORS 1024

/* Newer architectures have only the second of each pair. */
#ifndef SYS_poll
#define SYS_poll SYS_ppoll
#define SYS_select SYS_pselect6
#define SYS_epoll_wait SYS_epoll_pwait
#endif

struct waiter {
	pid_t pid;
	pid_t tid;
	struct map *waiters;
};

static void add(const struct waiter *waiter, long fd)
{
	map_put(waiter->waiters, fd, (void *)(uintptr_t)waiter->tid);
}

static bool read_memory(pid_t pid, uint64_t address, void *to, size_t size)
{
	struct iovec local = { to, size };
	struct iovec remote = { (void *)(uintptr_t)address, size };

	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static void read_poll(const struct waiter *waiter, uint64_t address, uint32_t count)
{
	struct pollfd fds[MOST_DESCRIPTORS];

	if (count > MOST_DESCRIPTORS ||
	    !read_memory(waiter->pid, address, fds, count * sizeof(*fds)))
		return;
	for (uint32_t i = 0; i < count; i++) {
		if (fds[i].events & POLLIN)
			add(waiter, fds[i].fd);
	}
}

static void read_select(const struct waiter *waiter, uint32_t count, uint64_t address)
{
	fd_set set = { 0 };

	if (count > FD_SETSIZE || !read_memory(waiter->pid, address, &set, (count + 7) / 8))
		return;
	for (uint32_t fd = 0; fd < count; fd++) {
		if (FD_ISSET(fd, &set))
			add(waiter, fd);
	}
}

static void read_epoll(const struct waiter *waiter, int epoll)
{
	char line[256];

	snprintf(line, sizeof(line), "/proc/%d/fdinfo/%d", waiter->pid, epoll);

	FILE *file = fopen(line, "re");

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, "tfd:", 4))
			add(waiter, strtol(line + 4, NULL, 10));
	}
	fclose(file);
}

/* "NUMBER ARGUMENT...", or "running". */
static void read_thread(const struct waiter *waiter)
{
	char line[256];

	snprintf(line, sizeof(line), "/proc/%d/task/%d/syscall", waiter->pid, waiter->tid);

	FILE *file = fopen(line, "re");
	char *rest = file ? fgets(line, sizeof(line), file) : NULL;

	if (file)
		fclose(file);
	if (!rest || *rest < '0' || *rest > '9')
		return;

	long number = strtol(rest, &rest, 10);
	uint64_t first = strtoull(rest, &rest, 16);
	uint64_t second = strtoull(rest, &rest, 16);
	const long polls[] = { SYS_poll, SYS_ppoll };
	const long selects[] = { SYS_select, SYS_pselect6 };
	const long epolls[] = { SYS_epoll_wait, SYS_epoll_pwait };

	if (number == polls[0] || number == polls[1])
		read_poll(waiter, first, second);
	else if (number == selects[0] || number == selects[1])
		read_select(waiter, first, second);
	else if (number == epolls[0] || number == epolls[1])
		read_epoll(waiter, (int)first);
}

void find_waiters(pid_t pid, struct map *waiters)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (struct dirent *entry; (entry = readdir(directory));) {
		struct waiter waiter = { pid, (pid_t)strtol(entry->d_name, NULL, 10), waiters };

		if (waiter.tid)
			read_thread(&waiter);
	}
	closedir(directory);
}
