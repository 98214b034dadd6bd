/* The calls that give the program the memory of queues, so that it can drive them itself. */
#pragma once

#include "../call.h"

/* The queues whose memory a call hands out; NULL for the others. */
struct exposed {
	struct ibv_qp *qp;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_wq *wq;
	struct object *objects[4];
};

/* The structs and type bits of libmlx4 and libmlx5 agree as far as this reads them. */
#define EXPOSED(obj, type)                                                                     \
	{                                                                                      \
		.qp = (type)&1 ? (obj)->qp.in : NULL, .cq = (type)&2 ? (obj)->cq.in : NULL,    \
		.srq = (type)&4 ? (obj)->srq.in : NULL, .wq = (type)&8 ? (obj)->rwq.in : NULL, \
	}

void expose_begin(struct call *call, struct exposed *queues);
int expose_end(struct call *call, const struct exposed *queues, int status);
