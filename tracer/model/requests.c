// SPDX-License-Identifier: MIT
/* Posts, completions and events. */
#include "apply.h"
#include "posting.h"

/* On a CQ whose completions name no QP, so many QPs at most are searched for the request. */
#define MOST_SEARCHED 64

static struct queue *queue_of(struct step *step, enum event_id post, uint32_t serial)
{
	if (post == EVENT_ibv_post_send || post == EVENT_ibv_post_recv) {
		step->qp = object_get(step->process, KIND_QP, serial);
		step->subject = (struct object *)step->qp;
		return !step->qp		   ? NULL :
		       post == EVENT_ibv_post_send ? &step->qp->send :
						     &step->qp->recv;
	}
	step->subject = object_get(step->process,
				   post == EVENT_ibv_post_srq_recv ? KIND_SRQ : KIND_WQ, serial);
	return step->subject ? &((struct receive_queue *)step->subject)->queue : NULL;
}

void apply_post(struct step *step)
{
	const struct record *record = step->record;
	bool is_send = step->info->like == EVENT_ibv_post_send;

	step->queue = queue_of(step, step->info->like, ((const receive_event *)record)->qp);
	if (!step->queue)
		return;
	step->queue->removed = is_send && step->model->follows_sends ? &step->model->removed : NULL;
	step->request = queue_post(step->queue, step->qp, record, is_send, record_tail(record),
				   record->tail / sizeof(struct sge));
	if (step->queue->removed)
		assign_psns(step->qp, step->request);
	step->queue->removed = NULL;
	if (is_send && record->present & (HAS_BIND | HAS_INVALIDATE))
		apply_window_request(step);
}

void apply_refusal(struct step *step)
{
	const post_failed_event *event = (const void *)step->record;
	const struct event_info *call = event_info(event->call);
	struct request *taken = &step->model->taken;

	step->queue = queue_of(step, call ? call->like : 0, event->qp ?: event->srq ?: event->wq);
	if (!step->queue)
		return;
	step->queue->removed = &step->model->removed;
	for (uint32_t i = 0; i < event->count; i++) {
		const struct request *last =
			step->queue->count ? queue_at(step->queue, step->queue->count - 1) : NULL;

		/* After a loss, the last in the queue may be earlier ones that were accepted. */
		if (!last ||
		    (step->process->history_lost &&
		     (last->accepted || last->posted.place.caller != step->record->caller)))
			break;
		request_clear(taken);
		if (!queue_take_back(step->queue, step->record->tid, taken))
			break;
		step->refused++;
		if (step->qp && taken->is_send)
			step->qp->psns_used = taken->first_psn - step->qp->attributes.sq_psn;
		step->refused_bytes += taken->length;
		step->request = taken->wr_id == event->wr_id ? taken : NULL;
		if (step->qp && (!taken->is_send || request_is(taken, WR_TAKES_RECEIVE)))
			*(taken->is_send ? &step->qp->messages : &step->qp->receives) -= 1;
	}
	step->queue->removed = NULL;
}

static void count_empty_polls(struct cq *cq, uint64_t total, uint64_t now)
{
	if (total > cq->empty_polls) {
		cq->empty_polls = total;
		cq->empty_after = cq->counted_at;
	}
	cq->counted_at = now;
}

static struct request *match_in(struct step *step, struct qp *qp, enum queue_side side)
{
	struct queue *queue = side == QUEUE_SEND ? &qp->send : qp_receive_queue(qp);
	struct request *request = queue ? queue_match(queue, (const void *)step->record) : NULL;

	if (request || !step->queue)
		step->queue = queue;
	return request;
}

static struct request *match_in_qp(struct step *step, struct qp *qp)
{
	const completion_event *event = (const void *)step->record;

	if (event->queue != QUEUE_UNKNOWN && !event->status)
		return match_in(step, qp, event->queue);

	/* A failure has no opcode, so where wr_ids repeat its queue is only the preload's guess. */
	bool may_send = qp->send_cq == event->cq || !qp->send_cq;
	bool may_receive = qp->recv_cq == event->cq || !may_send;
	struct request *send = may_send ? match_in(step, qp, QUEUE_SEND) : NULL;

	if (send && event->queue != QUEUE_RECV)
		return send;
	return (may_receive ? match_in(step, qp, QUEUE_RECV) : NULL) ?: send;
}

