// SPDX-License-Identifier: MIT
#include "addresses.h"

#include <ifaddrs.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "rdmares/sysfs.h"

/* A GID table has up to 1,024 entries, and is filled from the start. */
#define EMPTY_GIDS_AT_END 16

static void add(struct local_addresses *addresses, struct address address, uint32_t device,
		uint32_t port)
{
	*APPEND(addresses->all, addresses->count) = (struct local_address){ address, device, port };
}

static bool read_gid(const char *device, uint32_t port, unsigned int index, struct address *gid)
{
	char path[PATH_MAX];
	char text[ADDRESS_TEXT_SIZE];

	snprintf(path, sizeof(path), RDMARES_SYSFS "/%s/ports/%u/gids/%u", device, port, index);

	FILE *file = fopen(path, "re");

	if (!file)
		return false;

	bool found = fscanf(file, "%45s", text) == 1 && address_parse(text, gid);

	fclose(file);
	/* An unused entry is zeroes, on InfiniBand after the subnet's prefix. */
	return found && memcmp(gid->bytes + 8, (uint8_t[8]){ 0 }, 8) != 0;
}

static void add_port(struct local_addresses *addresses, const struct rdmares_device *device,
		     const struct rdmares_port *port)
{
	struct address gid;

	if (port->lid)
		add(addresses, address_from_lid(port->lid), device->index, port->number);
	for (unsigned int index = 0, empty = 0; empty < EMPTY_GIDS_AT_END; index++) {
		empty++;
		if (read_gid(device->name, port->number, index, &gid)) {
			add(addresses, gid, device->index, port->number);
			empty = 0;
		}
	}
}

bool address_from_socket(const struct sockaddr *socket, struct address *address, uint16_t *port)
{
	const struct sockaddr_in *v4 = (const struct sockaddr_in *)socket;
	const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)socket;

	if (socket->sa_family == AF_INET) {
		*address = address_from_ipv4(&v4->sin_addr);
		*port = ntohs(v4->sin_port);
	} else if (socket->sa_family == AF_INET6) {
		memcpy(address, &v6->sin6_addr, sizeof(*address));
		*port = ntohs(v6->sin6_port);
	}
	return socket->sa_family == AF_INET || socket->sa_family == AF_INET6;
}

void local_addresses_read(struct local_addresses *addresses, const struct rdmares *res)
{
	struct ifaddrs *interfaces;

	addresses->count = 0;
	for (size_t i = 0; i < res->device_count; i++) {
		for (size_t port = 0; port < res->devices[i].port_count; port++)
			add_port(addresses, &res->devices[i], &res->devices[i].ports[port]);
	}
	if (getifaddrs(&interfaces))
		return;
	for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
		struct address address;
		uint16_t port;

		if (at->ifa_addr && address_from_socket(at->ifa_addr, &address, &port))
			add(addresses, address, RDMARES_NONE, 0);
	}
	freeifaddrs(interfaces);
}

bool local_addresses_have(const struct local_addresses *addresses, const struct address *address)
{
	for (size_t i = 0; i < addresses->count; i++) {
		if (address_equal(&addresses->all[i].address, address))
			return true;
	}
	return false;
}
