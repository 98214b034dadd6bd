// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "rdmarun.h"
#include "unsent.h"

struct held_socket {
	struct delivery delivery;
	enum notice_kind kind;
};

static struct held_socket *held;
static size_t held_count;

void add_delivery(int fd, enum notice_kind kind)
{
	held = reallocate(held, held_count + 1, sizeof(*held));
	held[held_count++] = (struct held_socket){ { .fd = fd }, kind };
}

bool advance_deliveries(void)
{
	for (size_t i = held_count; i-- > 0;) {
		struct delivery *delivery = &held[i].delivery;

		if (delivery_continues(delivery))
			continue;
		if (held[i].kind != NOTICE_CLOSE)
			shutdown(delivery->fd,
				 held[i].kind == NOTICE_SHUT_BOTH ? SHUT_RDWR : SHUT_WR);
		close(delivery->fd);
		held[i] = held[--held_count];
	}
	return held_count > 0;
}

static bool is_held(int fd)
{
	for (size_t i = 0; i < held_count; i++) {
		if (held[i].delivery.fd == fd)
			return true;
	}
	return false;
}

/* Whoever reads from an inherited pipe must see its end when the command ends. */
static void close_other_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && fd != dirfd(directory) && !is_held(fd))
			close(fd);
	}
	closedir(directory);
}

void detach_deliveries(void)
{
	if (!advance_deliveries())
		return;

	pid_t pid = fork();

	if (pid > 0)
		return;
	if (pid == 0) {
		setsid();
		close_other_descriptors();
	}
	while (advance_deliveries())
		poll(NULL, 0, DELIVERY_INTERVAL_MS);
	if (pid == 0)
		_exit(0);
}
