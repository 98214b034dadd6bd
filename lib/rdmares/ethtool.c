// SPDX-License-Identifier: MIT
/* A netdev's pause and PHY counters, as `ethtool -S` reads them. No RDMA counter has these. */
#include <fnmatch.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "sysfs.h"

/* The kernel writes as many as the driver has by then, and queues may be added meanwhile. */
#define SPARE_COUNTERS 16384

/* Names are the driver's own: these cover mlx5, bnxt_en and ice. The first match decides. */
static const struct {
	const char *pattern;
	enum rdmares_counter_class class;
} classes[] = {
	{ "*pause*duration*", RDMARES_COUNTER_OTHER },
	{ "*pfc*duration*", RDMARES_COUNTER_OTHER },
	{ "*transition*", RDMARES_COUNTER_OTHER },
	{ "*storm*", RDMARES_COUNTER_ERROR },
	{ "*pause*", RDMARES_COUNTER_CONGESTION },
	{ "*pfc_ena_frames*", RDMARES_COUNTER_CONGESTION },
	{ "*xoff*", RDMARES_COUNTER_CONGESTION },
	{ "*corrected*", RDMARES_COUNTER_OTHER },
	{ "*err_lane*", RDMARES_COUNTER_OTHER },
	{ "*err*_phy", RDMARES_COUNTER_ERROR },
	{ "*discards_phy", RDMARES_COUNTER_ERROR },
	{ "link_down_events*", RDMARES_COUNTER_ERROR },
	{ "*crc_err*", RDMARES_COUNTER_ERROR },
	{ "*fcs_err*", RDMARES_COUNTER_ERROR },
	{ "*symbol_err*", RDMARES_COUNTER_ERROR },
};

static bool ask(int fd, const char *netdev, void *command)
{
	struct ifreq request = { .ifr_data = command };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", netdev);
	return !ioctl(fd, SIOCETHTOOL, &request);
}

static int add_if_wanted(struct rdmares_port_stats *stats, const uint8_t *name, uint64_t value)
{
	struct rdmares_counter counter = { .value = value };

	memcpy(counter.name, name, ETH_GSTRING_LEN);
	for (size_t i = 0; i < COUNT(classes); i++) {
		counter.class = classes[i].class;
		if (!fnmatch(classes[i].pattern, counter.name, 0))
			return rdmares_add_counter(stats, &counter);
	}
	return 0;
}

static int read_counters(struct rdmares_port_stats *stats, int fd, const char *netdev, size_t room)
{
	struct ethtool_gstrings *names = allocate(sizeof(*names) + room * ETH_GSTRING_LEN);
	struct ethtool_stats *values = allocate(sizeof(*values) + room * sizeof(uint64_t));
	int err = 0;

	names->cmd = ETHTOOL_GSTRINGS;
	names->string_set = ETH_SS_STATS;
	values->cmd = ETHTOOL_GSTATS;
	if (ask(fd, netdev, names) && ask(fd, netdev, values) && names->len == values->n_stats) {
		for (size_t i = 0; !err && i < names->len; i++)
			err = add_if_wanted(stats, names->data + i * ETH_GSTRING_LEN,
					    values->data[i]);
	}
	free(names);
	free(values);
	return err;
}

int rdmares_add_netdev_counters(struct rdmares_port_stats *stats, const char *netdev)
{
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };
	int fd = *netdev ? socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
	int err = 0;

	if (fd < 0)
		return 0;
	if (ask(fd, netdev, &driver) && driver.n_stats)
		err = read_counters(stats, fd, netdev, (size_t)driver.n_stats + SPARE_COUNTERS);
	close(fd);
	return err;
}
