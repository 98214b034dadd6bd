/* SPDX-License-Identifier: MIT */
/*
 * How ibvtrace hands --inject to the preload, which knows no names. The variable holds items that
 * end in ';', each a letter and then numbers in hex:
 *
 *   i EVENT ACTION VALUE FIRST STEP CHANCE SEED     an injection
 *   r FIRST LAST                                    ranks to which they are limited
 *   q NUMBER DEVICE                                 a QP to which they are; DEVICE may be empty
 */
#pragma once

#include "segment.h"

#define MOST_INJECTIONS 64
#define MOST_INJECTED_QPS 64
#define CERTAIN (1ULL << 32)

enum injection_action {
	INJECT_ERROR,  /* the value is an errno */
	INJECT_STATUS, /* an enum ibv_wc_status */
	INJECT_DELAY,  /* nanoseconds */
	INJECT_EVENT,  /* an enum ibv_event_type */
	INJECT_ACTIONS,
};

struct injection {
	uint64_t event;
	uint64_t action;
	uint64_t value;
	uint64_t first;	 /* the first occurrence that is chosen, counted from 1 */
	uint64_t step;	 /* to the next one; 0 if there is no other */
	uint64_t chance; /* of each chosen occurrence, out of CERTAIN */
	uint64_t seed;
};

static inline bool event_ends_qp(int type)
{
	return type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR ||
	       type == IBV_EVENT_QP_ACCESS_ERR;
}
