// SPDX-License-Identifier: MIT
#include "gid.h"

#include <arpa/inet.h>

struct ip_text ip_text(const struct in6_addr *address)
{
	struct ip_text result;

	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, &address->s6_addr32[3], result.text, sizeof(result.text));
	else
		inet_ntop(AF_INET6, address, result.text, sizeof(result.text));
	return result;
}
