/* SPDX-License-Identifier: MIT */
/* The classic commands that have files of their own. Each returns 0 or an errno. */
#pragma once

#include "driver.h"

/* regions.c */
int reg_mr(struct command *command);
int rereg_mr(struct command *command);
int alloc_mw(struct command *command);

/* qps.c */
int create_qp(struct command *command);
int modify_qp(struct command *command);
int query_qp(struct command *command);

/* transitions.c */
bool transition_is_legal(enum transport transport, enum ibv_qp_state from, enum ibv_qp_state to,
			 uint32_t mask);

/* A classic request is the extended one, preceded by the address of its response. */
static inline const void *extended_request(const struct command *command)
{
	return (const uint64_t *)command->in + !command->is_extended;
}

/* Ends a command that creates a queue: the engine serves it, unless `error` destroys it. */
int queue_finish(struct object *queue, int error);
