/* SPDX-License-Identifier: MIT */
/*
 * TCP goes on delivering after a close. SMC waits 2 s, or not at all when the process exits, and
 * then drops what the peer had no room for. So a socket must stay open until that data has left.
 */
#pragma once

#include <linux/sockios.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "base/clock.h"

/* TCP too gives up on a closed socket whose peer takes nothing for minutes. */
#define DELIVERY_PATIENCE (300 * SECOND)
/* No event tells that the send buffer has become empty. */
#define DELIVERY_INTERVAL_MS 5

struct delivery {
	int fd;
	int unsent;
	uint64_t moved_at;
};

static inline int unsent_bytes(int fd)
{
	int count = 0;

	return ioctl(fd, SIOCOUTQNSD, &count) == 0 ? count : 0;
}

/* Whether to go on waiting. If not, `unsent` is what will never arrive. */
static inline bool delivery_continues(struct delivery *delivery)
{
	struct pollfd broken = { .fd = delivery->fd };
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	int unsent = unsent_bytes(delivery->fd);

	if (unsent != delivery->unsent)
		delivery->moved_at = now;
	delivery->unsent = unsent;
	return unsent > 0 && poll(&broken, 1, 0) <= 0 &&
	       now - delivery->moved_at < DELIVERY_PATIENCE;
}
