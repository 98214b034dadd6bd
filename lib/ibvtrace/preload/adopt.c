// SPDX-License-Identifier: MIT
/* Objects that were created before a fork, or through a call that we do not see. */
#include "facts.h"
#include "ring.h"
#include "track.h"

static void publish(struct object *object, enum event_id id, struct call_record *head, size_t size)
{
	head->record.event = id;
	head->record.phase = PHASE_RETURN;
	head->record.depth = self.depth;
	head->result = (int64_t)(uintptr_t)object->pointer;
	publish_fact(&head->record, size, NULL, 0, &object->kept);
}

static void adopt_context(struct object *object, struct ibv_context *context)
{
	adopted_context_event event = { .context = object->serial };

	memcpy(event.device, context->device->name, sizeof(event.device));
	publish_device(object, context);
	publish(object, EVENT_adopted_context, &event.head, sizeof(event));
}

static void adopt_pd(struct object *object, struct ibv_pd *pd)
{
	adopted_pd_event event = { .context = serial_of(object_of(pd->context)),
				   .pd = object->serial };

	publish(object, EVENT_adopted_pd, &event.head, sizeof(event));
}

static void adopt_mr(struct object *object, struct ibv_mr *mr)
{
	adopted_mr_event event = {
		.head.record.present = HAS_ADDR | HAS_ATTRIBUTES,
		.pd = serial_of(object_of(mr->pd)),
		.addr = (uintptr_t)mr->addr,
		.length = mr->length,
		.mr = object->serial,
		.lkey = mr->lkey,
		.rkey = mr->rkey,
	};

	publish(object, EVENT_adopted_mr, &event.head, sizeof(event));
}

static void adopt_cq(struct object *object, struct ibv_cq *cq)
{
	adopted_cq_event event = {
		.context = serial_of(object_of(cq->context)),
		.channel = serial_of(object_of(cq->channel)),
		.cq = object->serial,
		.granted_cqe = cq->cqe,
	};

	publish(object, EVENT_adopted_cq, &event.head, sizeof(event));
}

static void adopt_qp(struct object *object, struct ibv_qp *qp)
{
	adopted_qp_event event = {
		.context = serial_of(object_of(qp->context)),
		.pd = qp->qp_type == IBV_QPT_XRC_RECV ? 0 : serial_of(object_of(qp->pd)),
		.qp_type = object->qp_type,
		.send_cq = serial_of(object->send_cq),
		.recv_cq = serial_of(object->recv_cq),
		.srq = serial_of(object->srq),
		.qp = object->serial,
		.qp_num = qp->qp_num,
	};

	publish(object, EVENT_adopted_qp, &event.head, sizeof(event));
}

static void adopt_srq(struct object *object, struct ibv_srq *srq)
{
	adopted_srq_event event = {
		.context = serial_of(object_of(srq->context)),
		.pd = serial_of(object_of(srq->pd)),
		.srq = object->serial,
	};

	publish(object, EVENT_adopted_srq, &event.head, sizeof(event));
}

static void publish_adoption(struct object *object, void *pointer)
{
	switch (object->kind) {
	case KIND_CONTEXT:
		adopt_context(object, pointer);
		break;
	case KIND_PD:
		adopt_pd(object, pointer);
		break;
	case KIND_MR:
		adopt_mr(object, pointer);
		break;
	case KIND_CQ:
		adopt_cq(object, pointer);
		break;
	case KIND_QP:
		adopt_qp(object, pointer);
		break;
	case KIND_SRQ:
		adopt_srq(object, pointer);
		break;
	default:
		break;
	}
}

/* librdmacm frees and creates ids itself, so there an old address is no sign of a stale pointer. */
static bool stays_destroyed(enum kind kind)
{
	return kind == KIND_CM_ID ? !self.depth : !kind_was_adopted(kind);
}

struct object *object_get_slowly(enum kind kind, void *pointer)
{
	if (!pointer)
		return NULL;

	struct object *object = object_find_surely(kind, pointer);

	if (object_alive(object) || (object && !object->alive_in && stays_destroyed(kind)))
		return object;

	struct saved_state saved_state = save_state();
	bool inherited = object && object->alive_in;

	/* Whether sends are signaled by default is not known, so nor is what is outstanding. */
	object = track(kind, pointer,
		       &(struct queue_shape){ .qp_type = inherited ? object->qp_type : 0,
					      .maybe_extended = !inherited,
					      .unmatched = kind == KIND_QP,
					      .adopted = true });
	if (object)
		publish_adoption(object, pointer);
	restore_state(saved_state);
	return object;
}
