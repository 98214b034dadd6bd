/* SPDX-License-Identifier: MIT */
/* --inject. Call these only if `tracer.injects`, and with the thread in THREAD_BUSY. */
#pragma once

#include "../objects.h"
#include "ibvtrace/injection.h"

/* What is to happen to one call, post or completion. */
struct fault {
	int error;
	int status;
	uint64_t delay;
};

/* plan.c. Counts an occurrence, and raises any event that is due. `qp` may be NULL. */
struct fault fault_for(enum event_id event, enum event_id alias, struct object *qp);
bool plan_raises_events(void);
/* The thread leaves THREAD_BUSY meanwhile. */
void fault_wait(uint64_t delay);

/* completions.c. Changes a completion if it is its turn, and returns whether it is our doing. */
bool inject_completion(struct object *qp, struct ibv_wc *wc, enum queue_side side);
void inject_reset(const struct object *qp);

/* A QP that we have moved to ERR. */
struct failed_qp {
	struct failed_qp *next;
	const struct object *object;
	uint32_t serial;
	uint32_t unacked_events; /* of ours, which libibverbs must not count */
	uint8_t flushed_sides;	 /* a bit for each queue whose successes are turned into flushes */
	bool is_in_error;	 /* it has not been reset since */
};

/* NULL if we have never failed it. */
struct failed_qp *failed_qp(const struct object *qp);
/* Moves a QP to ERR behind the program's back, as an adapter does. */
void fail_qp(struct object *qp);

/* events.c */
void raise_event(enum ibv_event_type type, struct object *qp);
/* These bracket a call that may pass a context's `async_fd` to the kernel. `closed` may be NULL. */
void events_before_call(const struct ibv_context *closed);
void events_after_call(void);
/* These two are for the hooks of the real calls, and need no THREAD_BUSY. */
int inject_get_async_event(bool *is_injected, struct ibv_context *context,
			   struct ibv_async_event *event, typeof(ibv_get_async_event) *real_call);
/* Returns true if the event was injected, and so is not for libibverbs to count. */
bool inject_takes_ack(const struct ibv_async_event *event);
