/* SPDX-License-Identifier: MIT */
/* How a request enters and leaves its queue. Inline, as these are most of all records. */
#pragma once

#include "base/memory.h"
#include "model.h"

static inline void note_traffic(struct process *process, const struct record *record)
{
	process->last_traffic = record->time;
	process->last_traffic_tid = record->tid;
}

static inline void describe_send(struct request *request, struct qp *qp,
				 const ibv_post_send_event *event)
{
	request->wr_id = event->wr_id;
	/* A fast registration's length is that of its region, and no byte of it is sent. */
	request->length = wr_is(event->opcode, WR_LOCAL) ? 0 : event->length;
	request->opcode = event->opcode;
	request->traits = wr_info(event->opcode).traits;
	request->send_flags = event->send_flags;
	request->signaled =
		event->send_flags & IBV_SEND_SIGNALED || qp->signal_all || !qp->caps_known;
	request->remote_addr = event->remote_addr;
	request->rkey = event->rkey;
	request->ah = event->ah;
	request->remote_qpn = event->remote_qpn;
	request->dc_key = event->head.present & HAS_DC_KEY ? event->dc_key : event->remote_qkey;
	if (request_is(request, WR_TAKES_RECEIVE)) {
		qp->messages++;
		qp->message_at = event->head.time;
	}
	request->messages = qp->messages;
	note_traffic(qp->object.process, &event->head);
}

static inline void describe_receive(struct request *request, struct qp *qp,
				    const receive_event *event)
{
	request->wr_id = event->wr_id;
	request->length = event->length;
	request->opcode = request->send_flags = request->traits = 0;
	request->signaled = true;
	request->remote_addr = request->rkey = 0;
	request->remote_qkey = request->ah = request->remote_qpn = 0;
	request->messages = qp ? ++qp->receives : 0;
}

/* `qp` is NULL for an SRQ or a WQ. */
__attribute__((always_inline)) static inline struct request *
queue_post(struct queue *queue, struct qp *qp, const struct record *record, bool is_send,
	   const struct sge *sges, size_t count)
{
	/* A send's record starts with the same fields as a receive's. */
	const receive_event *event = (const void *)record;
	struct request *request = queue_push(queue);

	/* Member by member, which is faster than clearing it first. */
	request->posted = mark_of(record);
	request->tid = record->tid;
	request->number = event->number;
	request->present = record->present;
	request->first_psn = 0;
	request->num_sge = event->num_sge;
	request->sge_count = count;
	request->is_send = is_send;
	request->done = request->has_psns = false;
	request->accepted = record->replay & REPLAY_OUTSTANDING;
	request->first_sge = count ? *sges : (struct sge){ 0 };
	request->sges = count > 1 ? duplicate(sges, count * sizeof(*sges)) : NULL;
	request->finding = NULL;
	queue->overlapped |= event->overlapped;
	if (is_send)
		describe_send(request, qp, (const void *)record);
	else
		describe_receive(request, qp, event);
	return request;
}

/* A request as it enters its queue. */
struct post {
	struct object *owner; /* a QP, an SRQ or a WQ */
	struct qp *qp;	      /* or NULL */
	struct queue *queue;
	struct request *request;
};

/*
 * Does the work of model_apply() and model_settle() for a plain post to a live QP, in a fraction
 * of their time. For any other post it changes nothing, and returns false.
 */
__attribute__((always_inline)) static inline bool model_apply_post(struct model *model,
								   const char *host,
								   const struct record *record,
								   bool is_send, struct post *post)
{
	const ibv_post_send_event *send = (const void *)record;
	const receive_event *receive = (const void *)record;

	if (record->replay || record->tail > sizeof(struct sge) ||
	    (is_send && record->present & (HAS_BIND | HAS_INVALIDATE)))
		return false;

	struct thread *thread = model_caller(model, host, record);
	struct process *process = model->last_process;
	struct qp *qp = thread ? process_object(process, KIND_QP, receive->qp) : NULL;

	if (!qp || !is_alive(&qp->object))
		return false;
	model->now = process->last_call = thread->last_record = record->time;
	*post = (struct post){ &qp->object, qp, is_send ? &qp->send : &qp->recv };
	post->request = queue_post(post->queue, qp, record, is_send,
				   is_send ? send->sg_list : receive->sg_list,
				   record->tail == sizeof(struct sge));
	return true;
}

void apply_completion(struct step *restrict step, const completion_event *restrict event);

/* The same for a successful completion, whose step model_settle() may have to follow. */
static inline bool model_apply_success(struct model *model, const char *host,
				       const completion_event *event, struct step *step)
{
	struct thread *thread = event->status || event->head.replay ?
					NULL :
					model_caller(model, host, &event->head);

	if (!thread)
		return false;
	*step = blank_step;
	step->model = model;
	step->host = host;
	step->record = &event->head;
	step->info = event_info(EVENT_completion);
	step->process = model->last_process;
	step->thread = thread;
	model->now = step->process->last_call = thread->last_record = event->head.time;
	apply_completion(step, event);
	return true;
}
