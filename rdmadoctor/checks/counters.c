// SPDX-License-Identifier: MIT
/* port-errors: the counters that move between the start and the end of the examination. */
#include <fnmatch.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/count.h"
#include "checks.h"

#define SHORTEST_WATCH (300 * MILLISECOND)

/* Other error counters, such as those of flushes, move whenever some program ends. */
static const char *const link_errors[] = {
	"symbol_error",	   "link_error_recovery",
	"link_downed",	   "local_link_integrity_errors",
	"port_rcv_errors", "port_rcv_remote_physical_errors",
	"*icrc*",	   "excessive_buffer_overrun_errors",
	"CRC_errors",	   "[rt]x_roce_errors",
};

/* These also move under mere congestion, on a network that is allowed to drop. */
static const char *const lost_packets[] = {
	"*seq*", "*timeout*", "*retrans*", "*retry_exceeded*", "*discard*", "*_drops",
};

static bool matches(const char *name, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	}
	return false;
}

static void read_counters(const struct checkup *checkup, const struct port *port,
			  struct rdmares_port_stats *stats)
{
	rdmares_read_port_stats(stats, phrase("%s/class/infiniband", checkup->subject.sys),
				port->device->name, port->facts->number);
}

void sample_counters(struct checkup *checkup)
{
	for_each_port(port, checkup)
		read_counters(checkup, port, &port->earlier);
	checkup->counters_time = clock_ns(CLOCK_MONOTONIC);
}

static void compare_counters(struct checkup *checkup, const struct port *port)
{
	struct words errors = { 0 }, losses = { 0 };
	struct rdmares_port_stats now;

	read_counters(checkup, port, &now);
	for (size_t i = 0; i < now.counter_count; i++) {
		const struct rdmares_counter *counter = &now.counters[i];
		const struct rdmares_counter *earlier =
			rdmares_counter(&port->earlier, counter->name);

		if (!earlier || counter->value <= earlier->value)
			continue;

		const char *growth = phrase("%s +%llu", counter->name,
					    (unsigned long long)(counter->value - earlier->value));

		if (matches(counter->name, link_errors, COUNT(link_errors)))
			add_word(&errors, growth);
		else if (matches(counter->name, lost_packets, COUNT(lost_packets)))
			add_word(&losses, growth);
	}
	rdmares_free_port_stats(&now);

	double seconds = (double)(clock_ns(CLOCK_MONOTONIC) - checkup->counters_time) / SECOND;

	if (errors.count)
		add_finding(&checkup->report, RULE_PORT_ERRORS, SEVERITY_WARNING,
			    "%s has link errors right now: %s in %.1f s", port->label,
			    joined(errors, ", "), seconds);
	/* A loopback that failed has moved these itself. */
	else if (losses.count && (port->probe->result == LOOPBACK_PASSED ||
				  port->probe->result == LOOPBACK_NOT_TRIED))
		set_fix(add_finding(&checkup->report, RULE_PORT_ERRORS, SEVERITY_NOTE,
				    "%s is losing packets right now: %s in %.1f s", port->label,
				    joined(losses, ", "), seconds),
			"watch it with rdmatop; on RoCE, check PFC and ECN on the host and the switches");
}

void check_counters(struct checkup *checkup)
{
	struct words without = { 0 };

	for_each_port(port, checkup) {
		if (port->facts->state == LINK_ACTIVE && !port->earlier.counter_count)
			add_word(&without, port->label);
	}
	if (without.count)
		add_unchecked(&checkup->report,
			      phrase("error counters of %s", listed(without, NAMES_LISTED)),
			      "sysfs has none here");
	for_each_port(port, checkup) {
		uint64_t watched = clock_ns(CLOCK_MONOTONIC) - checkup->counters_time;

		if (!port->earlier.counter_count)
			continue;
		if (watched < SHORTEST_WATCH)
			usleep((SHORTEST_WATCH - watched) / MICROSECOND);
		compare_counters(checkup, port);
	}
}
