/* SPDX-License-Identifier: MIT */
/* The table of connections, and the state that is kept for each. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "flows.h"
#include "sequence.h"

/* Longer than any retry lasts: the two times must be from different clocks. */
#define LONGEST_LATENCY_NS (3600 * SECOND)
#define TABLE_BUCKETS (2 * FLOWS_MAX_CONNECTIONS)

/* With the sender's and the receiver's address, a key names one end of a connection. */
enum key_kind {
	KEY_QP,	      /* the receiver's QP */
	KEY_DATAGRAM, /* both QPs */
	KEY_TCP,      /* both ports */
	KEY_CM,	      /* the sender's communication ID */
	KEY_UNPAIRED, /* nothing more: shared by all requesters that have not been answered */
};

struct key {
	struct address source;
	struct address destination;
	uint64_t id;
	uint64_t hash; /* of the rest */
};

/* An entry in the hash table. Its addresses are those of its connection. */
struct link {
	LIST_ENTRY(link) bucket;
	struct tracked *tracked; /* NULL while not in the table */
	uint64_t id;
	unsigned int side;
};

enum link_role {
	LINK_FOR_DATA,
	LINK_FOR_CM,
	LINK_FOR_PAIRING,
	LINK_ROLES
};

/* What is remembered about the packets that one end sent. */
struct sender {
	struct sequence requests;
	struct sequence responses; /* to reads */
	struct pending pending;
	uint32_t acknowledged; /* the highest PSN that the other end has */
	bool has_acknowledged;
	bool inside_response;
	uint16_t source_port;
	uint32_t pairing_attempts;
	uint64_t waiting_since; /* for the acknowledgement of the oldest in `pending` */

	/* To tell a packet that was captured twice from one that was sent twice. */
	uint64_t last_time;
	uint64_t last_identity;
	uint64_t capture_point;

	struct tcp_sender *tcp;
};

struct tracked {
	struct connection connection;
	struct sender senders[2];
	struct link links[2][LINK_ROLES];
	TAILQ_ENTRY(tracked) by_use;
	struct map commands;	  /* that await their replies */
	uint64_t resending_until; /* the end of the time that has been counted as such */
	uint16_t mtu;		  /* 0 until known */
	bool paired;
	bool tentative; /* a TCP connection that may yet turn out not to be iWARP */
};

struct bucket {
	LIST_HEAD(, link) links;
	/* A bit for the hash of each link added since it was empty. Most searches end at these. */
	uint64_t tags;
};

struct flows {
	struct flows_client client;
	struct bucket buckets[TABLE_BUCKETS];
	TAILQ_HEAD(, tracked) by_use; /* idlest first */
	size_t count;
	struct tracked
		*spare; /* the last one removed, since a full table is about to add another */
	uint64_t evicted;
	struct budget history; /* for sequences and pending requests */
	struct budget held;    /* for TCP segments that came early */
	struct budget commands;
	struct storage_message storage; /* of the packet being given */
	uint64_t now;			/* the time of the last frame */
	int64_t pairing_debt; /* candidates looked at, less an allowance for each response */
	bool seen_good_crc;
};

/* One end of a tracked connection, as the sender of a packet. */
struct place {
	struct tracked *tracked; /* NULL if there is none */
	unsigned int side;
};

static inline struct sender *sender_at(struct place place)
{
	return &place.tracked->senders[place.side];
}

static inline struct flow_end *end_at(struct place place)
{
	return &place.tracked->connection.ends[place.side];
}

static inline struct place opposite(struct place place)
{
	return (struct place){ place.tracked, !place.side };
}

static inline uint64_t key_id(enum key_kind kind, uint64_t value)
{
	return (uint64_t)kind << 56 | value;
}

struct key key_for(const struct packet *packet, enum key_kind kind, uint64_t value);
/* For what this end sends. */
struct key key_at(struct place place, uint64_t id);
struct key key_reversed(const struct key *key, enum key_kind kind, uint64_t value);

/* Has the processor fetch what a search for this key reads first. */
void table_prefetch(struct flows *flows, const struct key *key);
/* The first link with this key, and the one after another; NULL if there is none. */
struct link *table_first(struct flows *flows, const struct key *key);
struct link *table_next(struct link *link, const struct key *key);
struct place table_find(struct flows *flows, const struct key *key);

/* A new connection with no links, whose side 0 is the key's source. It may evict the idlest. */
struct place table_add(struct flows *flows, const struct key *key, const struct packet *packet);
void table_link(struct flows *flows, struct place place, enum link_role role, uint64_t id);
void table_unlink(struct place place, enum link_role role);
void table_touch(struct flows *flows, struct tracked *tracked, uint64_t time);
/* Tells the client, then removes. */
void table_finish(struct flows *flows, struct tracked *tracked);
void table_remove(struct flows *flows, struct tracked *tracked);

/* Counts a packet's marks for its sender, and ties the analysis to the connection. */
void account(struct place place, struct analysis *analysis);
/* Notes a packet that is ahead of all that its sender had sent. */
void note_advance(struct lateness *lateness, const struct packet *packet, bool after_gap);
/* Marks a packet that is not, as reordered or as sent again. `is_new` if it was not seen before. */
void mark_late(struct place place, struct lateness *lateness, const struct packet *packet,
	       bool is_new, struct analysis *analysis);
/* Notes a request that is to be acknowledged. */
void await_ack(struct flows *flows, struct sender *sender, struct request request);
/* Drops the requests up to `psn`. If that very one was there, gives the time it was sent. */
bool take_ack(struct sender *sender, uint32_t psn, uint64_t *sent);
/* Counts payload that has not been seen before. */
void count_bytes(struct flow_counts *sent, const struct packet *packet);
/* Times the request that an acknowledgement answers, if that is still pending. */
void measure_latency(struct place requester, uint32_t psn, uint64_t time,
		     struct analysis *analysis);
/* Whether the packet only repeats, in the capture, the last one that its sender sent. */
bool is_second_copy(struct place place, const struct packet *packet, uint64_t identity);
/* Where a packet was captured: which interface of which capture. */
uint64_t capture_point_of(const struct packet *packet);

/* Tries to join a responder with the requester that it answers. Returns its place afterwards. */
struct place pair(struct flows *flows, struct place responder, const struct packet *packet);
void follow_cm(struct flows *flows, const struct packet *packet, struct analysis *analysis);
/* The key of the connection that a packet with a BTH is sent on. */
struct key transport_key(const struct packet *packet);
void follow_transport(struct flows *flows, const struct key *key, const struct packet *packet,
		      struct analysis *analysis);

/* storage.c. `is_new` is false for a payload that has been seen before. */
void follow_storage(struct flows *flows, struct place place, const struct packet *packet,
		    bool is_new, struct analysis *analysis);
void follow_storage_write(struct place place, const struct packet *packet);
void merge_storage(struct flows *flows, struct place to, struct place from);
void list_unanswered(const struct flows *flows, struct tracked *tracked);
void free_storage(struct flows *flows, struct tracked *tracked);

/* These two call the client themselves. */
void follow_tcp(struct flows *flows, const struct packet *packet);
void flush_tcp(struct flows *flows, struct tracked *tracked);
