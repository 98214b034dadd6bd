// SPDX-License-Identifier: MIT
/* Queues as they are created and modified. */
#include "apply.h"

static void describe_qp(struct step *step, struct qp *qp)
{
	const ibv_create_qp_event *event = (const void *)step->record;
	struct cq *send_cq = object_get(step->process, KIND_CQ, event->send_cq);
	struct cq *recv_cq = object_get(step->process, KIND_CQ, event->recv_cq);
	bool seen = !(step->info->classes & (CLASS_ADOPTED | CLASS_FOREIGN));

	qp->number = event->qp_num;
	qp->type = event->qp_type;
	qp->pd = root_domain(step->process, event->pd);
	qp->send_cq = event->send_cq;
	qp->recv_cq = event->recv_cq;
	qp->srq = event->srq;
	qp->has_dc_key = record_has(step->record, HAS_DC_KEY);
	qp->dc_key = event->dc_key;
	qp->signal_all = event->sq_sig_all;
	qp->caps_known = record_has(step->record, HAS_ATTRIBUTES);
	qp->send.depth = event->granted_send_wr;
	qp->send.max_sge = event->granted_send_sge;
	qp->recv.depth = event->granted_recv_wr;
	qp->recv.max_sge = event->granted_recv_sge;
	qp->max_inline_data = event->granted_inline_data;
	qp->state = seen ? IBV_QPS_RESET : IBV_QPS_UNKNOWN;
	qp->state_set = qp->object.created;
	qp->send.uncertain = qp->recv.uncertain = !seen;
	if (send_cq)
		list_append(&send_cq->senders, &qp->sender);
	if (recv_cq)
		list_append(&recv_cq->receivers, &qp->receiver);
	index_qp(step->model, qp,
		 step->info->classes & CLASS_ADOPTED && !step->process->kernel_view);
}

/*
 * Its unpolled completions go with it, and so do the SRQ's receives that they were for:
 * __mlx5_cq_clean() in rdma-core's providers/mlx5/cq.c.
 */
static void leave_srq(struct qp *qp)
{
	struct queue *shared = qp->srq ? qp_receive_queue(qp) : NULL;
	bool unused = qp->state < IBV_QPS_RTR;
	bool all_polled = qp->peer && qp->counted && qp->peer->messages == qp->receives_done;

	if (shared && !unused && !all_polled)
		shared->uncertain = true;
}

static void empty_queues(struct model *model, struct qp *qp)
{
	qp->send.removed = model->follows_sends ? &model->removed : NULL;
	queue_clear(&qp->send);
	queue_clear(&qp->recv);
}

void retire_qp(struct model *model, struct qp *qp)
{
	struct cq *send_cq = process_object(qp->object.process, KIND_CQ, qp->send_cq);
	struct cq *recv_cq = process_object(qp->object.process, KIND_CQ, qp->recv_cq);

	if (send_cq)
		list_leave(&send_cq->senders, &qp->sender);
	if (recv_cq)
		list_leave(&recv_cq->receivers, &qp->receiver);
	leave_srq(qp);
	empty_queues(model, qp);
}

void free_qp(struct model *model, struct qp *qp)
{
	qp->send.removed = qp->recv.removed = NULL;
	queue_clear(&qp->send);
	queue_clear(&qp->recv);
	if (is_alive(&qp->object))
		retire_qp(model, qp);
	unpair_qp(qp);
	unindex_qp(model, qp);
}

void retire_cq(struct cq *cq)
{
	struct channel *channel = process_object(cq->object.process, KIND_CHANNEL, cq->channel);

	if (channel)
		list_leave(&channel->cqs, &cq->on_channel);
}

void retire_channel(struct channel *channel)
{
	list_leave(&channel->object.process->channels, &channel->in_process);
	while (channel->cqs.first)
		list_remove(&channel->cqs, channel->cqs.first);
}

void free_cq(struct cq *cq)
{
	retire_cq(cq);
	while (cq->senders.first)
		list_remove(&cq->senders, cq->senders.first);
	while (cq->receivers.first)
		list_remove(&cq->receivers, cq->receivers.first);
}

void stop_qp(struct qp *qp, int state, const struct record *by)
{
	if (qp->stopped.time && state != IBV_QPS_RESET)
		return;
	qp->stopped = mark_of(by);
	qp->stopped_state = state;
}

/* The peer stays paired with it, to learn why its sends fail, until the QP is set up again. */
static void reset_qp(struct model *model, struct qp *qp, const struct record *by)
{
	/* Soft-RoCE leaves them in the CQ: rxe_qp_reset() in Linux's sw/rxe/rxe_qp.c. */
	if (qp->state == IBV_QPS_ERR || qp->failed_at) {
		qp->unpolled_flushes[false] += qp->recv.outstanding;
		qp->unpolled_flushes[true] += qp->send.outstanding;
	}
	leave_srq(qp);
	leave_peer(qp);
	if (qp->state != IBV_QPS_RESET) {
		qp->discarded[false] = qp->recv.outstanding;
		qp->discarded[true] = qp->send.outstanding;
	}
	qp->reset = mark_of(by);
	empty_queues(model, qp);
	qp->mask = qp->psns_used = 0;
	qp->failed_at = qp->failure = 0;
	qp->sends_done = qp->messages = qp->messages_done = qp->receives = qp->receives_done = 0;
	qp->addressed = qp->sending = (struct mark){ 0 };
	qp->counted = qp->had_peer = qp->carried_over = false;
	qp->stray_sender = 0;
	qp->failed_receive = (struct request){ 0 };
}

