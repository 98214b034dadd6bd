/* SPDX-License-Identifier: MIT */
/* The caller's options, checked, and with the defaults filled in. */
#pragma once

#include <stdbool.h>

#include "rdmamsg.h"

#define SPIN_DEFAULT UINT64_MAX

struct settings {
	int transport;
	size_t max_message;
	bool is_shared;
	bool confirms;
	/* In nanoseconds. */
	uint64_t connect_timeout;
	uint64_t peer_timeout;
	uint64_t spin;
};

int settings_read(struct settings *settings, const struct rdmamsg_options *options,
		  int allowed_flags);

int check_flags(int flags, int allowed);
