/* SPDX-License-Identifier: MIT */
/*
 * Facts about the host, published as records so that a trace can be judged on another machine.
 * The thread must be in THREAD_BUSY. All of these keep errno.
 */
#pragma once

#include "objects.h"

void publish_process(void);

/* The loaded objects that are not yet published, unless `caller` is in one that is. */
void publish_modules(uint64_t caller);

/* A context's device, ports and GIDs. */
void publish_device(struct object *object, struct ibv_context *context);
/* Its ports and GIDs again, if they have changed. */
void publish_ports(struct ibv_context *context);
/* The same, but only if an address or path MTU does not fit what was last published. */
void publish_ports_for(struct ibv_context *context, const struct ibv_ah_attr *address,
		       enum ibv_mtu mtu);

/* After a failed registration. */
void publish_memory(uint64_t addr, uint64_t length);

/* After finding no device, or failing to open the node /dev/infiniband/`node`. */
void publish_subsystem(const char *node);
