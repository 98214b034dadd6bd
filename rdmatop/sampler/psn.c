// SPDX-License-Identifier: MIT
#include "psn.h"

#include "rdmares/constants.h"

/* A retransmission takes a PSN back by at most what was in flight. */
#define LONGEST_REWIND 65536
/* An empty RoCE packet with its Ethernet framing is larger, and an InfiniBand one about this. */
#define SMALLEST_PACKET_BITS (30 * 8)

static double most_packets(const struct port *port, double interval)
{
	if (port && port->packets_moved != RDMARES_UNKNOWN)
		return (double)port->packets_moved;
	if (port && port->bits_per_second != RDMARES_UNKNOWN)
		return (double)port->bits_per_second * interval / SMALLEST_PACKET_BITS;
	return INFINITY;
}

struct rate psn_rate(uint32_t old, uint32_t psn, const struct port *port, double interval)
{
	uint32_t moved = (psn - old) % PSN_SPACE;
	double most = most_packets(port, interval);

	/*
	 * The port is read a little later than the QP, and a READ takes its PSNs before its packets
	 * come, so only a jump far beyond the port's count is taken for a QP that was reset.
	 */
	if (moved >= PSN_SPACE - LONGEST_REWIND || moved > 4 * most + 16 * LONGEST_REWIND)
		return (struct rate){ NAN };

	/* Beside a busy QP, an idle one is not marked: it would have to wrap to the very packet. */
	return (struct rate){ moved / interval, moved && moved + PSN_SPACE <= most };
}
