/* SPDX-License-Identifier: MIT */
/* What the ranks tell each other. These go through the store as they are, and have no padding. */
#pragma once

#include "verbs/channel.h"

/* Part of a run's identity, so that ranks with other layouts do not meet. */
#define MESH_VERSION 1
#define MOST_NICS 32
#define MOST_PROBLEMS 4
#define MOST_RANKS 65536

struct nic_record {
	char label[72];
	struct port_address address;
	uint32_t fabric;
	uint32_t gbps;
};

/* An error that a host's own checks found. */
struct problem_record {
	char rule[32];
	char message[240];
	char fix[240];
};

struct host_record {
	char name[72];
	uint32_t nic_count;
	uint32_t problem_count;
	struct nic_record nics[MOST_NICS];
	struct problem_record problems[MOST_PROBLEMS];
};

enum outcome {
	OUTCOME_UNTRIED,    /* the two NICs are on different kinds of network */
	OUTCOME_NO_QP,	    /* a call failed before any address was needed */
	OUTCOME_NO_ROUTE,   /* the peer's address was refused */
	OUTCOME_NO_ANSWER,  /* not even the smallest packet was acknowledged */
	OUTCOME_BLACK_HOLE, /* only small packets were */
	OUTCOME_BROKE,	    /* full-size packets passed, but the connection failed under load */
	OUTCOME_GOOD,
	OUTCOME_COUNT
};

/* One NIC against one NIC of a peer. */
struct link_record {
	uint8_t outcome;
	uint8_t error;		/* the errno, for the two outcomes that have one */
	uint16_t passed;	/* the largest payload that was acknowledged */
	uint32_t round_trip_ns; /* this and the rate are 0 if they were not measured */
	uint32_t mbps;
};

/* Followed by a link_record for each of the first rank's NICs, and within that the second's. */
struct meeting_record {
	uint32_t ranks[2];
};

_Static_assert(sizeof(struct nic_record) == 112 && sizeof(struct host_record) == 5712 &&
		       sizeof(struct link_record) == 12,
	       "a change of layout needs a new MESH_VERSION");
