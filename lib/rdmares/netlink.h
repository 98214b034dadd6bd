/* SPDX-License-Identifier: MIT */
/* One request at a time to the kernel's RDMA netlink client, nldev. */
#pragma once

#include <libmnl/libmnl.h>

struct nldev {
	struct mnl_socket *socket;
	uint32_t sequence;
	_Alignas(struct nlmsghdr) char request[128];
	/*
	 * For each reply the kernel walks its table from the start, so a dump's time is quadratic
	 * in the number of replies. This is the most that it will put in one.
	 */
	_Alignas(struct nlmsghdr) char reply[32768];
};

/* Returns 0 or a negative errno. */
typedef int nldev_handler(const struct nlmsghdr *message, void *context);

int nldev_open(struct nldev *nldev);
void nldev_close(struct nldev *nldev);

/* Starts a request, to which the caller adds attributes. `flags` is NLM_F_DUMP or 0. */
struct nlmsghdr *nldev_request(struct nldev *nldev, uint16_t command, uint16_t flags);

/* Sends it and hands over each reply. Returns 0, or the kernel's or the handler's first error. */
int nldev_exchange(struct nldev *nldev, nldev_handler *handler, void *context);
