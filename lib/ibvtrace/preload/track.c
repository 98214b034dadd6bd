// SPDX-License-Identifier: MIT
#include "track.h"

#include "ibvtrace/semantics.h"
#include "patch.h"
#include "queue.h"

/* A request with more SGEs than this and than its queue allows may not really have them. */
#define PLAUSIBLE_SGES 16

static uint16_t readable_sges(uint32_t granted)
{
	if (!granted || granted > UINT8_MAX)
		return UINT8_MAX;
	return granted > PLAUSIBLE_SGES ? granted : PLAUSIBLE_SGES;
}

/* Completes a shape from the members of a verbs CQ, QP, SRQ or WQ. */
static void read_queue(struct queue_shape *shape, enum kind kind, void *pointer)
{
	struct ibv_qp *qp = pointer;

	shape->context = object_of(context_of(pointer));
	if (kind == KIND_WQ)
		shape->number = ((struct ibv_wq *)pointer)->wq_num;
	if (kind != KIND_QP)
		return;
	shape->number = qp->qp_num;
	shape->qp_type = shape->qp_type ?: qp->qp_type;
	/* The receiving end of XRC has no queues, and its other members are not set. */
	if (qp->qp_type == IBV_QPT_XRC_RECV)
		return;
	shape->pd = serial_of(object_of(qp->pd));
	shape->send_cq = object_of(qp->send_cq);
	shape->recv_cq = object_of(qp->recv_cq);
	shape->srq = object_of(qp->srq);
}

static bool is_unmatched(const struct object *cq)
{
	return cq && cq->unmatched;
}

/*
 * A depth of 0 is unknown in verbs, but a firmware command says by it that there is no such ring.
 */
static int64_t depth_of(const struct queue_shape *shape, uint32_t depth)
{
	return shape->by_firmware && !depth ? -1 : (int64_t)depth;
}

static void describe_queue(struct object *object, const struct queue_shape *shape)
{
	bool has_queues = object->kind != KIND_CQ && shape->qp_type != IBV_QPT_XRC_RECV &&
			  shape->qp_type != VENDOR_QPT_DCT;

	object->qp_type = shape->qp_type;
	object->connected = qp_type_is(shape->qp_type, QP_CONNECTED);
	object->max_send_sge = readable_sges(shape->cap.max_send_sge);
	object->max_recv_sge = readable_sges(shape->cap.max_recv_sge);
	object->send_cq = shape->send_cq;
	object->recv_cq = shape->recv_cq;
	object->srq = shape->srq;
	object->pd = shape->pd;
	object->unmatched |= is_unmatched(object->send_cq) || is_unmatched(object->recv_cq);
	live_state_create(
		object,
		has_queues && object->kind == KIND_QP ? depth_of(shape, shape->cap.max_send_wr) :
							-1,
		has_queues && !object->srq ? depth_of(shape, shape->cap.max_recv_wr) : -1);
	object->live->send.signal_all = shape->signal_all;
	if (object->srq && object->unmatched)
		object->srq->live->recv.untracked = 1;
}

static bool describe_context(struct object *object, struct ibv_context *context)
{
	struct context_state *state = patch_storage(object, sizeof(*state));

	if (state) {
		memcpy(state->device, context->device->name, sizeof(state->device) - 1);
		state->verbs = context;
		state->ports_digest = 0;
	}
	return state;
}

/* Creating or modifying a QP gives the provider a chance to rewrite its context's tables too. */
static void patch_qp(struct object *qp)
{
	struct object *context = object_of(qp->context->verbs);

	if (context && context->patched)
		patch_object(context);
	patch_object(qp);
}

struct object *track(enum kind kind, void *pointer, const struct queue_shape *given)
{
	bool is_queue = kind == KIND_CQ || kind == KIND_QP || kind == KIND_SRQ || kind == KIND_WQ;
	struct queue_shape shape = given ? *given : (struct queue_shape){ 0 };
	struct object *object = object_new(kind, pointer);

	if (!object)
		return NULL;
	if (is_queue && !shape.by_firmware)
		read_queue(&shape, kind, pointer);
	object->context = shape.context ? shape.context->patched : NULL;
	object->number = shape.number;
	object->send_ops = shape.send_ops;
	object->adopted = shape.adopted;
	object->unmatched = shape.unmatched;
	object->extended = shape.extended;
	object->maybe_extended = shape.maybe_extended;
	object->by_firmware = shape.by_firmware;
	if (is_queue && object->context)
		describe_queue(object, &shape);
	if (kind == KIND_CHANNEL) {
		object->number = ((struct ibv_comp_channel *)pointer)->fd;
		live_state_create(object, -1, -1);
	}
	object = object_insert(object);

	/* The hooks of a queue need its context's saved functions. */
	if (shape.by_firmware || (is_queue && !object->context) ||
	    (kind == KIND_CONTEXT && !describe_context(object, pointer)))
		return object;
	if (kind == KIND_QP)
		patch_qp(object);
	else
		patch_object(object);
	return object;
}

void track_qp_modified(struct object *qp, const ibv_modify_qp_event *event)
{
	if (record_has(&event->head.record, IBV_QP_PORT))
		qp->port = event->port_num;
	if (record_has(&event->head.record, IBV_QP_ACCESS_FLAGS))
		qp->access = event->qp_access_flags;
	if (modify_resets(event)) {
		struct saved_state saved_state = tracer_lock();

		keep_trim(&qp->kept, 1);
		keep_trim(&qp->facts, 0);
		tracer_unlock(saved_state);
		queues_reset(qp);
	}
	if (qp->context && !qp->by_firmware)
		patch_qp(qp);
}
