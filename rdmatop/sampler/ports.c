// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "steps.h"
#include "text/message.h"

static const struct port *earlier_port(const struct snapshot *before, const struct port *port)
{
	for (size_t i = 0; before && i < before->port_count; i++) {
		const struct port *old = &before->ports[i];

		if (old->device->index == port->device->index &&
		    old->link->number == port->link->number)
			return old;
	}
	return NULL;
}

/* A counter that went back was reset, and one that is all ones has stuck there. */
static uint64_t movement(uint64_t old, uint64_t value)
{
	bool saturated = value == old && (value == UINT32_MAX || value == 4ULL * UINT32_MAX);

	if (old == RDMARES_UNKNOWN || value == RDMARES_UNKNOWN || value < old || saturated)
		return RDMARES_UNKNOWN;
	return value - old;
}

static void follow_totals(struct port *port, const struct port *old, double interval)
{
	uint64_t moved[RDMARES_TOTALS];

	for (int total = 0; total < RDMARES_TOTALS; total++) {
		float *history = port->history[total];

		moved[total] = old ? movement(old->stats.totals[total], port->stats.totals[total]) :
				     RDMARES_UNKNOWN;
		port->rates[total] = known(moved[total]) / interval;
		for (int i = 0; i < HISTORY_LENGTH - 1; i++)
			history[i] = old ? old->history[total][i + 1] : NAN;
		history[HISTORY_LENGTH - 1] = (float)port->rates[total];
	}
	port->packets_moved = RDMARES_UNKNOWN;
	if (moved[RDMARES_TX_PACKETS] != RDMARES_UNKNOWN &&
	    moved[RDMARES_RX_PACKETS] != RDMARES_UNKNOWN)
		port->packets_moved = moved[RDMARES_TX_PACKETS] + moved[RDMARES_RX_PACKETS];
}

static struct counter_trend follow_counter(const struct rdmares_counter *counter,
					   const struct port *old, const struct snapshot *now)
{
	const struct rdmares_counter *earlier =
		old ? rdmares_counter(&old->stats, counter->name) : NULL;

	if (!earlier)
		return (struct counter_trend){ .per_second = NAN };

	struct counter_trend trend = old->trends[earlier - old->stats.counters];
	uint64_t moved = movement(earlier->value, counter->value);

	trend.per_second = known(moved) / now->counters_interval;
	if (moved && moved != RDMARES_UNKNOWN) {
		trend.since_start += moved;
		trend.moved_at = now->monotonic_ns;
	}
	return trend;
}

static void sample_port(struct port *port, const struct snapshot *now,
			const struct snapshot *before)
{
	const struct port *old = earlier_port(before, port);

	if (old && port->device->ports_are_copied)
		port->bits_per_second = old->bits_per_second;
	else
		port->bits_per_second = rdmares_read_link_rate(RDMARES_SYSFS, port->device->name,
							       port->link->number);
	if (rdmares_read_port_stats(&port->stats, RDMARES_SYSFS, port->device->name,
				    port->link->number) ||
	    rdmares_add_netdev_counters(&port->stats, port->link->netdev))
		exit_with_message(EXIT_FAILURE, "out of memory");
	follow_totals(port, old, now->counters_interval);
	port->trends = allocate_array(port->stats.counter_count, sizeof(*port->trends));
	for (size_t i = 0; i < port->stats.counter_count; i++)
		port->trends[i] = follow_counter(&port->stats.counters[i], old, now);
}

void sample_ports(struct snapshot *now, const struct snapshot *before, const struct filter *filter)
{
	size_t most = 0;

	for (size_t i = 0; i < now->res.device_count; i++)
		most += now->res.devices[i].port_count;
	now->ports = allocate_array(most, sizeof(*now->ports));

	for (size_t i = 0; i < now->res.device_count; i++) {
		const struct rdmares_device *device = &now->res.devices[i];

		if (!filter_has_device(filter, device))
			continue;
		for (size_t j = 0; j < device->port_count; j++) {
			struct port *port = &now->ports[now->port_count++];

			port->device = device;
			port->link = &device->ports[j];
			sample_port(port, now, before);
		}
	}
}
