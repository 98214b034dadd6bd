/* SPDX-License-Identifier: MIT */
/* Between a rank and the server in rank 0. Each request gets one reply, in order. */
#pragma once

#include "store.h"

enum store_operation {
	STORE_PUT = 1,
	STORE_GET,
};

/* A put's value follows. Numbers are in the hosts' byte order, which `run` depends on. */
struct store_request {
	uint64_t run; /* the server drops a connection that gives another */
	uint32_t operation;
	uint32_t size;
	char key[LONGEST_KEY + 1];
};

/* A get's value follows. */
struct store_reply {
	uint32_t found;
	uint32_t size;
};

/* Serves the listening socket on a thread of its own, until the process ends. */
void start_store_server(int listener, uint64_t run);
