#include "journeys.h"

#include <stdlib.h>

#include "base/memory.h"

/* Some drivers take unsignaled sends for ever. */
#define MOST_UNDER_WAY 65536

struct sender {
	struct list journeys;
	bool knows_psn;
	uint32_t next_psn;
};

/* IBA volume 1, 9.7.3.1: a request takes a PSN for each packet, and a read for each response. */
static uint32_t count_psns(const struct qp *qp, const struct request *request)
{
	unsigned int mtu = qp->attributes.path_mtu;

	if (request->opcode == IBV_WR_LOCAL_INV || request->opcode == IBV_WR_BIND_MW)
		return 0;
	if (qp->type == IBV_QPT_UD || mtu < IBV_MTU_256 || mtu > IBV_MTU_4096 || !request->length ||
	    request->opcode > IBV_WR_SEND_WITH_INV)
		return 1;
	return (((request->length - 1) >> (7 + mtu)) + 1) & PSN_BITS;
}

static void end_journey(struct journeys *journeys, struct sender *sender, const struct qp *qp,
			struct journey *journey, enum journey_end end, uint64_t time)
{
	journey->end = end;
	journey->ended = time;
	journeys->ended(journeys->context, qp, journey);
	list_remove(&sender->journeys, &journey->link);
	free(journey);
}

static void end_sender(struct journeys *journeys, const struct qp *qp, uint64_t time)
{
	struct sender *sender = map_get(&journeys->senders, qp_key(qp));

	if (!sender)
		return;
	list_for_each(struct journey, journey, &sender->journeys, link)
		end_journey(journeys, sender, qp, journey, JOURNEY_UNFINISHED, time);
	map_remove(&journeys->senders, qp_key(qp), sender);
	free(sender);
}

static void end_process(struct journeys *journeys, const struct process *process, uint64_t time)
{
	list_for_each(struct object, object, &process->alive, link) {
		if (object->kind == KIND_QP)
			end_sender(journeys, (const struct qp *)object, time);
	}
}

static struct sender *sender_of(struct journeys *journeys, const struct qp *qp)
{
	struct sender *sender = map_get(&journeys->senders, qp_key(qp));

	if (sender)
		return sender;
	sender = allocate(sizeof(*sender));
	map_put(&journeys->senders, qp_key(qp), sender);
	return sender;
}

static void begin(struct journeys *journeys, const struct step *step)
{
	const struct qp *qp = step->qp;
	struct sender *sender = sender_of(journeys, qp);
	struct journey *journey = allocate(sizeof(*journey));

	if (!sender->knows_psn && !sender->journeys.count) {
		sender->knows_psn = qp->mask & IBV_QP_SQ_PSN;
		sender->next_psn = qp->attributes.sq_psn & PSN_BITS;
	}
	journey->request = *step->request;
	journey->request.sges = NULL;
	journey->first_psn = sender->next_psn;
	journey->psns = count_psns(qp, step->request);
	/* PSNs are counted, so one request that is missed or out of order spoils the rest. */
	journey->has_psns = sender->knows_psn && !qp->object.process->history_lost &&
			    queue_is_exact(&qp->send) && !qp->send.overlapped &&
			    step->request->present & HAS_LENGTH;
	sender->next_psn = (sender->next_psn + journey->psns) & PSN_BITS;
	list_append(&sender->journeys, &journey->link);
	if (sender->journeys.count > MOST_UNDER_WAY)
		end_journey(journeys, sender, qp,
			    LIST_ENTRY(sender->journeys.first, struct journey, link),
			    JOURNEY_UNFINISHED, step->record->time);
}

static void take_back(struct sender *sender, uint32_t count)
{
	for (; count && sender->journeys.last; count--) {
		struct journey *last = LIST_ENTRY(sender->journeys.last, struct journey, link);

		sender->next_psn = last->first_psn;
		list_remove(&sender->journeys, &last->link);
		free(last);
	}
}

static void complete(struct journeys *journeys, struct sender *sender, const struct step *step)
{
	const struct request *request = step->request;
	uint64_t time = step->record->time;

	list_for_each(struct journey, journey, &sender->journeys, link) {
		if (journey->request.posted.time > request->posted.time)
			return;
		if (journey->request.posted.time == request->posted.time &&
		    journey->request.number == request->number &&
		    journey->request.wr_id == request->wr_id) {
			journey->status = ((const completion_event *)step->record)->status;
			end_journey(journeys, sender, step->qp, journey, JOURNEY_COMPLETED, time);
			return;
		}
		if (!journey->request.signaled)
			end_journey(journeys, sender, step->qp, journey, JOURNEY_IMPLIED, time);
	}
}

static bool empties_qp(const struct step *step)
{
	const ibv_modify_qp_event *modify = (const void *)step->record;

	if (step->record->phase != PHASE_RETURN || record_failed(step->record))
		return false;
	return !is_alive(&step->qp->object) ||
	       (step->info->like == EVENT_ibv_modify_qp && record_has(step->record, IBV_QP_STATE) &&
		modify->qp_state == IBV_QPS_RESET);
}

void journeys_step(struct journeys *journeys, const struct step *step)
{
	enum event_id like = step->info->like;

	if (like == EVENT_process_exit)
		end_process(journeys, step->process, step->record->time);
	if (!step->qp || step->record->replay & REPLAY_SHOWN_ONLY)
		return;
	if (like == EVENT_ibv_post_send && step->request)
		return begin(journeys, step);

	struct sender *sender = map_get(&journeys->senders, qp_key(step->qp));

	if (!sender)
		return;
	if (like == EVENT_post_failed && step->queue == &step->qp->send)
		take_back(sender, step->refused);
	else if (like == EVENT_completion && step->request && step->request->is_send)
		complete(journeys, sender, step);
	else if (empties_qp(step))
		end_sender(journeys, step->qp, step->record->time);
}

void journeys_finish(struct journeys *journeys, const struct model *model)
{
	list_for_each(struct process, process, &model->running, link)
		end_process(journeys, process, model->now);
	map_for_each(struct sender, sender, &journeys->senders) {
		take_back(sender, UINT32_MAX);
		free(sender);
	}
	map_free(&journeys->senders);
}
