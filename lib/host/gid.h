/* SPDX-License-Identifier: MIT */
/* The entries of a port's GID table, and which of them a job should use. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/* An address vector holds the index in one byte. */
#define GID_INDEXES 256

/* How well an entry serves a job, from worst to best. UCX and NCCL prefer the same. */
enum gid_quality {
	GID_LINK_LOCAL_V1,
	GID_LINK_LOCAL_V2,
	GID_ADDRESS_V1, /* RoCE v1 has no IP header, so no router forwards it */
	GID_IPV6_V2,
	GID_IPV4_V2,
};

static inline enum gid_quality gid_quality(const struct in6_addr *gid, bool roce_v2)
{
	if (IN6_IS_ADDR_LINKLOCAL(gid))
		return roce_v2 ? GID_LINK_LOCAL_V2 : GID_LINK_LOCAL_V1;
	if (!roce_v2)
		return GID_ADDRESS_V1;
	return IN6_IS_ADDR_V4MAPPED(gid) ? GID_IPV4_V2 : GID_IPV6_V2;
}

struct ip_text {
	char text[INET6_ADDRSTRLEN];
};

/* An IPv4-mapped address is written as the IPv4 address. */
struct ip_text ip_text(const struct in6_addr *address);
