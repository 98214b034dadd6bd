/* SPDX-License-Identifier: MIT */
/* What the preload library tells rdmarun: one datagram on an abstract Unix socket for each. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>
#include <string.h>
#include <sys/un.h>

/* The socket's name, then the secret. Any process can find the name, but not the secret. */
#define CHANNEL_VARIABLE "RDMARUN_CHANNEL"
#define REQUIRE_VARIABLE "RDMARUN_REQUIRE"
#define NAME_LENGTH 16
#define SECRET_LENGTH 16

enum notice_kind {
	/* A connection was established. */
	NOTICE_RDMA,
	NOTICE_FELL_BACK,
	NOTICE_LOCAL,
	NOTICE_NOT_SWITCHED,
	NOTICE_UNKNOWN, /* `reason` is the errno of the question to the kernel */
	/* These come with a socket that has unsent data, which is to be closed or shut down. */
	NOTICE_CLOSE,
	NOTICE_SHUT_WRITING,
	NOTICE_SHUT_BOTH,
};

union peer_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct notice {
	char secret[SECRET_LENGTH];
	uint32_t kind;
	uint32_t reason, peer_reason;
	uint32_t is_accepted;
	union peer_address peer;
	char device[64];
};

static inline struct sockaddr_un channel_address(const char *channel)
{
	struct sockaddr_un address = { AF_UNIX, "\0rdmarun-" };

	memcpy(address.sun_path + sizeof("rdmarun-"), channel, NAME_LENGTH);
	return address;
}
