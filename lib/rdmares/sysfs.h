/* SPDX-License-Identifier: MIT */
/* What only sysfs tells about a port: its link rate and its counters, which differ by vendor. */
#pragma once

#include "rdmares.h"

#define RDMARES_SYSFS "/sys/class/infiniband"
#define RDMARES_UNKNOWN UINT64_MAX

enum rdmares_counter_class {
	RDMARES_COUNTER_OTHER,
	RDMARES_COUNTER_ERROR,
	RDMARES_COUNTER_RETRANSMISSION,
	RDMARES_COUNTER_CONGESTION,
};

struct rdmares_counter {
	char name[RDMARES_NAME_SIZE];
	uint64_t value;
	enum rdmares_counter_class class;
};

enum rdmares_total {
	RDMARES_TX_PACKETS,
	RDMARES_RX_PACKETS,
	RDMARES_TX_BYTES,
	RDMARES_RX_BYTES,
	RDMARES_TOTALS
};

/* A number that the driver does not give is RDMARES_UNKNOWN. */
struct rdmares_port_stats {
	uint64_t totals[RDMARES_TOTALS];
	struct rdmares_counter *counters; /* sorted by name */
	size_t counter_count;
};

/* `root` is RDMARES_SYSFS. What cannot be read is left out. Returns 0 or -ENOMEM. */
int rdmares_read_port_stats(struct rdmares_port_stats *stats, const char *root, const char *device,
			    uint32_t port);
/* Adds a netdev's PFC pause and PHY error counters, if it has any. These return 0 or -ENOMEM. */
int rdmares_add_netdev_counters(struct rdmares_port_stats *stats, const char *netdev);
/* Does nothing if the port has one of that name. */
int rdmares_add_counter(struct rdmares_port_stats *stats, const struct rdmares_counter *counter);
void rdmares_free_port_stats(struct rdmares_port_stats *stats);

/* In bits a second, or RDMARES_UNKNOWN. */
uint64_t rdmares_read_link_rate(const char *root, const char *device, uint32_t port);

/* NULL if the port lacks it. */
const struct rdmares_counter *rdmares_counter(const struct rdmares_port_stats *stats,
					      const char *name);

/* The first line of a file, without its end; `directory` is as for openat(). */
bool rdmares_read_line(int directory, const char *name, char *line, size_t size);
