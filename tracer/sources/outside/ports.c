// SPDX-License-Identifier: MIT
/* The counters of this host's ports that grow when something is wrong or congested. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "outside.h"
#include "rdmares/sysfs.h"

#define PORTS RDMARES_SYSFS "/*/ports/*"

struct port_reading {
	field_label device;
	uint32_t number;
	struct rdmares_port_stats stats;
};

struct port_counters {
	struct port_reading *ports;
	size_t count;
	uint64_t read_at;
};

bool host_has_active_port(void)
{
	glob_t states = { 0 };
	bool active = false;

	glob(PORTS "/state", 0, NULL, &states);
	for (size_t i = 0; i < states.gl_pathc && !active; i++) {
		FILE *file = fopen(states.gl_pathv[i], "re");

		active = file && fgetc(file) == '0' + IBV_PORT_ACTIVE;
		if (file)
			fclose(file);
	}
	globfree(&states);
	return active;
}

struct port_counters *port_counters_read(void)
{
	struct port_counters *counters = allocate(sizeof(*counters));
	glob_t found = { 0 };

	glob(PORTS, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct port_reading *port = APPEND(counters->ports, counters->count);
		const char *device = found.gl_pathv[i] + sizeof(RDMARES_SYSFS);

		snprintf(port->device, sizeof(port->device), "%.*s", (int)strcspn(device, "/"),
			 device);
		port->number = strtoul(basename(device), NULL, 10);
		rdmares_read_port_stats(&port->stats, RDMARES_SYSFS, port->device, port->number);
	}
	globfree(&found);
	counters->read_at = clock_ns(CLOCK_MONOTONIC);
	return counters;
}

static void compare_port(struct port_reading *port, uint64_t interval, record_taker *take,
			 void *context)
{
	static const char *const kinds[] = {
		[RDMARES_COUNTER_ERROR] = "error",
		[RDMARES_COUNTER_RETRANSMISSION] = "retransmission",
		[RDMARES_COUNTER_CONGESTION] = "congestion",
	};
	struct rdmares_port_stats now;

	if (rdmares_read_port_stats(&now, RDMARES_SYSFS, port->device, port->number))
		return;
	for (size_t i = 0; i < now.counter_count; i++) {
		const struct rdmares_counter *counter = &now.counters[i];
		const struct rdmares_counter *before = rdmares_counter(&port->stats, counter->name);

		if (!before || counter->class == RDMARES_COUNTER_OTHER ||
		    counter->value == RDMARES_UNKNOWN || counter->value <= before->value)
			continue;

		port_counter_event event = {
			{ .size = sizeof(event), .event = EVENT_port_counter },
			.port_num = port->number,
			.change = counter->value - before->value,
			.interval_ns = interval,
		};

		memcpy(event.device, port->device, sizeof(event.device));
		snprintf(event.name, sizeof(event.name), "%s", counter->name);
		snprintf(event.kind, sizeof(event.kind), "%s", kinds[counter->class]);
		take(&event.head, context);
	}
	rdmares_free_port_stats(&now);
}

void port_counters_compare(struct port_counters *first, record_taker *take, void *context)
{
	for (size_t i = 0; first && i < first->count; i++)
		compare_port(&first->ports[i], clock_ns(CLOCK_MONOTONIC) - first->read_at, take,
			     context);
}

void port_counters_free(struct port_counters *counters)
{
	if (!counters)
		return;
	for (size_t i = 0; i < counters->count; i++)
		rdmares_free_port_stats(&counters->ports[i].stats);
	free(counters->ports);
	free(counters);
}
