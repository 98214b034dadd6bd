// SPDX-License-Identifier: MIT
#include "sysfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/count.h"
#include "text/units.h"

/* The first match decides, so that a vendor's new "*_err" counter is an error counter too. */
static const struct {
	const char *pattern;
	enum rdmares_counter_class class;
} classes[] = {
	{ "*deferred*", RDMARES_COUNTER_OTHER },
	{ "res_*", RDMARES_COUNTER_ERROR },
	{ "*cnp*", RDMARES_COUNTER_CONGESTION },
	{ "*ecn*", RDMARES_COUNTER_CONGESTION },
	{ "*xmit_wait", RDMARES_COUNTER_CONGESTION },
	{ "*slow_restart*", RDMARES_COUNTER_CONGESTION },
	{ "*exceed*", RDMARES_COUNTER_ERROR },
	{ "*retrans*", RDMARES_COUNTER_RETRANSMISSION },
	{ "*retry*", RDMARES_COUNTER_RETRANSMISSION },
	{ "*dup*", RDMARES_COUNTER_RETRANSMISSION },
	{ "*seq*", RDMARES_COUNTER_RETRANSMISSION },
	{ "*rnr*", RDMARES_COUNTER_RETRANSMISSION },
	{ "*nak*", RDMARES_COUNTER_RETRANSMISSION },
	{ "*timeout*", RDMARES_COUNTER_RETRANSMISSION },
	{ "missing_resp", RDMARES_COUNTER_RETRANSMISSION },
	{ "*err*", RDMARES_COUNTER_ERROR },
	{ "*drop*", RDMARES_COUNTER_ERROR },
	{ "*discard*", RDMARES_COUNTER_ERROR },
	{ "*invalid*", RDMARES_COUNTER_ERROR },
	{ "*fail*", RDMARES_COUNTER_ERROR },
	{ "*mismatch*", RDMARES_COUNTER_ERROR },
	{ "*out_of_buffer", RDMARES_COUNTER_ERROR },
	{ "*icrc*", RDMARES_COUNTER_ERROR },
	{ "*link_downed", RDMARES_COUNTER_ERROR },
	{ "*truncated*", RDMARES_COUNTER_ERROR },
	{ "*noroutes", RDMARES_COUNTER_ERROR },
	{ "*unresponsive*", RDMARES_COUNTER_ERROR },
};

/* The first counter that a port has gives the total. InfiniBand counts data in 4-byte words. */
static const struct {
	const char *name;
	enum rdmares_total total;
	unsigned int scale;
	const char *plus; /* a second counter that is added, or NULL */
} totals[] = {
	/* bnxt_re, efa, mana */
	{ "tx_pkts", RDMARES_TX_PACKETS, 1 },
	{ "rx_pkts", RDMARES_RX_PACKETS, 1 },
	{ "tx_bytes", RDMARES_TX_BYTES, 1 },
	{ "rx_bytes", RDMARES_RX_BYTES, 1 },
	/* rxe */
	{ "sent_pkts", RDMARES_TX_PACKETS, 1 },
	{ "rcvd_pkts", RDMARES_RX_PACKETS, 1 },
	/* irdma */
	{ "ip4OutPkts", RDMARES_TX_PACKETS, 1, "ip6OutPkts" },
	{ "ip4InPkts", RDMARES_RX_PACKETS, 1, "ip6InPkts" },
	{ "ip4OutOctets", RDMARES_TX_BYTES, 1, "ip6OutOctets" },
	{ "ip4InOctets", RDMARES_RX_BYTES, 1, "ip6InOctets" },
	/* mlx4, mlx5, and all InfiniBand */
	{ "port_xmit_packets", RDMARES_TX_PACKETS, 1 },
	{ "port_rcv_packets", RDMARES_RX_PACKETS, 1 },
	{ "port_xmit_data", RDMARES_TX_BYTES, 4 },
	{ "port_rcv_data", RDMARES_RX_BYTES, 4 },
};

static enum rdmares_counter_class class_of(const char *name)
{
	for (size_t i = 0; i < COUNT(classes); i++) {
		if (fnmatch(classes[i].pattern, name, FNM_CASEFOLD) == 0)
			return classes[i].class;
	}
	return RDMARES_COUNTER_OTHER;
}

bool rdmares_read_line(int directory, const char *name, char *line, size_t size)
{
	int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return false;

	ssize_t length = read(fd, line, size - 1);

	close(fd);
	if (length <= 0)
		return false;
	line[length] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return true;
}

