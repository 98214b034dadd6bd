/* SPDX-License-Identifier: MIT */
/* The calls that give the program the memory of queues, so that it can drive them itself. */
#pragma once

#include "../call.h"

enum {
	EXPOSED_WQ,
	EXPOSED_SRQ,
	EXPOSED_CQ,
	EXPOSED_QP,
	EXPOSED_KINDS,
};

/* The queues whose memory a call hands out; NULL for the others. */
struct exposed {
	struct ibv_qp *qp;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_wq *wq;
	struct object *objects[EXPOSED_KINDS];
};

/* The structs and type bits of libmlx4 and libmlx5 agree as far as this reads them. */
#define EXPOSED(obj, type)                                                                     \
	{                                                                                      \
		.qp = (type)&1 ? (obj)->qp.in : NULL, .cq = (type)&2 ? (obj)->cq.in : NULL,    \
		.srq = (type)&4 ? (obj)->srq.in : NULL, .wq = (type)&8 ? (obj)->rwq.in : NULL, \
	}

void expose_begin(struct call *call, struct exposed *queues);

/*
 * Call got_status() first. Returns whether the call succeeded and is traced. If its record has
 * IS_DIRECT, the hook must then call direct_add() for each queue.
 */
bool expose_end(struct call *call, const struct exposed *queues);
