// SPDX-License-Identifier: MIT
#include "core/address.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"

/* getaddrinfo() takes any number, and keeps its low 16 bits. */
static bool port_in_range(const char *port)
{
	char *end;
	long number = strtol(port, &end, 10);

	return *port && (*end || (number >= 0 && number <= UINT16_MAX));
}

static int resolve_failure(int code, const char *host, const char *port)
{
	if (code == EAI_SYSTEM)
		return fail_errno("resolve a name");
	if (code == EAI_MEMORY)
		return fail_code(ENOMEM, "resolve a name");
	if (code == EAI_SERVICE)
		return fail(EINVAL, "\"%s\" is neither a port number nor a service", port);
	return fail(ENXIO, "cannot resolve \"%s\": %s", host, gai_strerror(code));
}

static void make_wildcards(struct addresses *found)
{
	uint16_t port = address_port(&found->list[0]);

	*found = (struct addresses){ .count = 2 };
	found->list[0].any.sa_family = AF_INET6;
	found->list[1].any.sa_family = AF_INET;
	address_set_port(&found->list[0], port);
	address_set_port(&found->list[1], port);
}

int address_resolve(struct addresses *found, const char *host, const char *port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	bool wildcard = !host || !*host;
	struct addrinfo *list;

	*found = (struct addresses){};
	if (!port)
		port = "0";
	if (!port_in_range(port))
		return fail(EINVAL, "port \"%s\" is not between 0 and 65535", port);
	if (wildcard)
		host = "0.0.0.0";

	int code = getaddrinfo(host, port, &hints, &list);

	if (code)
		return resolve_failure(code, host, port);
	for (struct addrinfo *at = list; at && found->count < MAX_ADDRESSES; at = at->ai_next)
		address_copy(&found->list[found->count++], at->ai_addr);
	freeaddrinfo(list);

	if (wildcard)
		make_wildcards(found);
	return 0;
}

const union address *address_of_family(const struct addresses *addresses, sa_family_t family)
{
	for (unsigned int i = 0; i < addresses->count; i++) {
		if (addresses->list[i].any.sa_family == family)
			return &addresses->list[i];
	}
	return NULL;
}

int address_toward(union address *local, const union address *destination)
{
	socklen_t size = sizeof(*local);
	int err = 0;
	int fd = socket(destination->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return fail_errno("open a socket");

	/* Connecting a UDP socket only looks up the route. */
	if (connect(fd, &destination->any, address_size(destination)) ||
	    getsockname(fd, &local->any, &size))
		err = fail_errno("find a route");
	close(fd);
	return err;
}

void address_copy(union address *to, const struct sockaddr *from)
{
	union address copy = {};

	memcpy(&copy, from, from->sa_family == AF_INET6 ? sizeof(copy.v6) : sizeof(copy.v4));
	*to = copy;
	if (from->sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&copy.v6.sin6_addr)) {
		memset(to, 0, sizeof(*to));
		to->v4.sin_family = AF_INET;
		to->v4.sin_port = copy.v6.sin6_port;
		to->v4.sin_addr.s_addr = copy.v6.sin6_addr.s6_addr32[3];
	}
}

static bool is_v6(const union address *address)
{
	return address->any.sa_family == AF_INET6;
}

socklen_t address_size(const union address *address)
{
	return is_v6(address) ? sizeof(address->v6) : sizeof(address->v4);
}

uint16_t address_port(const union address *address)
{
	return ntohs(is_v6(address) ? address->v6.sin6_port : address->v4.sin_port);
}

void address_set_port(union address *address, uint16_t port)
{
	if (is_v6(address))
		address->v6.sin6_port = htons(port);
	else
		address->v4.sin_port = htons(port);
}

bool address_is_wildcard(const union address *address)
{
	if (is_v6(address))
		return IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
	return address->v4.sin_addr.s_addr == htonl(INADDR_ANY);
}

bool address_is_loopback(const union address *address)
{
	if (is_v6(address))
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool address_is_multicast(const union address *address)
{
	if (is_v6(address))
		return IN6_IS_ADDR_MULTICAST(&address->v6.sin6_addr);
	return IN_MULTICAST(ntohl(address->v4.sin_addr.s_addr));
}