/* An extended CQ names no QP unless the program asked it to. */
__attribute__((noinline)) static struct qp *guess_qp(struct step *step)
{
	const completion_event *event = (const void *)step->record;
	const struct cq *cq = step->cq;
	struct qp *found = NULL;
	bool several = cq->senders.count + cq->receivers.count > MOST_SEARCHED;

	for (int side = QUEUE_SEND; !several && side <= QUEUE_RECV; side++) {
		const struct list *list = side == QUEUE_SEND ? &cq->senders : &cq->receivers;
		size_t offset = side == QUEUE_SEND ? offsetof(struct qp, sender) :
						     offsetof(struct qp, receiver);

		for (struct link *link = list->first;
		     link && (!event->queue || event->queue == side); link = link->next) {
			struct qp *qp = link_owner(link, offset);

			if (qp != found && match_in(step, qp, side)) {
				several |= found != NULL;
				found = qp;
			}
		}
	}
	step->queue = NULL;
	step->cq->ambiguous |= several;
	return several ? NULL : found;
}

static void account(struct step *step, const completion_event *event)
{
	struct qp *qp = step->qp;
	const struct request *request = step->request;
	bool is_send = request ? request->is_send : event->queue == QUEUE_SEND;
	bool says_more = qp->failure == IBV_WC_WR_FLUSH_ERR && event->status != qp->failure;

	/* An event, or a flush on another CQ, can be seen before the failure itself. */
	if (event->status && (!qp->failure || says_more)) {
		if (!qp_type_is(qp->type, QP_SURVIVES_ERRORS)) {
			qp->failed_at = qp->failed_at ?: event->head.time;
			qp->failure = event->status;
		}
		if (request && !is_send)
			request_copy(&qp->failed_receive, request);
	}
	if (event->status)
		return;
	if (request)
		qp->unpolled_flushes[is_send] = 0;
	if (!is_send)
		note_traffic(step->process, &event->head);
	qp->sends_done += is_send;
	qp->receives_done += !is_send;
	/* With it, all that were posted before it have been delivered. */
	if (request && is_send && request->messages > qp->messages_done) {
		qp->messages_done = request->messages;
		qp->delivered_at = event->head.time;
	}
	if (record_has(&event->head, HAS_INVALIDATE))
		invalidate_key(step->process, qp->object.context, event->invalidated_rkey,
			       &event->head);
}

static void count_completion(struct cq *cq, const completion_event *event)
{
	if (event->empty_polls != cq->run_empty_polls || !cq->run) {
		cq->run = cq->backlog = cq->backlog_at = 0;
		cq->run_empty_polls = event->empty_polls;
	}
	count_empty_polls(cq, event->empty_polls, event->head.time);
	cq->run++;
	cq->completions++;
	cq->last_completion = event->head.time;
	cq->polled_unarmed |= !cq->armed.time;
}

static void count_backlog(struct cq *cq, const struct qp *qp, const struct request *request)
{
	uint64_t earliest = request->is_send ? request->posted.time :
			    qp->peer	     ? qp->peer->message_at :
					       UINT64_MAX;

	if (earliest > cq->backlog_at) {
		cq->backlog = 0;
		cq->backlog_at = cq->last_completion;
	}
	cq->backlog++;
}

static bool takes_leftover(struct qp *qp, const completion_event *event)
{
	if (event->status != IBV_WC_WR_FLUSH_ERR || qp->failed_at)
		return false;

	bool is_send = qp->send_cq == event->cq && qp->unpolled_flushes[true];

	if (!is_send && (qp->recv_cq != event->cq || !qp->unpolled_flushes[false]))
		return false;
	qp->unpolled_flushes[is_send]--;
	return true;
}

static void time_request(struct step *step, const completion_event *event)
{
	if (!step->has_latency || event->status)
		step->latency = event->head.time - step->request->posted.time;
	/* The time is unknown for a direct request that was read together with its completion. */
	step->has_latency |= !request_is_direct(step->request);
	if (step->cq)
		count_backlog(step->cq, step->qp, step->request);
}

static void take_request(struct step *step, struct request *request)
{
	const completion_event *event = (const void *)step->record;
	bool wanted = request->is_send && (event->status || step->model->follows_sends);

	step->queue->removed = wanted ? &step->model->removed : NULL;
	step->request = &step->model->taken;
	queue_take(step->queue, request, step->request);
	time_request(step, event);
}

/* Requests whose completions were lost would stay, and slow every search of the queue. */
static void retire_overtaken(struct step *step)
{
	const completion_event *event = (const void *)step->record;
	bool lossy = step->process->requests_lost;
	bool unordered = step->queue == &step->qp->send ? qp_type_is(step->qp->type, QP_UNORDERED) :
							  step->qp->srq;

	if (lossy || !step->request)
		queue_retire_before(step->queue,
				    event->number - (unordered ? step->queue->depth : 0), lossy);
}

static void begin_completion(struct step *step, const completion_event *event)
{
	step->cq = object_get(step->process, KIND_CQ, event->cq);
	step->qp = object_get(step->process, KIND_QP, event->qp);
	step->subject = (struct object *)step->cq;
	step->has_latency = record_has(&event->head, HAS_LATENCY);
	step->latency = event->latency_ns;
	if (step->cq)
		count_completion(step->cq, event);
}

