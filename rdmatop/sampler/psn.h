/* SPDX-License-Identifier: MIT */
/* A packet rate from two readings of a packet sequence number. */
#pragma once

#include "rdmares/psns.h"
#include "snapshot.h"

#define PSN_SPACE (1U << 24)

/* `port` bounds how many packets there can have been; it may be NULL. */
struct rate psn_rate(uint32_t old, uint32_t psn, const struct port *port, double interval);
