/* SPDX-License-Identifier: MIT */
/* From the program's objects to ours: as they are created, or else at first sight. */
#pragma once

#include <rdma/rdma_cma.h>

#include "objects.h"

// clang-format off
#define KIND_OF(pointer) _Generic((pointer),            \
	struct ibv_context *: KIND_CONTEXT,             \
	struct ibv_pd *: KIND_PD,                       \
	struct ibv_mr *: KIND_MR,                       \
	struct ibv_mw *: KIND_MW,                       \
	struct ibv_dm *: KIND_DM,                       \
	struct ibv_td *: KIND_TD,                       \
	struct ibv_xrcd *: KIND_XRCD,                   \
	struct ibv_comp_channel *: KIND_CHANNEL,        \
	struct ibv_cq *: KIND_CQ,                       \
	struct ibv_qp *: KIND_QP,                       \
	struct ibv_srq *: KIND_SRQ,                     \
	struct ibv_wq *: KIND_WQ,                       \
	struct ibv_rwq_ind_table *: KIND_IND_TABLE,     \
	struct ibv_ah *: KIND_AH,                       \
	struct ibv_flow *: KIND_FLOW,                   \
	struct ibv_flow_action *: KIND_ACTION,          \
	struct ibv_counters *: KIND_COUNTERS,           \
	struct rdma_event_channel *: KIND_CM_CHANNEL,   \
	struct rdma_cm_id *: KIND_CM_ID)
// clang-format on

/* A CQ, QP, SRQ and WQ each start with their context. */
static inline struct ibv_context *context_of(const void *queue)
{
	return *(struct ibv_context *const *)queue;
}

/* What a create call knows that the object itself does not tell. */
struct queue_shape {
	struct ibv_qp_cap cap; /* zeroes if unknown */
	uint32_t send_ops;
	uint8_t qp_type; /* 0 for what the QP itself says */
	bool signal_all;
	bool extended;	     /* it is a struct ibv_cq_ex */
	bool maybe_extended; /* it comes from a call whose options we do not know */
	bool unmatched;
	bool adopted;

	/* The pointer is an opaque handle and no verbs struct, so the rest is given too. */
	bool by_firmware;
	uint32_t number;
	uint32_t pd; /* a serial */
	struct object *context;
	struct object *send_cq;
	struct object *recv_cq;
	struct object *srq;
};

/* Starts to track an object, and patches it. `shape` may be NULL. Returns NULL if memory is out. */
struct object *track(enum kind kind, void *pointer, const struct queue_shape *given);

static inline bool modify_resets(const ibv_modify_qp_event *event)
{
	return record_has(&event->head.record, IBV_QP_STATE) && event->qp_state == IBV_QPS_RESET;
}

/* Takes in a modify that has succeeded, and patches the QP again. */
void track_qp_modified(struct object *qp, const ibv_modify_qp_event *event);

struct object *object_get_slowly(enum kind kind, void *pointer);

/* Adopts an object that is unknown; may return one that was destroyed. NULL for NULL. */
ALWAYS_INLINE struct object *object_get(enum kind kind, void *pointer)
{
	struct object *object = object_find(kind, pointer);

	return object_alive(object) ? object : object_get_slowly(kind, pointer);
}

ALWAYS_INLINE uint32_t serial_of(const struct object *object)
{
	return object ? object->serial : 0;
}

#define object_of(pointer) object_get(KIND_OF(pointer), pointer)