/* The usual completion needs no search. */
static bool take_oldest(struct step *step, const completion_event *event)
{
	struct qp *qp = step->qp;

	if (event->status || !record_has(&event->head, HAS_NUMBER) || step->process->requests_lost)
		return false;
	step->queue = event->queue == QUEUE_SEND ? &qp->send :
		      event->queue == QUEUE_RECV ? qp_receive_queue(qp) :
						   NULL;
	step->request = step->queue ? queue_take_oldest(step->queue, event->number) : NULL;
	if (step->request)
		time_request(step, event);
	return step->request;
}

__attribute__((noinline)) static void search_and_take(struct step *step)
{
	const completion_event *event = (const void *)step->record;
	struct request *request = match_in_qp(step, step->qp);

	if (request) {
		step->queue = request->is_send ? &step->qp->send : qp_receive_queue(step->qp);
		take_request(step, request);
	}
	if (step->queue && record_has(step->record, HAS_NUMBER))
		retire_overtaken(step);
	else if (step->queue && !request && !event->status)
		step->queue->uncertain = true;
	if (step->queue)
		step->queue->removed = NULL;
}

/* The record is a parameter so that the compiler knows that no store changes it. */
__attribute__((flatten)) void apply_completion(struct step *restrict step,
					       const completion_event *restrict event)
{
	begin_completion(step, event);
	if (!step->qp && step->cq && !record_has(step->record, HAS_QP_NUM))
		step->qp = guess_qp(step);
	if (!step->qp)
		return;

	step->is_leftover = takes_leftover(step->qp, event);
	if (step->is_leftover)
		return;
	if (!take_oldest(step, event))
		search_and_take(step);
	if (step->queue) {
		step->queue->last_completion = event->head.time;
		step->queue->poller = event->head.tid;
	}
	account(step, event);
}

static void apply_async_event(struct step *step)
{
	const ibv_get_async_event_event *event = (const void *)step->record;
	struct object *object = step->qp ? &step->qp->object : (struct object *)step->cq;
	int type = event->event_type;

	if (record_has(step->record, HAS_SRQ))
		object = process_object(step->process, KIND_SRQ, event->srq);
	if (object)
		object->last_event = mark_of(step->record);
	if (step->qp && !step->qp->failed_at && !qp_type_is(step->qp->type, QP_SURVIVES_ERRORS) &&
	    (type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR ||
	     type == IBV_EVENT_QP_ACCESS_ERR))
		step->qp->failed_at = step->record->time;
}

static void apply_cq_event(struct step *step, struct cq *cq)
{
	const struct record *record = step->record;
	const empty_polls_event *polls = (const void *)record;

	if (step->info->like == EVENT_empty_polls) {
		count_empty_polls(cq, polls->total, record->time);
		cq->drained |= polls->after_arming;
	} else if (step->info->like == EVENT_ibv_destroy_cq && is_alive(&cq->object)) {
		count_empty_polls(cq, ((const ibv_destroy_cq_event *)record)->empty_polls,
				  record->time);
	} else if (step->info->like == EVENT_ibv_req_notify_cq && step_succeeded(step)) {
		/* Arming a CQ that is armed already leaves no gap to poll for. */
		cq->drained &= cq_is_armed(cq);
		cq->armed_twice = cq_is_armed(cq) &&
				  (cq->armed_twice || cq->last_completion > cq->armed.time);
		cq->armed = mark_of(record);
		cq->solicited_only = ((const ibv_req_notify_cq_event *)record)->solicited_only;
	} else if (step->info->like == EVENT_ibv_get_cq_event && step_succeeded(step)) {
		cq->armed_twice &= cq_is_armed(cq);
		cq->object.last_event = mark_of(record);
	} else if (step->info->like == EVENT_ibv_ack_cq_events && record->phase == PHASE_ENTER) {
		cq->object.acknowledged += ((const ibv_ack_cq_events_event *)record)->nevents;
	}
}

void apply_events(struct step *step)
{
	enum event_id like = step->info->like;

	if (like == EVENT_channel_wait) {
		struct channel *channel =
			object_get(step->process, KIND_CHANNEL,
				   ((const channel_wait_event *)step->record)->channel);

		if (channel) {
			channel->awaited_at = step->record->time;
			channel->awaited_by = step->record->tid;
		}
	} else if (like == EVENT_ibv_get_async_event && step_succeeded(step)) {
		apply_async_event(step);
	} else if (like == EVENT_ibv_ack_async_event && step->record->phase == PHASE_ENTER) {
		const ibv_ack_async_event_event *event = (const void *)step->record;
		struct object *object = (struct object *)step->qp	  ?:
						(struct object *)step->cq ?:
						process_object(step->process, KIND_SRQ, event->srq);

		if (object)
			object->acknowledged++;
	} else if (step->cq) {
		apply_cq_event(step, step->cq);
	}
}
