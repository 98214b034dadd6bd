/* SPDX-License-Identifier: MIT */
/* IP addresses, and names for them. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

#define MAX_ADDRESSES 8

struct addresses {
	union address list[MAX_ADDRESSES];
	unsigned int count;
};

/* No host means the wildcards, IPv6 first. No port means 0. */
int address_resolve(struct addresses *found, const char *host, const char *port);
/* The first of that family, or NULL. */
const union address *address_of_family(const struct addresses *addresses, sa_family_t family);
/* The local address that the routing table picks for `destination`. */
int address_toward(union address *local, const union address *destination);

/* Copies an IPv4 or IPv6 address; an IPv4-mapped one becomes IPv4. */
void address_copy(union address *to, const struct sockaddr *from);
socklen_t address_size(const union address *address);
uint16_t address_port(const union address *address);
void address_set_port(union address *address, uint16_t port);

bool address_is_wildcard(const union address *address);
bool address_is_loopback(const union address *address);
bool address_is_multicast(const union address *address);
