/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the programs that switch sockets to SMC exchange with rdmarun's supervisor. */
#pragma once

#include <linux/types.h>

struct probe_socket_settings {
	__u32 pid_namespace; /* the supervisor's; 0 for the first */
	__u32 supervisor;    /* only threads that this process traces are served */
	__u32 require_rdma;
};

/* The programs add each connection to this map, by its id, and the supervisor removes it. */
#define CONNECTIONS_MAP "connections"
#define PROBE_MAX_CONNECTIONS 131072

/* The upper half of an id comes from the address of the socket's file. */
#define CONNECTION_INODE(id) ((__u32)(id))

enum probe_transport {
	TRANSPORT_CONNECTING,
	TRANSPORT_FAILED,
	TRANSPORT_RDMA,
	TRANSPORT_MEMORY, /* SMC-D */
	TRANSPORT_FELL_BACK,
	TRANSPORT_NOT_SWITCHED,
};

struct probe_connection {
	__u64 references; /* to its file, when the supervisor last closed a descriptor of it */
	__u32 transport;
	__u32 reason, peer_reason;
	__u32 peer[4]; /* an IPv4 address is mapped into IPv6 */
	__u16 peer_port;
	__u8 is_accepted, is_local;
	/*
	 * Set with SOCKET_FILLED and SOCKET_CORKED, which are repeated only once these are clear.
	 */
	__u8 needs_wakeup, needs_push;
	char device[64];
};

enum probe_socket_event_kind {
	SOCKET_OPENED,	 /* by accept() or connect() */
	SOCKET_SETTLED,	 /* a connect() that did not wait has ended */
	SOCKET_CLOSED,	 /* one of its descriptors was */
	SOCKET_IN_EPOLL, /* precedes SOCKET_CLOSED for each epoll set, if data is unsent */
	SOCKET_FILLED,	 /* a non-blocking send to a socket in an epoll set was short */
	SOCKET_CORKED,	 /* a send has left data that waits for more */
	/* The supervisor completes these calls. */
	CALL_SENT_SHORT,
	CALL_WOULD_BLOCK,    /* a transfer failed, since the connection is still being made */
	CALL_MUST_WAIT,	     /* the same, and it was a blocking one */
	CALL_SHUTDOWN,	     /* it was refused, since SMC would drop data or wake nobody */
	CALL_STOP_LISTENING, /* the same on a listener, which SMC cannot shut down */
	CALL_SPLICE, /* it was refused, since the peer could overwrite what the pipe passes on */
	CALL_PTRACE, /* it failed, perhaps since the supervisor traces its target */
};

struct probe_socket_event {
	__u64 id;
	__u32 kind;
	__u32 thread;
	__u32 will_stop;  /* the thread gets a signal before it returns from its system call */
	__u32 is_shared;  /* other threads may be in calls on the socket */
	__s32 epoll, key; /* the set's descriptor, and the one by which the socket was added */
};
