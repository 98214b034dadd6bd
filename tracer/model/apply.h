/* SPDX-License-Identifier: MIT */
/* Inside the model: each file applies the records about its own subject. */
#pragma once

#include "model.h"

/* lifetime.c */
void *object_add(struct process *process, enum kind kind, uint32_t serial);

/* Creates the object if it is not yet known. Returns NULL for serial 0. */
static inline void *object_get(struct process *process, enum kind kind, uint32_t serial)
{
	return !serial				     ? NULL :
	       process_object(process, kind, serial) ?:
						       object_add(process, kind, serial);
}

void apply_lifetime(struct step *step);
void forget_old_objects(struct model *model, struct process *process);
void free_objects(struct model *model, struct process *process);

/* devices.c */
void apply_device(struct step *step);
void free_context(struct context *context);

/* regions.c */
void apply_memory(struct step *step);
void apply_window_request(struct step *step);
void invalidate_key(struct process *process, uint32_t context, uint32_t rkey,
		    const struct record *by);
void free_region(struct region *region);
uint32_t root_domain(const struct process *process, uint32_t pd);

/* qps.c */
void apply_queues(struct step *step);
void stop_qp(struct qp *qp, int state, const struct record *by);
void retire_qp(struct model *model, struct qp *qp);
void retire_cq(struct cq *cq);
void retire_channel(struct channel *channel);
void free_qp(struct model *model, struct qp *qp);
void free_cq(struct cq *cq);

/* peers.c */
void index_qp(struct model *model, struct qp *qp, bool inherited);
void unindex_qp(struct model *model, struct qp *qp);
void link_peers(struct qp *qp, struct qp *other, bool counted);
void pair_qp(const struct model *model, struct qp *qp);
/* Records that the QP's peer, if it stays as it is, can no longer have its messages counted. */
void leave_peer(const struct qp *qp);
void unpair_qp(struct qp *qp);

/* requests.c */
void apply_post(struct step *step);
void apply_refusal(struct step *step);
void apply_events(struct step *step);

/* finished.c */
void assign_psns(struct qp *qp, struct request *request);

/* connections.c */
void apply_connection(struct step *step);
void forget_connection(struct model *model, const struct cm_id *id);
void leave_groups(struct model *model, const struct object *member);

static inline bool step_succeeded(const struct step *step)
{
	return step->record->phase == PHASE_RETURN && !record_failed(step->record);
}
