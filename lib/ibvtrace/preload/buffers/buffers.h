/* SPDX-License-Identifier: MIT */
/*
 * --buffers: following the pages under MRs, and the contents of the buffers that requests own. Call
 * these only if `tracer.checks_buffers`, and with the thread in THREAD_BUSY. They keep errno.
 */
#pragma once

#include "../objects.h"
#include "ibvtrace/request.h"

/* `iova` is the address by which requests name the first byte. */
void buffers_registered(const struct object *object, const struct ibv_mr *mr, uint64_t iova,
			unsigned int access);
/* The MR is about to be deregistered or changed. */
void buffers_deregistered(const struct ibv_mr *mr);

/* Call this before the provider gets the request, which has `number` in its queue. */
void buffers_posted(struct object *owner, enum queue_side side, uint64_t number,
		    const struct request *request, struct site site);
/* `number` is that of the request, or 0 if it is not known. */
void buffers_completed(struct object *qp, const completion_event *completion, uint64_t number);
/* Looks for changes in posted receives. Call it before a send, which may fill one, is published. */
void buffers_look(void);
/* The program found a CQ empty. This alone enters THREAD_BUSY itself. */
void buffers_idle(void);
