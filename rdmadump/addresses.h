/* SPDX-License-Identifier: MIT */
/* This host's own addresses, and the RDMA device that has each. */
#pragma once

#include "rdmares/rdmares.h"
#include "wire/address.h"

struct local_address {
	struct address address;
	uint32_t device; /* its index, or RDMARES_NONE for an address that only IP has */
	uint32_t port;
};

struct local_addresses {
	struct local_address *all;
	size_t count;
};

/* Replaces the list: every LID and GID of the devices in `res`, and every IP address. */
void local_addresses_read(struct local_addresses *addresses, const struct rdmares *res);
bool local_addresses_have(const struct local_addresses *addresses, const struct address *address);

/* False unless it is of an IP family. */
bool address_from_socket(const struct sockaddr *socket, struct address *address, uint16_t *port);
