/* SPDX-License-Identifier: MIT */
/* The NVMe controllers and NFS mounts that use RDMA, which name a kernel consumer's connections. */
#pragma once

#include "rdmares.h"

struct rdmares_storage_user {
	const char *module; /* "nvme_rdma" or "rpcrdma" */
	union rdmares_address peer;
	char name[RDMARES_NAME_SIZE]; /* "nvme0", or a mount point */
	bool is_leaving;	      /* it is being deleted */
};

struct rdmares_storage {
	struct rdmares_storage_user *users;
	size_t count;
};

/* Reads sysfs and the mount table, neither of which waits for the peer. Free `users` afterwards. */
struct rdmares_storage rdmares_read_storage(void);

/*
 * Writes the names of those that use a module's connections to `peer`, with commas between them.
 * Returns whether any of them is not leaving.
 */
bool rdmares_name_storage(const struct rdmares_storage *storage, const char *module,
			  const union rdmares_address *peer, char name[RDMARES_NAME_SIZE]);

/* IPv4 in its mapped form, which is how a dual-stack listener has it. */
struct sockaddr_in6 rdmares_widen(const union rdmares_address *address);
bool rdmares_same_address(const union rdmares_address *left, const union rdmares_address *right);
