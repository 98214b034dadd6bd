// SPDX-License-Identifier: MIT
/* In a build without libmnl, these facts are unknown. */
#include "outside.h"

bool read_tcp_traffic(tcp_traffic_event *traffic, pid_t pid)
{
	return false;
}

struct port_counters *port_counters_read(void)
{
	return NULL;
}

void port_counters_compare(struct port_counters *first, record_taker *take, void *context)
{
}

void port_counters_free(struct port_counters *counters)
{
}

struct qp_readings *qp_readings_begin(void)
{
	return NULL;
}

void qp_readings_compare(struct qp_readings *readings, pid_t pid, record_taker *take, void *context)
{
}

void qp_readings_free(struct qp_readings *readings)
{
}
