/* SPDX-License-Identifier: MIT */
/*
 * TCP goes on delivering after a close. SMC waits 2 s, or not at all when the process exits, and
 * then drops what the peer had no room for. So a socket must stay open until that data has left.
 */
#pragma once

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/clock.h"

/* TCP too gives up on a closed socket whose peer takes nothing for minutes. */
#define DELIVERY_PATIENCE (300 * SECOND)

struct delivery {
	int fd;
	int unsent;
	uint64_t moved_at;
	bool is_still_open; /* in the program, for which TCP would wait without limit */
};

static inline int unsent_bytes(int fd)
{
	int count = 0;

	return ioctl(fd, SIOCOUTQNSD, &count) == 0 ? count : 0;
}

/* TCP sends corked data after 200 ms, and SMC only when it is told to. */
static inline void push_corked_data(int fd)
{
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
}

/* Once the program has read the error of a reset, only the missing peer shows it. */
static inline bool is_broken(int fd)
{
	struct sockaddr peer;

	return poll(&(struct pollfd){ .fd = fd }, 1, 0) > 0 ||
	       getpeername(fd, &peer, &(socklen_t){ sizeof(peer) }) < 0;
}

/* Whether to go on waiting. If not, `unsent` is what will never arrive. */
static inline bool delivery_continues(struct delivery *delivery)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	int unsent = unsent_bytes(delivery->fd);

	if (unsent && !delivery->unsent)
		push_corked_data(delivery->fd);
	if (unsent != delivery->unsent)
		delivery->moved_at = now;
	delivery->unsent = unsent;
	return unsent > 0 && !is_broken(delivery->fd) &&
	       (delivery->is_still_open || now - delivery->moved_at < DELIVERY_PATIENCE);
}

/* No event tells that the send buffer has become empty, so it is asked, less often as it stalls. */
static inline uint64_t delivery_interval(const struct delivery *delivery)
{
	uint64_t stalled = clock_ns(CLOCK_MONOTONIC) - delivery->moved_at;

	return MIN(MAX(stalled / 4, MILLISECOND), 100 * MILLISECOND);
}
