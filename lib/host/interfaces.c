// SPDX-License-Identifier: MIT
#include "interfaces.h"

#include <ifaddrs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"

static struct in6_addr mapped(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6)
		return ((const struct sockaddr_in6 *)address)->sin6_addr;
	return (struct in6_addr){
		.s6_addr32 = { 0, 0, htonl(0xffff),
			       ((const struct sockaddr_in *)address)->sin_addr.s_addr }
	};
}

static void add_address(struct interface *interface, const struct ifaddrs *entry)
{
	struct interface_address *added = APPEND(interface->addresses, interface->address_count);
	struct in6_addr mask = mapped(entry->ifa_netmask);
	bool is_ipv4 = entry->ifa_addr->sa_family == AF_INET;

	added->address = mapped(entry->ifa_addr);
	for (int word = 0; word < 4; word++)
		added->prefix +=
			is_ipv4 && word < 3 ? 32 : __builtin_popcount(mask.s6_addr32[word]);
}

static struct interface *find_or_add(struct interfaces *interfaces, const struct ifaddrs *entry,
				     int any_socket)
{
	struct ifreq request = { 0 };

	/* An IPv4 address may be listed under a label such as "eth0:1". */
	memcpy(request.ifr_name, entry->ifa_name,
	       strnlen(entry->ifa_name, sizeof(request.ifr_name) - 1));
	*strchrnul(request.ifr_name, ':') = '\0';

	struct interface *interface =
		(struct interface *)interface_named(interfaces, request.ifr_name);

	if (interface)
		return interface;
	interface = APPEND(interfaces->all, interfaces->count);
	memcpy(interface->name, request.ifr_name, sizeof(interface->name));
	interface->is_up = entry->ifa_flags & IFF_UP;
	if (ioctl(any_socket, SIOCGIFINDEX, &request) == 0)
		interface->index = request.ifr_ifindex;
	if (ioctl(any_socket, SIOCGIFMTU, &request) == 0)
		interface->mtu = request.ifr_mtu;
	return interface;
}

bool read_interfaces(struct interfaces *interfaces)
{
	struct ifaddrs *entries;

	*interfaces = (struct interfaces){ 0 };
	if (getifaddrs(&entries))
		return false;

	int any_socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
		struct interface *interface = find_or_add(interfaces, entry, any_socket);
		int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;

		if ((family == AF_INET || family == AF_INET6) && entry->ifa_netmask)
			add_address(interface, entry);
	}
	close(any_socket);
	freeifaddrs(entries);
	return true;
}

const struct interface *interface_named(const struct interfaces *interfaces, const char *name)
{
	for (size_t i = 0; i < interfaces->count; i++) {
		if (!strcmp(interfaces->all[i].name, name))
			return &interfaces->all[i];
	}
	return NULL;
}

const struct interface_address *interface_address(const struct interface *interface,
						  const struct in6_addr *address)
{
	for (size_t i = 0; interface && i < interface->address_count; i++) {
		if (IN6_ARE_ADDR_EQUAL(&interface->addresses[i].address, address))
			return &interface->addresses[i];
	}
	return NULL;
}

const struct interface_address *interface_routable_address(const struct interface *interface)
{
	for (size_t i = 0; interface && i < interface->address_count; i++) {
		if (!IN6_IS_ADDR_LINKLOCAL(&interface->addresses[i].address))
			return &interface->addresses[i];
	}
	return NULL;
}

bool in_subnet(const struct interface_address *subnet, const struct in6_addr *address)
{
	unsigned int bytes = subnet->prefix / 8, bits = subnet->prefix % 8;

	return !memcmp(&subnet->address, address, bytes) &&
	       (!bits ||
		!((subnet->address.s6_addr[bytes] ^ address->s6_addr[bytes]) >> (8 - bits)));
}
