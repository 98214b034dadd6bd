// SPDX-License-Identifier: MIT
/* Choosing a datagram endpoint's address. A queue pair is on one device, so it cannot be "any". */
#include <ifaddrs.h>
#include <net/if.h>

#include "datagram/datagram.h"

static int try_address(struct endpoint *endpoint, union address address, uint16_t port)
{
	struct rdma_cm_id *id;
	int err = cm_create_id(endpoint->channel, &id, RDMA_PS_UDP);

	if (err)
		return err;
	address_set_port(&address, port);
	err = cm_bind(id, &address);
	if (err) {
		rdma_destroy_id(id);
		return err;
	}
	address_set_port(&address, ntohs(rdma_get_src_port(id)));
	endpoint->handle.local = address;
	endpoint->own.id = id;
	return 0;
}

static int try_interfaces(struct endpoint *endpoint, sa_family_t family, uint16_t port)
{
	struct ifaddrs *interfaces;
	int err = -ENODEV;

	if (getifaddrs(&interfaces))
		return fail_errno("list the network interfaces");

	for (struct ifaddrs *at = interfaces; at && err == -ENODEV; at = at->ifa_next) {
		union address address;

		if (!at->ifa_addr || at->ifa_addr->sa_family != family || !(at->ifa_flags & IFF_UP))
			continue;
		address_copy(&address, at->ifa_addr);
		err = try_address(endpoint, address, port);
		if (err == -EADDRNOTAVAIL)
			err = -ENODEV;
	}
	freeifaddrs(interfaces);
	return err == -ENODEV ? fail(ENODEV, "no network interface has an RDMA device") : err;
}

/* A group often has no route, or one by an interface without RDMA; then any other will do. */
static int try_toward(struct endpoint *endpoint, const union address *destination, uint16_t port)
{
	union address local;
	int err = address_toward(&local, destination);

	if (!err)
		err = address_is_wildcard(&local) ? -ENODEV : try_address(endpoint, local, port);
	if (err && err != -EADDRINUSE && address_is_multicast(destination))
		err = try_interfaces(endpoint, destination->any.sa_family, port);
	return err;
}

int bind_local(struct endpoint *endpoint, const char *host, const char *port, const char *toward)
{
	bool has_host = host && *host;
	struct addresses addresses;
	int err = address_resolve(&addresses, has_host ? host : toward, port);

	if (err)
		return err;

	/*
	 * With no host, the list is of both wildcards; IPv4 is the one that has groups everywhere.
	 */
	if (!has_host && !toward) {
		err = try_interfaces(endpoint, AF_INET, address_port(&addresses.list[0]));
		if (err != -ENODEV)
			return err;
		addresses.count = 1;
	}

	for (unsigned int i = 0; i < addresses.count; i++) {
		const union address *address = &addresses.list[i];

		if (address_is_wildcard(address))
			err = try_interfaces(endpoint, address->any.sa_family,
					     address_port(address));
		else if (has_host)
			err = try_address(endpoint, *address, address_port(address));
		else
			err = try_toward(endpoint, address, address_port(address));
		if (!err || err == -EADDRINUSE)
			break;
	}
	return err;
}
