/* SPDX-License-Identifier: MIT */
/*
 * Transports. A link is a reliable stream of bytes, which the connection above it frames. A
 * transport may also reach the peer's memory directly; without that, everything takes the stream.
 *
 * No call waits. Each is made under the owner's lock, and after one has failed, only `stop`,
 * `unpin` and `destroy` follow.
 */
#pragma once

#include <sys/uio.h>

#include "core/handle.h"

/* A link asks whether its peer is alive this many times in one peer timeout. */
#define CHECKS_PER_TIMEOUT 5

/* How many transfers a link takes at once, and how long each may be. */
#define MAX_TRANSFERS 3
#define MAX_TRANSFER_SIZE ((size_t)1 << 20)

/* A caller has its message. What follows is best left where it is, for that caller's next call. */
#define DELIVER_PAUSE 1

struct link {
	const struct transport *transport;
	struct rdmamsg *owner;
	/* Gets the bytes that arrive. Returns an error, 0 or DELIVER_PAUSE. */
	int (*deliver)(struct rdmamsg *owner, const void *bytes, size_t count);

	struct pollfd traffic;
	bool is_up;
	union address local;
	union address remote;
	const char *device;
	uint16_t referred_port; /* where the listener that refused it says to call instead, or 0 */
};

/* A listening port. */
struct acceptor {
	const struct transport *transport;
	int fd; /* readable when someone may be calling */
	uint16_t port;
	bool is_shared; /* other processes accept from it too */
};

enum access {
	ACCESS_LOCAL_WRITE = 1,
	ACCESS_REMOTE_READ = 2,
	ACCESS_REMOTE_WRITE = 4,
};

/* Memory that the device may use. */
struct pin {
	void *registration;
	uint32_t local_key;
	uint32_t remote_key;
};

/* A write to the peer's memory, or a read from it. It stays in order with the stream. */
struct transfer {
	bool is_read;
	char *local;
	uint32_t size;
	struct pin pin;
	uint64_t address;
	uint32_t key;

	bool is_done;
	STAILQ_ENTRY(transfer) next;
};

struct transport {
	int id;
	const char *name;

	int (*listen)(struct acceptor **acceptor, const union address *address);
	void (*unlisten)(struct acceptor *acceptor);
	/* Tells the next caller to call another port. Only RDMA has and needs it. */
	void (*refer)(struct acceptor *acceptor, uint16_t port);
	/*
	 * These two set `*link` as soon as there is something to destroy, even if they then fail.
	 */
	int (*accept)(struct link **link, struct rdmamsg *owner, struct acceptor *acceptor);
	int (*dial)(struct link **link, struct rdmamsg *owner, const union address *source,
		    const union address *destination);
	/* After this the device touches no memory. Unpin, then destroy. Optional. */
	void (*stop)(struct link *link);
	void (*destroy)(struct link *link);

	/* Returns how many bytes it took. */
	ssize_t (*send)(struct link *link, const struct iovec *parts, int count);
	/* Delivers bytes and finishes transfers. Returns 1 if anything moved, else 0. */
	int (*poll)(struct link *link);
	/* Makes the next traffic show on link->traffic. Returns 1 if that is news. Optional. */
	int (*arm)(struct link *link);
	/* Takes the event from there, if one has come. Optional. */
	void (*take_event)(struct link *link, bool has_shown);
	/* On the engine's thread: takes events that the link itself has it watch for. Optional. */
	int (*service)(struct link *link);
	/* Returns 1 if the peer's host has been silent for the peer timeout. */
	int (*check_peer)(struct link *link);

	/* Direct access: all three, or none. */
	int (*pin)(struct link *link, struct pin *pin, void *memory, size_t size, int access);
	void (*unpin)(struct pin *pin);
	int (*transfer)(struct link *link, struct transfer *transfer);
};

extern const struct transport rdma_transport;
extern const struct transport tcp_transport;

/* In order of priority. */
#define TRANSPORT_COUNT 2
extern const struct transport *const transports[TRANSPORT_COUNT];

bool transport_is_allowed(const struct transport *transport, const struct settings *settings);

/* Adds "NAME: this thread's reason" to a list, REASON_SIZE long, of why transports failed. */
void transport_note_failure(const struct transport *transport, char *notes);

/* The failure of a link whose peer has gone. */
int link_fail_reset(void);
