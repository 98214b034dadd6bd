// SPDX-License-Identifier: MIT
/*
 * Failing a completion. The request has really been carried out, and only its status changes. The
 * QP then really goes to ERR, so the provider flushes what is left and the peer gets no more
 * answers.
 */
#include <stdlib.h>

#include "../symbols.h"
#include "ibvtrace/request.h"
#include "inject.h"

IMPORT(ibv_modify_qp, "IBVERBS_1.1");

/* It only grows, so it is read without the lock. An entry is reused when its struct object is. */
static struct failed_qp *failed_qps;

static struct failed_qp *entry_for(const struct object *qp)
{
	struct failed_qp *entry = load_acquire(failed_qps);

	while (entry && entry->object != qp)
		entry = entry->next;
	return entry;
}

struct failed_qp *failed_qp(const struct object *qp)
{
	struct failed_qp *entry = entry_for(qp);

	return entry && entry->serial == qp->serial ? entry : NULL;
}

static void note_failed(const struct object *qp)
{
	struct saved_state saved_state = tracer_lock();
	struct failed_qp *entry = entry_for(qp);

	if (!entry && (entry = malloc(sizeof(*entry)))) {
		*entry = (struct failed_qp){ failed_qps, qp };
		store_release(failed_qps, entry);
	}
	if (entry && entry->serial != qp->serial)
		*entry = (struct failed_qp){ entry->next, qp, qp->serial };
	if (entry)
		entry->is_in_error = true;
	tracer_unlock(saved_state);
}

void inject_reset(const struct object *qp)
{
	struct failed_qp *failed = failed_qp(qp);

	if (failed) {
		failed->is_in_error = false;
		failed->flushed_sides = 0;
	}
}

void fail_qp(struct object *object)
{
	struct ibv_qp *qp = (struct ibv_qp *)object->pointer;
	struct saved_state saved_state = save_state();
	typeof(&ibv_modify_qp) modify = imported(ibv_modify_qp);

	if (modify && object->kind == KIND_QP && !object->by_firmware) {
		/* An adapter does not update the program's copy of the state. */
		const enum ibv_qp_state state = qp->state;

		note_failed(object);
		self.state = THREAD_QUIET;
		modify(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR }, IBV_QP_STATE);
		self.state = THREAD_BUSY;
		qp->state = state;
	}
	restore_state(saved_state);
}

bool inject_completion(struct object *qp, struct ibv_wc *wc, enum queue_side side)
{
	if (!object_alive(qp))
		return false;

	struct failed_qp *failed = failed_qp(qp);

	if (wc->status)
		return failed && failed->is_in_error;

	/* What followed the failed request, and is in the CQ already, would have been flushed. */
	if (failed && failed->flushed_sides & 1 << side) {
		wc->status = IBV_WC_WR_FLUSH_ERR;
		wc->vendor_err = 0;
		return true;
	}

	const struct fault fault = fault_for(EVENT_completion, EVENT_completion, qp);

	fault_wait(fault.delay);
	if (!fault.status)
		return fault.delay;
	wc->status = fault.status;
	wc->vendor_err = 0;
	if (!qp_type_is(qp->qp_type, QP_SURVIVES_ERRORS)) {
		fail_qp(qp);
		if ((failed = failed_qp(qp)))
			failed->flushed_sides |= 1 << side;
	}
	return true;
}
