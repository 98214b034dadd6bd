/* SPDX-License-Identifier: MIT */
/*
 * Follows connections through a series of frames: pairs their two directions, reassembles iWARP,
 * and marks what was lost or sent again. Memory is bounded by the caps below.
 */
#pragma once

#include "wire/packet.h"
#include "wire/storage.h"

/* Past this, the connection that has been idle longest is finished. One not yet paired is two. */
#define FLOWS_MAX_CONNECTIONS 16384

#define QP_UNKNOWN UINT32_MAX

enum mark {
	MARK_GAP = 1 << 0,	      /* PSNs, or TCP's bytes, were skipped just before it */
	MARK_RETRANSMISSION = 1 << 1, /* its sender has gone back */
	MARK_DUPLICATE = 1 << 2,      /* it was acknowledged already, or was captured twice */
	MARK_RESTART = 1 << 3,	      /* its PSN is so far off that the QP must have been reused */
	MARK_REORDERED = 1 << 4,      /* it is late, and nothing says that it was sent again */
};

struct latency {
	uint64_t samples;
	uint64_t total; /* all in nanoseconds */
	uint64_t least;
	uint64_t most;
	bool clocks_differ; /* some sample was impossible, and was left out */
};

/* What one end sent. */
struct flow_counts {
	uint64_t packets;
	uint64_t messages; /* requests; these and the bytes are counted once however often sent */
	uint64_t bytes;	   /* of payload */
	uint64_t gaps;
	uint64_t retransmissions;
	uint64_t duplicates;
	uint64_t reordered;
	uint64_t naks;
	uint64_t rnrs;
	uint64_t cnps;
	uint64_t congested;
	uint64_t bad_crcs;
	struct latency latency; /* from a request's last transmission to its acknowledgement */
	uint64_t first_time;	/* of a packet with payload */
	uint64_t last_time;
	uint64_t resending_ns; /* spent on waiting to resend, and on resending */
};

struct flow_end {
	struct address address;
	uint32_t qp;   /* its own, or QP_UNKNOWN; for iWARP, its TCP port */
	uint16_t port; /* rdma_cm's, or 0 */
	struct flow_counts sent;
};

/* How the storage commands of one kind fared. */
struct operation_counts {
	const char *name;
	uint64_t commands;
	uint64_t errors;
	struct latency latency; /* from the command's first transmission to its reply */
};

/* A request that had no answer when its connection was finished. */
struct unanswered {
	unsigned int sender;
	const char
		*operation; /* a storage command's; NULL for a packet that was not acknowledged */
	uint32_t id;	    /* the command's, or the PSN */
	uint64_t time;
	uint64_t waited; /* until the last frame of the capture */
};

/* What the caller has found out about a connection. It is freed with that, or by a pairing. */
struct connection_labels {
	char owners[2][64]; /* of the ends; empty if unknown */
	char serves[64];
};

enum connection_state {
	CONNECTION_UNKNOWN, /* no setup or teardown was seen */
	CONNECTION_REQUESTED,
	CONNECTION_ESTABLISHED,
	CONNECTION_REJECTED,
	CONNECTION_CLOSED,
};

/* Also the datagrams from one QP to another, and a lone direction whose other is not known. */
struct connection {
	struct flow_end ends[2];
	enum protocol protocol;
	enum service service; /* SERVICE_CNP while nothing else has been seen */
	enum connection_state state;
	bool looped;			  /* a QP connected to itself: only one end sends */
	bool selected;			  /* the caller's to set; it survives pairing */
	struct connection_labels *labels; /* the caller's to allocate, or NULL */

	enum application application;
	uint32_t queue; /* NVMe's, or QUEUE_UNKNOWN */
	struct operation_counts *operations;
	size_t operation_count;
	/* Set only for the `finished` callback, oldest first. */
	struct unanswered *unanswered;
	size_t unanswered_count;

	uint64_t first_frame;
	uint64_t first_time;
	uint64_t last_time;
};

struct analysis {
	struct connection *connection; /* or NULL; valid only during the call that gives it */
	unsigned int sender;	       /* which of its ends */
	uint32_t source_qp;	       /* QP_UNKNOWN until the directions are paired */
	unsigned int marks;
	uint32_t missing; /* with MARK_GAP: how many PSNs or bytes */
	bool has_latency; /* it acknowledges a request that was sent this long before */
	uint64_t latency;
	bool unfinished; /* PROTOCOL_TCP: it has bytes of a segment that another frame ends */

	/*
	 * The storage command or reply that it begins, or NULL. A reply has its command's
	 * operation.
	 */
	const struct storage_message *storage;
	bool has_command; /* that reply's was seen, this long before */
	uint64_t command_latency;
};

struct flows_client {
	/*
	 * Called for each RDMA packet of a frame. An iWARP segment belongs to the frame with its
	 * last byte, which is an earlier one if TCP's segments came out of order. A frame of an
	 * iWARP connection that holds anything but whole segments is also given as PROTOCOL_TCP.
	 */
	void (*packet)(void *context, const struct packet *packet, const struct analysis *analysis);
	/* Called, unless NULL, once for each connection, when no more will be added to it. */
	void (*finished)(void *context, const struct connection *connection);
	void *context;
	bool skip_crcs;
};

void latency_add(struct latency *latency, uint64_t sample);

struct flows;

/* Running out of memory ends the program. */
struct flows *flows_new(const struct flows_client *client);
void flows_add(struct flows *flows, const struct frame *frame);
/* How many connections were finished early, to make room. */
uint64_t flows_evicted(const struct flows *flows);
/* Gives what was held back, finishes every connection in order of appearance, and frees all. */
void flows_finish(struct flows *flows);
