// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "rdmarun.h"
#include "unsent.h"

struct held_socket {
	struct delivery delivery;
	enum notice_kind kind;
	pid_t sender;
	ino_t inode;
	uint64_t received_at;
};

static struct held_socket *held;
static size_t held_count;

static void release(size_t i)
{
	close(held[i].delivery.fd);
	held[i] = held[--held_count];
}

/* A notice about a socket replaces its sender's earlier request to hold it. */
void add_delivery(int fd, const struct notice *notice)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	for (size_t i = held_count; i-- > 0;) {
		if (held[i].inode != status.st_ino || held[i].sender != notice->sender)
			continue;
		if (notice->kind == NOTICE_CLOSE)
			held[i].delivery.is_still_open = false;
		if (held[i].kind == NOTICE_HOLD)
			release(i);
	}
	held = reallocate(held, held_count + 1, sizeof(*held));
	held[held_count++] = (struct held_socket){
		{ .fd = fd,
		  .is_still_open = notice->kind != NOTICE_CLOSE && notice->kind != NOTICE_HOLD },
		notice->kind,
		notice->sender,
		status.st_ino,
		clock_ns(CLOCK_MONOTONIC)
	};
}

int advance_deliveries(void)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC), interval = HOLD_TIME;

	for (size_t i = held_count; i-- > 0;) {
		struct delivery *delivery = &held[i].delivery;
		enum notice_kind kind = held[i].kind;

		if (kind == NOTICE_HOLD && now - held[i].received_at < 2 * HOLD_TIME)
			continue;
		if (delivery->is_still_open && kill(held[i].sender, 0) && errno == ESRCH)
			delivery->is_still_open = false;
		if (delivery_continues(delivery)) {
			interval = MIN(interval, delivery_interval(delivery));
			continue;
		}
		if (kind == NOTICE_SHUT_WRITING || kind == NOTICE_SHUT_BOTH)
			shutdown(delivery->fd, kind == NOTICE_SHUT_BOTH ? SHUT_RDWR : SHUT_WR);
		release(i);
	}
	return held_count ? (int)(interval / MILLISECOND) : -1;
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
	if (advance_deliveries() < 0)
		return;

	/* When the first process of a container ends, the kernel kills all others. */
	pid_t pid = getpid() == 1 ? -1 : fork();

	if (pid > 0)
		return;
	if (pid == 0) {
		setsid();
		close_other_descriptors();
	}
	for (int interval; (interval = advance_deliveries()) >= 0;)
		poll(NULL, 0, interval);
	if (pid == 0)
		_exit(0);
}
