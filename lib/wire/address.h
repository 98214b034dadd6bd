/* SPDX-License-Identifier: MIT */
/* One type for every way to name a port: IPv4, IPv6, GID or LID. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* IPv4 is mapped into IPv6, as in a GID. LIDs borrow 100::/64, which is never routed. */
struct address {
	uint8_t bytes[16];
};

#define ADDRESS_TEXT_SIZE INET6_ADDRSTRLEN

static inline struct address address_from_ipv4(const void *ipv4)
{
	struct address address = { { [10] = 0xff, [11] = 0xff } };

	memcpy(address.bytes + 12, ipv4, 4);
	return address;
}

static inline struct address address_from_lid(uint16_t lid)
{
	return (struct address){ { [0] = 1, [14] = lid >> 8, [15] = lid & 0xff } };
}

static inline bool address_equal(const struct address *a, const struct address *b)
{
	return !memcmp(a, b, sizeof(*a));
}

/* Folds an address into a hash, whose high bits are the best. */
static inline uint64_t address_hash(const struct address *address, uint64_t hash)
{
	uint64_t words[2];

	memcpy(words, address, sizeof(words));
	for (int i = 0; i < 2; i++) {
		hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return hash * 0x9e3779b97f4a7c15;
}

bool address_is_ipv4(const struct address *address);
/* "192.0.2.1", "fe80::1" or "lid:4". */
void address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE]);
/* IPv4, or IPv6 and so a GID. */
bool address_parse(const char *text, struct address *address);
