/* SPDX-License-Identifier: MIT */
/* record --wire: rdmadump, capturing for as long as the recording lasts. */
#pragma once

#include <stdbool.h>

struct tap {
	int socket; /* the capture ends when every rank has closed its own; -1 if there is none */
};

/*
 * Returns once packets are being captured, or false, having said why. `interfaces` is a list with
 * commas, or empty for every RDMA device. The ranks of a host share one capture, which goes into
 * the `directory` of the first to get here.
 */
bool tap_start(struct tap *tap, int directory, const char *interfaces);
/* For the last rank of the host, this returns once the capture is complete. */
void tap_stop(struct tap *tap);