static void copy_attributes(struct qp *qp, const struct step *step)
{
	const size_t start = offsetof(ibv_modify_qp_event, qp_state);

	for (const struct field *field = step->info->fields; field->name; field++) {
		if (field->offset >= start && field->offset < start + sizeof(qp->attributes) &&
		    record_has(step->record, field->present))
			memcpy((char *)&qp->attributes + field->offset - start,
			       field_data(step->record, field), field->type->size);
	}
	qp->mask |= step->record->present & ~HAS_NEW_QP_NUM;
}

static void modify_qp(struct step *step, struct qp *qp)
{
	const ibv_modify_qp_event *event = (const void *)step->record;
	bool moves = record_has(step->record, IBV_QP_STATE);
	bool stops = moves && (event->qp_state == IBV_QPS_ERR || event->qp_state == IBV_QPS_RESET);

	/* Flushes can be polled by another thread before the call returns. */
	if (stops && !record_failed(step->record) && qp->state != IBV_QPS_RESET)
		stop_qp(qp, event->qp_state, step->record);
	if (step->record->phase == PHASE_ENTER) {
		qp->modifying++;
		return;
	}
	qp->modifying -= qp->modifying > 0;
	if (record_failed(step->record))
		return;
	if (moves && event->qp_state == IBV_QPS_RESET)
		reset_qp(step->model, qp, step->record);
	copy_attributes(qp, step);
	if (step->record->present & (IBV_QP_ACCESS_FLAGS | IBV_QP_MAX_DEST_RD_ATOMIC))
		qp->access_set = step->record->time;
	if (record_has(step->record, HAS_NEW_QP_NUM)) {
		unindex_qp(step->model, qp);
		qp->number = event->qp_num;
		index_qp(step->model, qp, false);
	}
	if (!moves)
		return;
	if (event->qp_state == IBV_QPS_RTR) {
		qp->addressed = mark_of(step->record);
		qp->stopped = (struct mark){ 0 };
		pair_qp(step->model, qp);
	}
	if (event->qp_state == IBV_QPS_RTS && !qp->sending.time)
		qp->sending = mark_of(step->record);
	qp->state = event->qp_state;
	qp->state_set = mark_of(step->record);
}

static void describe_cq(struct cq *cq, const ibv_create_cq_event *event)
{
	struct channel *channel = object_get(cq->object.process, KIND_CHANNEL, event->channel);

	if (channel)
		list_append(&channel->cqs, &cq->on_channel);
	cq->channel = event->channel;
	cq->size = event->granted_cqe > 0 ? event->granted_cqe : 0;
	cq->may_overrun = event->flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN;
	cq->counted_at = event->head.record.time;
}

static void describe_receive_queue(struct step *step, uint32_t pd, uint32_t depth, uint32_t max_sge,
				   bool uncertain)
{
	struct receive_queue *queue = (struct receive_queue *)step->subject;

	queue->pd = root_domain(step->process, pd);
	queue->queue.depth = depth;
	queue->queue.max_sge = max_sge;
	queue->queue.uncertain = uncertain;
}

/* Of a QP that is followed, the sends are; its receives are known only by their completions. */
static void hand_over_queues(struct step *step, uint32_t srq_serial, bool followed)
{
	struct receive_queue *srq = process_object(step->process, KIND_SRQ, srq_serial);

	if (srq)
		srq->queue.direct = srq->queue.unseen = true;
	if (step->qp) {
		step->qp->send.direct = step->qp->recv.direct = step->qp->recv.unseen = true;
		step->qp->send.unseen = !followed;
	}
	if (step->cq)
		step->cq->unseen = !followed;
}

static void apply_success(struct step *step)
{
	const ibv_create_srq_event *srq = (const void *)step->record;
	const ibv_modify_srq_event *resized = (const void *)step->record;
	const ibv_create_wq_event *wq = (const void *)step->record;

	switch (step->info->like) {
	case EVENT_ibv_create_qp:
		describe_qp(step, (struct qp *)step->subject);
		break;
	case EVENT_ibv_create_cq:
		describe_cq((struct cq *)step->subject, (const void *)step->record);
		break;
	case EVENT_ibv_create_comp_channel:
		list_append(&step->process->channels,
			    &((struct channel *)step->subject)->in_process);
		break;
	case EVENT_ibv_resize_cq:
		step->cq->size = ((const ibv_resize_cq_event *)step->record)->granted_cqe;
		break;
	case EVENT_ibv_create_srq:
		describe_receive_queue(step, srq->pd, srq->granted_wr, srq->granted_sge,
				       srq->srq_type || !srq->granted_wr);
		break;
	case EVENT_ibv_modify_srq:
		/* How far the driver rounded it up is not told. */
		if (record_has(&resized->head.record, IBV_SRQ_MAX_WR))
			((struct receive_queue *)step->subject)->queue.depth = 0;
		break;
	case EVENT_ibv_create_wq:
		describe_receive_queue(step, wq->pd, wq->granted_wr, wq->granted_sge, true);
		break;
	case EVENT_mlx5dv_init_obj:
		if (!record_has(step->record, IS_DIRECT))
			hand_over_queues(step, ((const mlx5dv_init_obj_event *)step->record)->srq,
					 false);
		break;
	case EVENT_mlx5dv_devx_qp_modify:
		step->qp->state = IBV_QPS_UNKNOWN;
		break;
	default:
		break;
	}
}

void apply_queues(struct step *step)
{
	const direct_queue_event *direct = (const void *)step->record;

	if (step->info->like == EVENT_direct_queue)
		hand_over_queues(step, direct->srq, direct->visibility == VISIBILITY_FOLLOWED);
	else if (step->info->like == EVENT_ibv_modify_qp && step->qp && is_alive(&step->qp->object))
		modify_qp(step, step->qp);
	else if (step_succeeded(step) && step->subject)
		apply_success(step);
}
