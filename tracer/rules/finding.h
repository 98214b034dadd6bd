/*
 * What the rules keep beside each finding. It is held for a moment after it is made, to take in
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

struct finding_life {
	struct finding finding;
	enum finding_state state;
	struct link link; /* among all */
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
	bool success_excuses;	/* it is then only a warning */
	enum event_id cured_by; /* a failure that the success of this call makes up for */
};

/* Only for findings that the rules have made. */
static inline struct finding_life *life_of(const struct finding *finding)
{
	return (struct finding_life *)finding;
}
