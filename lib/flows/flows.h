/*
 * Follows connections through a series of frames: pairs their two directions, reassembles iWARP,
 * and marks what was lost or sent again. Memory is bounded by the caps below.
 */
#pragma once

#include "wire/packet.h"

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
};

struct flow_end {
	struct address address;
	uint32_t qp; /* its own, or QP_UNKNOWN; for iWARP, its TCP port */
	struct flow_counts sent;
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
	bool looped;   /* a QP connected to itself: only one end sends */
	bool selected; /* the caller's to set; it survives pairing */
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

struct flows;

/* Running out of memory ends the program. */
struct flows *flows_new(const struct flows_client *client);
void flows_add(struct flows *flows, const struct frame *frame);
/* How many connections were finished early, to make room. */
uint64_t flows_evicted(const struct flows *flows);
/* Gives what was held back, finishes every connection in order of appearance, and frees all. */
void flows_finish(struct flows *flows);
