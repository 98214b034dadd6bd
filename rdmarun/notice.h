/* SPDX-License-Identifier: MIT */
/* What the preload library tells rdmarun: one datagram on an abstract Unix socket for each. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>
#include <string.h>
#include <sys/un.h>

#include "base/clock.h"

/*
 * The socket's name, then the secret. Any process can find the name, but not the secret. Without
 * this variable the supervisor is in charge, and the library only hides what a socket really is.
 */
#define CHANNEL_VARIABLE "RDMARUN_CHANNEL"
#define REQUIRE_VARIABLE "RDMARUN_REQUIRE"
#define NAME_LENGTH 16
#define SECRET_LENGTH 16

/*
 * For this long after a NOTICE_HOLD the library sends no other for the socket. rdmarun holds it for
 * twice as long, and then until its data has left.
 */
#define HOLD_TIME (100 * MILLISECOND)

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
	/* The program goes on using this one, and may be killed. */
	NOTICE_HOLD,
};

union peer_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct notice {
	char secret[SECRET_LENGTH];
	uint32_t kind;
	int32_t sender;
	uint32_t reason, peer_reason;
	uint32_t is_accepted;
	uint32_t is_unguarded; /* the supervisor could not hold its socket */
	union peer_address peer;
	char device[64];
};

static inline struct sockaddr_un channel_address(const char *channel)
{
	struct sockaddr_un address = { AF_UNIX, "\0rdmarun-" };

	memcpy(address.sun_path + sizeof("rdmarun-"), channel, NAME_LENGTH);
	return address;
}
