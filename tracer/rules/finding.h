/* SPDX-License-Identifier: MIT */
/*
 * What the rules keep beside each finding. It is held for a moment after its creation, to take in
 * what follows from it, or to be withdrawn if events prove it wrong.
 */
#pragma once

#include "findings/finding.h"
#include "model/model.h"

enum finding_state {
	FINDING_HELD,
	FINDING_SHOWN,
	FINDING_WITHDRAWN,
};

/* A failed call that the process may get by without: see probes.c. */
struct probe {
	const struct process *process; /* NULL if the finding is none, or has been judged */
	struct link link;
	uint64_t failed_at;
	enum event_id cured_by; /* the call whose success makes up for it; 0 once one has */
	bool amid_traffic;
	bool unsupported;
	bool is_an_answer; /* the peer's program chose to refuse, which a client may expect */
};

/* A failure that has no known cause, unless its peer's process turns out to have been dying. */
struct doubt {
	uint32_t peer_process; /* its id; 0 if there is no such doubt */
	uint32_t peer_qp;
	uint64_t failed_at;
	const char *what; /* the name of the request's opcode */
};

struct finding_life {
	struct finding finding;
	enum finding_state state;
	struct link link; /* in the rules' list of all findings */
	struct link held;
	uint64_t key;
	uint32_t process_id;
	bool written;	      /* it has been found again, so its texts are complete */
	uint64_t last_posted; /* the request that it was last found for */
	uint64_t due;	      /* when it is shown */
	uint64_t count_shown;
	uint64_t flushed_shown;
	char *result;
	bool success_disproves; /* it is withdrawn if its request succeeds */
	bool success_excuses;	/* it is only a warning if its request succeeds */
	bool never_a_probe;	/* the failure is an error at once, whatever its rule */
	struct probe probe;
	struct doubt doubt;
};

/* The finding must be one that the rules created. */
static inline struct finding_life *life_of(const struct finding *finding)
{
	return (struct finding_life *)finding;
}
