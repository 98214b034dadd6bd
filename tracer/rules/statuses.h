/* SPDX-License-Identifier: MIT */
/* What completion statuses, vendor errors and the firmware's statuses mean. */
#pragma once

#include "model/objects.h"

#define FIRMWARE_BAD_OPCODE 2
#define MOST_CANDIDATES 8

struct status_info {
	const char *meaning;
	struct candidate {
		const char *rule; /* NULL if no rule can tell */
		const char *text;
	} candidates[MOST_CANDIDATES];
};

/* NULL for an unknown status. */
const struct status_info *status_info(int status);

struct vendor_error {
	enum adapter adapter;
	uint32_t code;
	enum ibv_wc_status status; /* the one that it comes with */
	const char *meaning;
};

/* NULL if no public source gives its meaning. */
const struct vendor_error *vendor_error(enum adapter adapter, uint32_t code);

/* Of the status with which mlx5's firmware refuses a command. */
const char *firmware_meaning(int status);
