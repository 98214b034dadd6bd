/* SPDX-License-Identifier: MIT */
/*
 * librdmamsg: messages over RDMA, or TCP where there is none, as easily as over sockets.
 * See rdmamsg(7).
 *
 * A call that fails returns a negative errno, and rdmamsg_reason() says why. Several threads may
 * use one handle at once, up to rdmamsg_close().
 */
#ifndef RDMAMSG_H
#define RDMAMSG_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A listener, a connection or a datagram endpoint. */
struct rdmamsg;

/* Memory that the peer of one connection may read or write. */
struct rdmamsg_region;

/* Success, but not with the transport of first choice. rdmamsg_reason() says why. */
#define RDMAMSG_FELL_BACK 1

/* From the receive calls: the peer has sent its last message. Zero is an empty message. */
#define RDMAMSG_EOF (-ESHUTDOWN)

/* Transports. */
#define RDMAMSG_ANY 0
#define RDMAMSG_RDMA 1
#define RDMAMSG_TCP 2

/* Flags. Each call names those that it takes. */
#define RDMAMSG_DONTWAIT 0x01
#define RDMAMSG_MORE 0x02
#define RDMAMSG_REMOTE_READ 0x04
#define RDMAMSG_REMOTE_WRITE 0x08
#define RDMAMSG_IPOIB 0x10
#define RDMAMSG_SEND_ONLY 0x20
#define RDMAMSG_CONFIRM 0x40
#define RDMAMSG_SHARED 0x80

/* Zero in any field, or NULL for the whole, means the default. */
struct rdmamsg_options {
	const char *source;	/* connect: the local address */
	const char *toward;	/* bind without a host: take the local address that leads here */
	uint64_t max_message;	/* the largest message accepted; 256 MiB */
	int transport;		/* insist on one; by default $RDMAMSG_TRANSPORT, or any */
	int flags;		/* RDMAMSG_CONFIRM; RDMAMSG_DONTWAIT or RDMAMSG_SHARED */
	int connect_timeout_ms; /* 10 s */
	int peer_timeout_ms;	/* a peer that is silent for this long is dead; 10 s */
	int spin_us;		/* poll for this long before sleeping; briefly; negative: never */
	int reserved[15];
};

/* Where a datagram goes or came from. Plain data, which needs no freeing. */
struct rdmamsg_peer {
	uint32_t id;	 /* its entry in the address table, or 0 if it has none */
	uint32_t group;	 /* received: the id of the group that it was sent to, or 0 */
	uint32_t qpn;	 /* tells the endpoints of one host apart */
	uint8_t gid[16]; /* on RoCE, the IP address as an in6_addr */
	uint16_t lid;	 /* on InfiniBand, the port's address */
	uint8_t route[2];
};

/* One message in the buffer of rdmamsg_recv_many(). */
struct rdmamsg_message {
	void *data;
	size_t size;
	struct rdmamsg_peer from; /* datagrams only */
};

/* Names a region to the peer. Send it in a message: it is the same on every architecture. */
struct rdmamsg_key {
	uint8_t bytes[24];
};

struct rdmamsg_stats {
	uint64_t messages_sent;
	uint64_t bytes_sent;
	uint64_t messages_received;
	uint64_t bytes_received;
	uint64_t direct_bytes_sent;	/* by RDMA from the caller's own buffer */
	uint64_t direct_bytes_received; /* by RDMA into the buffer that the caller got */
	uint64_t datagrams_dropped;	/* arrived while too many were unread */
	uint64_t reserved[9];
};

/* Why this thread's last call failed or fell back. Valid until its next call. */
const char *rdmamsg_reason(void);

/* Connections: rdmamsg_connect(3). These three may return RDMAMSG_FELL_BACK. */
int rdmamsg_listen(struct rdmamsg **listener, const char *host, const char *port,
		   const struct rdmamsg_options *options);
int rdmamsg_accept(struct rdmamsg *listener, struct rdmamsg **conn, int flags);
int rdmamsg_connect(struct rdmamsg **conn, const char *host, const char *port,
		    const struct rdmamsg_options *options);
/* Sends no more: the peer receives RDMAMSG_EOF after the last message. */
int rdmamsg_shutdown(struct rdmamsg *conn);
/* Drops what is undelivered, and makes calls in other threads fail. The handle stays to close. */
int rdmamsg_abort(struct rdmamsg *handle);
/*
 * Waits until everything sent is delivered; a non-blocking handle delivers in the background.
 * Frees the handle, even when it fails.
 */
