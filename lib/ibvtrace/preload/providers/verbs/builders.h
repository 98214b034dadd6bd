/* SPDX-License-Identifier: MIT */
/*
 * The requests of the ibv_wr_*() calls, as they are put together. ibv_wr_complete() publishes them.
 * The provider's own lock, held from start to complete, guards all of this.
 */
#pragma once

#include "../../patch.h"
#include "../../publish/request.h"

/* Its SGEs follow it. The objects that it names are looked up only when it is published. */
struct staged {
	struct request request;
	struct site site;
	struct ibv_ah *ah;
	struct ibv_mw *mw;
	struct ibv_mr *mr;
	bool has_length; /* it has inline data besides its SGEs, so their sum is not its length */
};

/* What follows wr_atomic_write in struct ibv_qp_ex, from rdma-core 45 on. */
struct newer_builders {
	void (*wr_flush)(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, size_t length,
			 uint8_t type, uint8_t level);
};

/* What object->patched is for an extended QP. */
struct qp_ex_state {
	struct ibv_qp_ex saved;
	struct newer_builders newer;
	struct object *object;
	size_t capacity; /* of object->scratch, which holds the requests */
	size_t used;
	size_t current; /* where the last request starts */
	uint32_t count;
	bool has_data;	  /* the last request has got its SGEs */
	bool incomplete;  /* some request is not among them */
	void *vendor[16]; /* room for what a vendor's hooks replace in its own table of builders */
};

ALWAYS_INLINE struct qp_ex_state *state_of(struct ibv_qp_ex *qp)
{
	struct object *object = object_find(KIND_QP, qp);

	return likely(object && object->patched) ? object->patched : patched_state(KIND_QP, qp);
}

bool grow_scratch(struct qp_ex_state *state, size_t size);

ALWAYS_INLINE bool make_room(struct qp_ex_state *state, size_t size)
{
	return likely(size <= state->capacity) || grow_scratch(state, size);
}

ALWAYS_INLINE struct staged *staged_at(const struct qp_ex_state *state, size_t offset)
{
	return (struct staged *)((char *)state->object->scratch + offset);
}

/* Takes what is set for a request that has no room. It is never read. */
extern struct staged staged_nowhere __attribute__((visibility("hidden")));

/* The request that setters apply to. */
ALWAYS_INLINE struct staged *staged_last(const struct qp_ex_state *state)
{
	return state->count && !state->incomplete ? staged_at(state, state->current) :
						    &staged_nowhere;
}

/* Begins a request. It must be inlined into the hook, whose caller is the call site. */
ALWAYS_INLINE struct staged *stage(struct qp_ex_state *state, const struct ibv_qp_ex *qp,
				   unsigned int opcode, uint32_t rkey, uint64_t remote_addr)
{
	if (!make_room(state, state->used + sizeof(struct staged)))
		return &staged_nowhere;

	struct staged *staged = staged_at(state, state->used);
	struct request *request = &staged->request;

	request->parts = likely(state->object->connected) ?
				 wr_info(opcode).parts :
				 wr_parts(opcode, state->object->qp_type);
	if (request->parts & RARE_PARTS)
		*staged = (struct staged){ .request.parts = request->parts };
	request->wr_id = qp->wr_id;
	staged->has_length = false;
	staged->site = THIS_SITE;
	request->num_sge = 0;
	request->wr_api = true;
	request->opcode = opcode;
	/* Whether data is inline is up to the setter. */
	request->send_flags = qp->wr_flags & ~IBV_SEND_INLINE;
	request->rkey = rkey;
	request->remote_addr = remote_addr;
	state->current = state->used;
	state->used += sizeof(*staged);
	state->count++;
	state->has_data = false;
	return staged;
}

/* Returns room for the SGEs of the last request, or NULL. */
ALWAYS_INLINE struct ibv_sge *stage_data(struct qp_ex_state *state, size_t count,
					 unsigned int flags)
{
	/* This is data for a request that we did not see begin, from a builder that is newer. */
	if (unlikely(!state->count || state->has_data))
		state->incomplete = true;

	bool readable = count <= UINT8_MAX;
	size_t size = readable ? count * sizeof(struct ibv_sge) : 0;

	if (state->incomplete || !make_room(state, state->used + size))
		return NULL;

	struct staged *staged = staged_at(state, state->current);

	staged->request.num_sge = count < INT32_MAX ? (int)count : INT32_MAX;
	staged->request.send_flags |= flags;
	state->used += size;
	state->has_data = true;
	return readable ? (struct ibv_sge *)(staged + 1) : NULL;
}

ALWAYS_INLINE void stage_sge(struct qp_ex_state *state, struct ibv_sge sge, unsigned int flags)
{
	struct ibv_sge *place = stage_data(state, 1, flags);

	if (place)
		*place = sge;
}
