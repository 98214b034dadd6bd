/* SPDX-License-Identifier: MIT */
/* Each send as it ends, for the timeline and for captures: unsignaled and unfinished ones too. */
#pragma once

#include "model.h"

enum send_end {
	SEND_COMPLETED,
	SEND_IMPLIED, /* unsignaled, and a later request has completed */
	SEND_UNFINISHED,
};

struct finished_send {
	const struct request *request;
	uint32_t psns; /* how many it takes */
	enum send_end end;
	int status;
	uint64_t ended;
};

static inline bool send_succeeded(const struct finished_send *send)
{
	return !send->status && send->end != SEND_UNFINISHED;
}

typedef void finished_function(void *context, const struct qp *qp,
			       const struct finished_send *send);

/* Calls `finished` for each send that a step has ended. It must be given every step. */
void finish_sends(const struct step *step, finished_function *finished, void *context);
/* Calls it for those that are outstanding when the records end. */
void finish_all_sends(const struct model *model, finished_function *finished, void *context);