int rdmamsg_close(struct rdmamsg *handle);

/* Messages: rdmamsg_send(3). One is sent or received whole, or not at all. */
int rdmamsg_send(struct rdmamsg *conn, const void *data, size_t size, int flags);
ssize_t rdmamsg_recv(struct rdmamsg *handle, void *buffer, size_t capacity, int flags);
/* The caller frees `*data` with free(). */
ssize_t rdmamsg_recv_alloc(struct rdmamsg *handle, void **data, int flags);
/* Packs the waiting messages, up to `count`, into one buffer. Returns how many. */
int rdmamsg_recv_many(struct rdmamsg *handle, void *buffer, size_t capacity,
		      struct rdmamsg_message *messages, int count, int flags);
ssize_t rdmamsg_next_size(struct rdmamsg *handle, int flags);

/* Waiting and asking: rdmamsg_fd(3). */
/* For poll and epoll only. POLLIN: receive or accept will not wait. POLLOUT: send will not. */
int rdmamsg_fd(struct rdmamsg *handle);
/* As for poll(): negative waits for ever, which is the default, and 0 not at all. */
int rdmamsg_set_timeout(struct rdmamsg *handle, int timeout_ms);
/* RDMAMSG_RDMA or RDMAMSG_TCP; for a listener, all that it serves, or-ed together. */
int rdmamsg_transport(struct rdmamsg *handle);
/* Such as "RDMA on mlx5_0", or "TCP (RDMA: no RDMA device)". Valid until the handle is closed. */
const char *rdmamsg_transport_reason(struct rdmamsg *handle);
/* The largest message that can be sent. */
ssize_t rdmamsg_max_message(struct rdmamsg *handle);
int rdmamsg_local_address(struct rdmamsg *handle, struct sockaddr_storage *address);
int rdmamsg_remote_address(struct rdmamsg *conn, struct sockaddr_storage *address);
int rdmamsg_get_stats(struct rdmamsg *handle, struct rdmamsg_stats *stats);

/* One-sided access: rdmamsg_register(3). */
int rdmamsg_register(struct rdmamsg *conn, struct rdmamsg_region **region, void *memory,
		     size_t size, int flags);
struct rdmamsg_key rdmamsg_region_key(const struct rdmamsg_region *region);
/* Closing a connection deregisters and frees the regions that are left. */
int rdmamsg_deregister(struct rdmamsg_region *region);
int rdmamsg_read(struct rdmamsg *conn, void *buffer, size_t size, const struct rdmamsg_key *key,
		 uint64_t offset);
int rdmamsg_write(struct rdmamsg *conn, const void *data, size_t size,
		  const struct rdmamsg_key *key, uint64_t offset);

/* Datagrams and multicast: rdmamsg_bind(3). */
int rdmamsg_bind(struct rdmamsg **endpoint, const char *host, const char *port,
		 const struct rdmamsg_options *options);
int rdmamsg_add_peer(struct rdmamsg *endpoint, struct rdmamsg_peer *peer, const char *host,
		     const char *port);
/* Enters the sender of a datagram in the address table, and sets its id. */
int rdmamsg_keep_peer(struct rdmamsg *endpoint, struct rdmamsg_peer *peer);
int rdmamsg_remove_peer(struct rdmamsg *endpoint, const struct rdmamsg_peer *peer);
int rdmamsg_join(struct rdmamsg *endpoint, struct rdmamsg_peer *group, const char *address,
		 int flags);
int rdmamsg_leave(struct rdmamsg *endpoint, const struct rdmamsg_peer *group);
int rdmamsg_get_qkey(struct rdmamsg *endpoint, const struct rdmamsg_peer *group, uint32_t *qkey);
int rdmamsg_set_qkey(struct rdmamsg *endpoint, const struct rdmamsg_peer *group, uint32_t qkey);
int rdmamsg_sendto(struct rdmamsg *endpoint, const void *data, size_t size,
		   const struct rdmamsg_peer *to, int flags);
ssize_t rdmamsg_recvfrom(struct rdmamsg *endpoint, void *buffer, size_t capacity,
			 struct rdmamsg_peer *from, int flags);

#ifdef __cplusplus
}
#endif

#endif
