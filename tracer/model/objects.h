/* SPDX-License-Identifier: MIT */
/* The model's objects. Each starts with a struct object. */
#pragma once

#include "attachment.h"
#include "base/list.h"
#include "ibvtrace/record.h"
#include "queue.h"

struct process;

struct object {
	struct process *process;
	enum kind kind;
	uint32_t serial;
	uint32_t context; /* 0 if it is not known */
	struct link link;
	struct record
		*origin; /* the return of the call that created it; NULL if that was not seen */
	struct mark created;
	struct mark destroying; /* the entry of a destroy call that has not failed */
	struct mark destroyed;
	struct mark last_event; /* when the program last took an event for it */
	uint64_t acknowledged;	/* how many of its events the program has acknowledged */
	struct attachment *attachments;
};

static inline bool is_alive(const struct object *object)
{
	return object && !object->destroyed.time;
}

struct port {
	uint32_t number;
	struct port_attributes attributes;
	bool gids_complete;
	gid_event *gids;
	size_t gid_count;
};

/* The adapters whose behaviour the rules know beyond the verbs contract. */
enum adapter {
	ADAPTER_OTHER,
	ADAPTER_SOFT_ROCE,
	ADAPTER_MLX5,
	ADAPTER_EFA,
	ADAPTER_IRDMA,
	ADAPTER_BNXT,
	ADAPTER_COUNT,
};

struct context {
	struct object object;
	char name[sizeof(field_label) + 1];
	bool described; /* a device record has given the members below */
	int transport;
	enum adapter adapter;
	uint32_t comp_vectors;
	struct device_limits limits;
	struct port *ports;
	size_t port_count;
};

struct domain {
	struct object object;
	uint32_t root; /* the PD itself, or the one that a parent domain stands for */
};

/* An MR, or a memory window. */
struct region {
	struct object object;
	uint32_t pd; /* never a parent domain, but the PD that it stands for */
	uint32_t lkey;
	uint32_t rkey;
	bool bounds_known;
	bool access_known;
	uint64_t start; /* as requests address it */
	uint64_t length;
	uint32_t access;
	uint32_t previous;   /* the MR that had its lkey before it, or 0 */
	uint32_t bound_to;   /* the MR that a window is bound to */
	struct mark changed; /* registered again, or bound */
	struct mark invalidated;
};

static inline bool region_covers(const struct region *region, uint64_t addr, uint64_t length)
{
	return addr >= region->start && length <= region->length &&
	       addr - region->start <= region->length - length;
}

struct address_handle {
	struct object object;
	struct address_vector address;
	uint32_t last_user; /* the QP that last posted through it */
};

struct cq {
	struct object object;
	uint32_t channel;
	uint32_t size; /* 0 if it is not known */
	bool may_overrun;
	bool unseen;	/* the program polls it itself, and its completions are not followed */
	bool ambiguous; /* a completion could not be tied to its QP */
	struct link on_channel;
	struct list senders; /* of struct qp, alive */
	struct list receivers;

	uint64_t empty_polls;
	uint64_t counted_at;  /* when `empty_polls` was last known to be up to date */
	uint64_t empty_after; /* it has been found empty since this time */
	uint64_t completions;
	uint64_t last_completion;
	uint64_t run; /* the last completions with no empty poll between them */
	uint64_t run_empty_polls;
	uint64_t backlog; /* the last of those, which can all have been in it at one time */
	uint64_t backlog_at;

	struct mark armed; /* the last arming */
	bool solicited_only;
	bool armed_twice;    /* it had fired in between, so an arming can outlast the next event */
	bool drained;	     /* polled until empty since the last arming */
	bool polled_unarmed; /* it has given completions without ever being armed */
};

static inline bool cq_is_armed(const struct cq *cq)
{
	return cq->armed.time && cq->armed.time >= cq->object.last_event.time;
}

struct channel {
	struct object object;
	struct link in_process;
	struct list cqs;     /* alive */
	uint64_t awaited_at; /* when a thread was last seen asleep on its descriptor */
	uint32_t awaited_by;
};

/* An SRQ or a WQ. */
struct receive_queue {
	struct object object;
	uint32_t pd;
	struct queue queue;
};

struct qp {
	struct object object;
	uint32_t number;
	int type;
	uint32_t pd;
	uint32_t send_cq;
	uint32_t recv_cq;
	uint32_t srq;
	uint32_t cm_id;
	bool signal_all;
	bool caps_known;
	bool has_dc_key;
	uint32_t max_inline_data;
	uint64_t dc_key; /* a DC target's */
	struct queue send;
	struct queue recv;

	int state; /* as the program last set it; IBV_QPS_UNKNOWN if that is not known */
	unsigned int modifying; /* calls in progress */
	uint32_t mask;		/* which of the attributes were set since the last reset */
	struct qp_attributes attributes;
	struct mark state_set;
	struct mark addressed; /* the move to RTR */
	struct mark sending;   /* the move to RTS */
	struct mark stopped;   /* a move to ERR or RESET, or a disconnect, since it was set up */
	int stopped_state;
	struct mark reset;	    /* the last move to RESET */
	uint64_t access_set;	    /* when what it lets its peer do was last set */
	size_t unpolled_flushes[2]; /* at most, from before that reset: of receives, and of sends */
	size_t discarded[2];	    /* the receives and the sends that it held at that reset */
	uint64_t failed_at;	    /* the first error completion or fatal event */
	int failure;		    /* that completion's status, or 0 */

	struct qp *peer;   /* each was addressed to the other */
	bool counted;	   /* since the pairing, so its Nth message meets the peer's Nth receive */
	bool had_peer;	   /* since the last reset */
	bool carried_over; /* it had traffic with a peer that has been reset or replaced since */
	uint32_t
		stray_sender; /* the number of a QP that was addressed to it, but is not its peer */
	uint64_t message_at;  /* when the last send that takes a receive was posted */
	uint64_t sends_done;  /* successful completions since the last reset */
	uint64_t messages;    /* posted sends that take a receive */
	uint64_t messages_done;
	uint64_t delivered_at; /* the last of those completed */
	uint32_t psns_used;    /* counted only if the model follows sends */
	uint64_t receives;
	uint64_t receives_done;
	struct request
		failed_receive; /* if it stopped the QP, or else the latest; without further SGEs */

	struct link numbered;
	struct link sender;
	struct link receiver;
};

struct cm_id {
	struct object object;
	int port_space;
	uint32_t qp;
	struct net_address source;
	struct net_address destination;
	struct net_address group; /* the last that it asked to join */
	bool send_only;
	struct mark listening;
	struct mark connecting;
	uint64_t established;
	uint64_t disconnected;
	uint64_t endpoints; /* its key in the model's `connections`, or 0 */
};

/* A multicast group that a QP is attached to, or that a cm_id has joined. */
struct membership {
	struct link link;
	struct object *member;
	struct gid group;
	struct mark since;
	uint32_t qkey; /* the group's, if the member is a cm_id */
};

static inline struct address_vector qp_address(const struct qp *qp)
{
	return GROUP_GET(struct address_vector, &qp->attributes, ah_port_num);
}

static inline bool qp_is_connected_type(const struct qp *qp)
{
	return qp_type_is(qp->type, QP_CONNECTED);
}
