/* SPDX-License-Identifier: MIT */
/*
 * The processes that share a listener, in memory that fork() leaves shared. rdma_cm gives a port to
 * one process, so that one refers each caller to a port of a worker that is free.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/clock.h"

/* How long a caller has a worker to itself before its handshake must be done. */
#define WORKER_RESERVATION SECOND

struct worker {
	atomic_int pid;		  /* 0 if the entry is unused */
	atomic_uint offered_port; /* its own RDMA port while it wants a caller, else 0 */
	_Atomic uint64_t reserved_until;
};

struct workers;

int workers_open(struct workers **workers);
void workers_close(struct workers *workers);

/* Enters this process. Returns NULL if there is no room. */
struct worker *workers_join(struct workers *workers);
void workers_leave(struct worker *worker);

/* Reserves a free worker for one caller, and returns its port; 0 if none is free. */
uint16_t workers_reserve(struct workers *workers);