/* "2.5 Gb/sec (1X SDR)". Not strtod(), which follows the locale. */
uint64_t rdmares_read_link_rate(const char *root, const char *device, uint32_t port)
{
	char path[PATH_MAX];
	char line[64];
	char *rest;

	snprintf(path, sizeof(path), "%s/%s/ports/%u/rate", root, device, port);
	if (!rdmares_read_line(AT_FDCWD, path, line, sizeof(line)))
		return RDMARES_UNKNOWN;

	uint64_t tenths = strtoull(line, &rest, 10) * 10;

	if (rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9')
		tenths += rest[1] - '0';
	return tenths && strstr(rest, "Gb/sec") ? tenths * 100000000 : RDMARES_UNKNOWN;
}

int rdmares_add_counter(struct rdmares_port_stats *stats, const struct rdmares_counter *counter)
{
	if (rdmares_counter(stats, counter->name))
		return 0;

	struct rdmares_counter *counters =
		reallocarray(stats->counters, stats->counter_count + 1, sizeof(*counter));
	size_t at = stats->counter_count;

	if (!counters)
		return -ENOMEM;
	for (; at > 0 && strcmp(counters[at - 1].name, counter->name) > 0; at--)
		counters[at] = counters[at - 1];
	counters[at] = *counter;
	stats->counters = counters;
	stats->counter_count++;
	return 0;
}

static int add_counter(struct rdmares_port_stats *stats, int directory, const char *name)
{
	struct rdmares_counter counter = { 0 };
	size_t length = strlen(name);
	char line[32];

	/* "lifespan" is a setting; a driver without the counter says "N/A" or fails the read. */
	if (name[0] == '.' || length >= sizeof(counter.name) || strcmp(name, "lifespan") == 0 ||
	    !rdmares_read_line(directory, name, line, sizeof(line)) ||
	    !parse_number(line, RDMARES_UNKNOWN - 1, &counter.value))
		return 0;
	memcpy(counter.name, name, length);
	counter.class = class_of(name);
	return rdmares_add_counter(stats, &counter);
}

static int add_directory(struct rdmares_port_stats *stats, int port, const char *name)
{
	int fd = openat(port, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int err = 0;

	if (fd < 0)
		return 0;

	DIR *directory = fdopendir(fd);

	if (!directory) {
		close(fd);
		return -ENOMEM;
	}
	for (struct dirent *entry; !err && (entry = readdir(directory));)
		err = add_counter(stats, fd, entry->d_name);
	closedir(directory);
	return err;
}

static void find_totals(struct rdmares_port_stats *stats)
{
	for (size_t i = 0; i < COUNT(totals); i++) {
		const struct rdmares_counter *counter = rdmares_counter(stats, totals[i].name);
		const struct rdmares_counter *plus =
			totals[i].plus ? rdmares_counter(stats, totals[i].plus) : NULL;

		if (counter && stats->totals[totals[i].total] == RDMARES_UNKNOWN)
			stats->totals[totals[i].total] =
				(counter->value + (plus ? plus->value : 0)) * totals[i].scale;
	}
}

int rdmares_read_port_stats(struct rdmares_port_stats *stats, const char *root, const char *device,
			    uint32_t port)
{
	char path[PATH_MAX];

	*stats = (struct rdmares_port_stats){ 0 };
	for (int total = 0; total < RDMARES_TOTALS; total++)
		stats->totals[total] = RDMARES_UNKNOWN;
	snprintf(path, sizeof(path), "%s/%s/ports/%u", root, device, port);

	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return 0;

	int err = add_directory(stats, fd, "counters");

	if (!err)
		err = add_directory(stats, fd, "hw_counters");
	close(fd);
	find_totals(stats);
	return err;
}

void rdmares_free_port_stats(struct rdmares_port_stats *stats)
{
	free(stats->counters);
	stats->counters = NULL;
	stats->counter_count = 0;
}

static int compare_name(const void *name, const void *counter)
{
	return strcmp(name, ((const struct rdmares_counter *)counter)->name);
}

const struct rdmares_counter *rdmares_counter(const struct rdmares_port_stats *stats,
					      const char *name)
{
	if (!stats->counter_count)
		return NULL;
	return bsearch(name, stats->counters, stats->counter_count, sizeof(*stats->counters),
		       compare_name);
}
