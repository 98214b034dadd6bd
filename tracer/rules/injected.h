/* SPDX-License-Identifier: MIT */
/* What --inject has done to the program. */
#pragma once

#include "checks.h"

/*
 * For a record with IS_INJECTED. Returns true if it is a failure, which no other rule must judge.
 */
bool check_injected(struct rules *rules, const struct step *step);
bool has_injected_failure(const struct process *process);
/* The note about the injection that put a QP into ERR, or NULL. `qp` may be NULL. */
struct finding *injected_cause(const struct qp *qp);
