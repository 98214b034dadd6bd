// SPDX-License-Identifier: MIT
#include "address.h"

#include <arpa/inet.h>
#include <stdio.h>

bool address_is_ipv4(const struct address *address)
{
	struct address mapped = address_from_ipv4(address->bytes + 12);

	return address_equal(address, &mapped);
}

void address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
	uint16_t lid = address->bytes[14] << 8 | address->bytes[15];
	struct address as_lid = address_from_lid(lid);

	if (address_equal(address, &as_lid))
		snprintf(text, ADDRESS_TEXT_SIZE, "lid:%u", lid);
	else if (address_is_ipv4(address))
		inet_ntop(AF_INET, address->bytes + 12, text, ADDRESS_TEXT_SIZE);
	else
		inet_ntop(AF_INET6, address->bytes, text, ADDRESS_TEXT_SIZE);
}

bool address_parse(const char *text, struct address *address)
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) != 1)
		return inet_pton(AF_INET6, text, address->bytes) == 1;
	*address = address_from_ipv4(&ipv4);
	return true;
}
