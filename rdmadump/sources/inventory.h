/* SPDX-License-Identifier: MIT */
/* The RDMA ports of this host, and what matters for capturing each. */
#pragma once

#include "rdmares/rdmares.h"

enum port_kind {
	PORT_OFFLOADED,
	PORT_SOFT_ROCE,
	PORT_SOFT_IWARP,
};

struct port {
	char device[RDMARES_NAME_SIZE];
	char name[RDMARES_NAME_SIZE + 12]; /* "DEVICE", or "DEVICE/PORT" if it has several */
	uint32_t number;
	uint32_t device_index; /* RDMARES_NONE without netlink */
	enum port_kind kind;
	bool is_infiniband;
	bool is_iwarp;
	char netdev[IF_NAMESIZE]; /* or empty */
};

struct inventory {
	struct port *ports;
	size_t count;
};

/* Empty on a host without RDMA. The caller frees the ports. */
struct inventory inventory_read(void);
