/* SPDX-License-Identifier: MIT */
/* -e, -Z, --qp and --rank. They choose what is shown; the rules see everything. */
#pragma once

#include "model/model.h"
#include "options.h"

bool filter_accepts(const struct options *options, const struct step *step);
bool filter_accepts_qp(const struct options *options, const char *device, uint32_t number);
/* A process without a rank has -1, which passes only if no rank was asked for. */
bool filter_accepts_rank(const struct options *options, int64_t rank);
/* For a call that has not returned. */
bool filter_accepts_call(const struct options *options, const struct process *process,
			 const struct record *entry);
/* How many empty polls of a CQ there are to show since the last call. */
uint64_t take_empty_polls(const struct options *options, const struct cq *cq);

/* A failed call, post, poll or completion, or an event that reports a failure. */
bool step_is_failure(const struct step *step);
