/* SPDX-License-Identifier: MIT */
/*
 * Tries the devices out, all at once and each in a process of its own, so that one whose firmware
 * hangs or whose provider crashes is a finding and not the end of the report.
 */
#pragma once

#include "channel.h"

#define PROBE_SECONDS 15

enum loopback_result {
	LOOPBACK_NOT_TRIED,
	LOOPBACK_STARTED, /* it never ended */
	LOOPBACK_CALL_FAILED,
	LOOPBACK_NO_COMPLETION,
	LOOPBACK_BAD_COMPLETION,
	LOOPBACK_BAD_DATA,
	LOOPBACK_PASSED,
};

enum support {
	SUPPORT_UNKNOWN,
	SUPPORT_NO,
	SUPPORT_YES,
};

struct port_probe {
	struct port_use use; /* without a GID, the port is only queried */
	unsigned int mtu;    /* the active one in bytes, or 0 */
	enum loopback_result result;
	struct failure failure;
	enum ibv_wc_status status;
};

struct device_probe {
	struct ibv_device *device; /* NULL to leave it alone */
	struct port_probe *ports;
	size_t port_count;
	bool ask_for_dmabuf;

	bool opened;
	int open_error;
	enum support dmabuf;
	bool finished;
	int signal; /* that ended the process; 0 too if it ran out of time */
};

/* Zeroed memory that the probes' processes share with the caller. Both structs must be in it. */
void *allocate_shared(size_t count, size_t size);
void run_probes(struct device_probe *probes, size_t count);
