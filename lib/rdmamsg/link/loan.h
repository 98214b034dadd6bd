/* SPDX-License-Identifier: MIT */
/*
 * Large slots, which the connections of a process borrow while they need them. Each connection has
 * its own protection domain, and the kernel counts every registration of a page against the limit.
 * So what they share is an allowance of locked memory, and a loan is registered afresh.
 */
#pragma once

#include "link/verbs.h"

/* SLOTS large slots, for one direction of one connection. All zeroes is no loan. */
struct loan {
	struct ibv_mr *mr;
	bool was_used;	 /* since loan_idle_time() last looked */
	bool was_denied; /* by the kernel, which is not asked again before loan_idle_time() */
	uint64_t idle_at;
};

/* Reads the limit, which the program may have changed. */
void loans_read_limit(void);
/* Whether so much is lent that idle loans must come back. */
bool loans_are_scarce(void);

/* Returns whether the loan is held now. */
bool loan_try(struct loan *loan, struct ibv_pd *pd);
/* The same, beyond the allowance if need be. Returns 0 or an error. */
int loan_demand(struct loan *loan, struct ibv_pd *pd);
/* When the loan will count as idle, unless it is used again. */
uint64_t loan_idle_time(struct loan *loan, uint64_t now);
/* The device must have finished with it. */
void loan_return(struct loan *loan);
