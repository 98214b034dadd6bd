/* SPDX-License-Identifier: MIT */
/* Netlink replies to structs, with no I/O. Whatever is malformed is left out. */
#pragma once

#include <libmnl/libmnl.h>

#include "rdmares.h"

/* Attributes of Linux 6.10, which older headers lack and older kernels ignore. */
#define ATTR_DRIVER_DETAILS (RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK + 4)
#define ATTR_RES_SUBTYPE (ATTR_DRIVER_DETAILS + 1)
#define ATTR_LIMIT (ATTR_RES_SUBTYPE + 1)

/* How netlink asks for one kind of object, and wraps it. */
struct kind_layout {
	uint16_t command;
	uint16_t table;
	uint16_t id;
	bool has_port;
};

extern const struct kind_layout rdmares_layouts[RDMARES_KINDS];

/* libmnl 1.0.4's mnl_nlmsg_ok() takes a length of 2 GiB or more for a small one. */
static inline bool rdmares_message_fits(const struct nlmsghdr *message, int left)
{
	return mnl_nlmsg_ok(message, left) && message->nlmsg_len <= (unsigned int)left;
}

/* Each adds what the message describes, and returns 0 or -ENOMEM. */
int rdmares_parse_device(const struct nlmsghdr *message, struct rdmares *res);
int rdmares_parse_port(const struct nlmsghdr *message, struct rdmares_device *device);
int rdmares_parse_driver(const struct nlmsghdr *message, struct rdmares_device *device);
/* A part of a dump, or the answer about one object. */
int rdmares_parse_objects(const struct nlmsghdr *message, enum rdmares_kind kind,
			  struct rdmares_table *table);
