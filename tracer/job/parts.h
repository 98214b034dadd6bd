/* SPDX-License-Identifier: MIT */
/* What the files that judge jobs share. */
#pragma once

#include <inttypes.h>

#include "job.h"
#include "rules/phrases.h"

/* A larger difference between two counts is no lead in a step, but another kind of traffic. */
#define LARGEST_LEAD 16

/* What is kept of each QP. */
struct qp_use {
	struct route *route;   /* of a connected QP */
	const struct qp *peer; /* with `addressed`, what `route` was found from */
	uint64_t addressed;
	uint32_t last_send; /* the numbers of the last that were seen */
	uint32_t last_receive;
	struct device_load *device;

	/* For speed.c. */
	uint64_t long_bytes; /* in requests of more than one packet */
	uint64_t long_requests;
	uint64_t reads;
	uint64_t read_bytes;
	uint64_t limited_reads;
	uint64_t limited_time;
	uint64_t last_read;
	uint64_t received_at;
	uint64_t done_message; /* the ordinal of the last that completed, and when it was posted */
	uint64_t done_message_posted;
	uint64_t late_receives;
	uint64_t late_time;
	uint64_t first_use;
	struct place late_place;
	size_t most_reads;
	unsigned int peer_mtu; /* of its peer's port, or 0 */
};

struct device_load {
	const char *host;
	char name[sizeof(field_label) + 1];
	int link_layer;
	bool active;
	bool unseen; /* it has QPs whose requests cannot be counted */
	uint64_t bytes;
	uint64_t first_use;
	uint64_t last_use;
};

static inline struct qp_use *use_of(const struct qp *qp)
{
	return ATTACHED(struct qp_use, &qp->object, &jobs_key);
}

static inline bool is_waiting(enum activity activity)
{
	return activity == ACTIVITY_POLLING || activity == ACTIVITY_AWAITING_EVENT;
}

static inline bool is_not_polling(enum activity activity)
{
	return activity >= ACTIVITY_NOT_POLLING && activity <= ACTIVITY_ASLEEP;
}

/* Whether both ends send messages, and this one has made a few more requests. */
static inline bool route_leads(const struct route *route)
{
	return route->back && route->messages && route->back->messages &&
	       route->requests - route->back->requests - 1 < LARGEST_LEAD;
}

/* How long it had neither sent nor received anything when it was last looked at. */
static inline uint64_t member_quiet(const struct member *member)
{
	return time_between(member->last_progress, member->state.time);
}

/* routes.c */
void take_receive(struct member *member, const struct step *step);
/* The member at the other end of a connected QP, or NULL. */
struct member *peer_member(struct member *member, const struct qp *qp);
void free_routes(struct member *member);

/* state.c */
void take_sample(struct member *member, const struct step *step);
void count_polls(const struct step *step);
void capture_state(struct member *member, uint64_t now);
void free_state(struct member_state *state);

/* waits.c */
/* Sets each member's `waits_on`, after find_laggard(). */
void find_waits(struct job *job);
/* The one member that could send while the others cannot, or NULL. It sets each `dependency`. */
struct member *find_laggard(struct members members);
/* Keeps those of several suspects that the rest of them are not merely waiting for. */
void narrow_suspects(struct members *suspects);

/* hung.c */
void judge_hang(struct jobs *jobs, struct job *job);

/* evidence.c */
/* A finding with these members as its culprits. */
struct finding finding_against(const struct jobs *jobs, enum rule rule, struct members culprits);
void add_waits(struct finding *finding, struct members members);
void add_stack(struct finding *finding, const struct member *member);
void add_counters(struct finding *finding, const struct jobs *jobs, const char *host);
/* Reports a finding, and frees its texts. */
void report_finding(const struct jobs *jobs, struct finding *finding);
#define ADD_DETAIL(finding, label, ...) finding_set(finding_add_detail(finding, label), __VA_ARGS__)

/* stragglers.c */
/* These two must come before the member's own times are brought up to date. */
void watch_send(struct member *member, struct route *route, bool takes_receive, uint64_t now);
void watch_receive(struct member *member, uint64_t now);
void restart_window(struct job *job, uint64_t now);
void judge_stragglers(struct jobs *jobs, struct job *job);

/* paths.c */
struct device_load *device_load(struct jobs *jobs, const struct context *context);
void take_counter(struct jobs *jobs, const struct step *step);
void take_failure(struct jobs *jobs, const struct step *step);
void judge_shared_failures(struct jobs *jobs);
void judge_rails(struct jobs *jobs);
void judge_tcp(struct jobs *jobs, const struct job *job);

/* speed.c */
void time_registration(const struct step *step);
void time_completion(const struct step *step);
void judge_qp_speed(struct jobs *jobs, const struct qp *qp);
void judge_speed(struct jobs *jobs, const struct process *process);
