/* SPDX-License-Identifier: MIT */
/* What listener.c and sharing.c have in common. */
#pragma once

#include "conn/conn.h"
#include "conn/workers.h"

/* Connections that are not accepted yet. Further callers wait in the kernel. */
#define MAX_PENDING 128

TAILQ_HEAD(conns, conn);

struct sharing {
	struct workers *workers; /* NULL unless the listener is shared */
	struct worker *worker;	 /* this process's entry, or NULL */
	bool has_joined;
	struct acceptor *front; /* the public RDMA port, if this process holds it */
	uint64_t front_retry_at;
	uint64_t handshake_until;
};

struct listener {
	struct rdmamsg handle;
	struct acceptor *acceptors[TRANSPORT_COUNT];
	bool is_watching;
	bool is_asked; /* accept was called, and has had no connection since */
	uint64_t rest_until;
	struct sharing sharing;

	struct conns handshaking;
	struct conns ready;
	unsigned int pending;
};

void listener_accept_one(struct listener *listener, struct acceptor *acceptor);

int sharing_start(struct listener *listener);
/* In a child of fork(): lets go of what is the parent's alone. */
void sharing_inherit(struct listener *listener);
int sharing_service(struct listener *listener);
void sharing_stop(struct listener *listener);
