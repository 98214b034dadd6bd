/* SPDX-License-Identifier: MIT */
/* The network interfaces of the caller's network namespace. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

/* An IPv4 address is held as its GID is: mapped into IPv6, with 96 added to the prefix. */
struct interface_address {
	struct in6_addr address;
	unsigned int prefix;
};

struct interface {
	char name[IF_NAMESIZE];
	unsigned int index;
	bool is_up; /* as the administrator set it */
	unsigned int mtu;
	struct interface_address *addresses;
	size_t address_count;
};

struct interfaces {
	struct interface *all;
	size_t count;
};

/* Returns false and errno. */
bool read_interfaces(struct interfaces *interfaces);

/* These return NULL if there is none. */
const struct interface *interface_named(const struct interfaces *interfaces, const char *name);
const struct interface_address *interface_address(const struct interface *interface,
						  const struct in6_addr *address);
/* The first that is not link-local. */
const struct interface_address *interface_routable_address(const struct interface *interface);

bool in_subnet(const struct interface_address *subnet, const struct in6_addr *address);
