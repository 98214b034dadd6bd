// SPDX-License-Identifier: MIT
/* What a member is doing: from its queues, its counts of empty polls, and samples from outside. */
#include <stdlib.h>

#include "ibvtrace/constants.h"
#include "parts.h"
#include "symbols.h"

/* Traffic this recent is going on. */
#define RECENT (100 * MILLISECOND)

/* A core file has no clock but the number of polls. */
struct poll_history {
	uint64_t at_completion; /* the CQ's count at the last one */
	uint64_t most_between;
	bool known;
};

static struct poll_history *history_of(const struct object *cq)
{
	static const char key;

	return ATTACHED(struct poll_history, cq, &key);
}

void count_polls(const struct step *step)
{
	const completion_event *completion = (const void *)step->record;
	const struct object *cq = completion->empty_polls ?
					  process_object(step->process, KIND_CQ, completion->cq) :
					  NULL;

	if (!cq)
		return;

	struct poll_history *history = history_of(cq);
	uint64_t between = completion->empty_polls - history->at_completion;

	/* The wait for the slowest rank to start is soon forgotten. */
	history->most_between -= history->most_between / 64;
	if (history->known && between > history->most_between)
		history->most_between = between;
	history->at_completion = completion->empty_polls;
	history->known = true;
}

static void take_thread(struct thread_stack *stack, const struct step *step)
{
	const thread_state_event *event = (const void *)step->record;

	*stack = (struct thread_stack){ step->record->tid, event->state[0] };
	memcpy(stack->wait_channel, event->wait_channel, sizeof(event->wait_channel));
	stack->frames = thread_frames(step->process, event);
}

void take_sample(struct member *member, const struct step *step)
{
	const struct record *record = step->record;
	const qp_sample_event *qp = (const void *)record;

	switch (record->event) {
	case EVENT_process_state:
		member->looks[0] = member->looks[1];
		member->looks[1] = *(const process_state_event *)record;
		member->total_bytes = member->looks[1].sent_bytes;
		member->total_received_bytes = member->looks[1].received_bytes;
		return;
	case EVENT_thread_state:
		if (record->tid == member->pid)
			take_thread(&member->main_thread, step);
		else if (record->tid == member->sending_thread)
			take_thread(&member->rdma_thread, step);
		return;
	case EVENT_process_collected:
		member->ended_at =
			record->time + ((const process_collected_event *)record)->after_ns;
		return;
	case EVENT_tcp_traffic:
		member->tcp = *(const tcp_traffic_event *)record;
		return;
	case EVENT_qp_sample:
		member->psns_moved |= qp->psns_known && (qp->sq_moved || qp->rq_moved);
		member->has_qps = true;
		return;
	default:
		return;
	}
}

static bool awaits_event(const struct process *process)
{
	list_for_each(struct thread, thread, &process->threads, link) {
		const struct open_call *call = thread_innermost(thread);

		if (call && event_info(call->entry.record.event)->like == EVENT_ibv_get_cq_event)
			return true;
	}
	list_for_each(struct channel, channel, &process->channels, in_process) {
		if (channel->awaited_at < process->last_traffic)
			continue;
		/* A library's own thread can sleep on a channel whose CQs are never armed. */
		list_for_each(struct cq, cq, &channel->cqs, on_channel) {
			if (channel->awaited_at && cq_is_armed(cq))
				return true;
		}
	}
	return false;
}

/* In the later half of the member's silence, or in a core file for far longer than ever before. */
static bool is_polled(const struct member *member, const struct cq *cq)
{
	const struct poll_history *history = history_of(&cq->object);

	if (member->state.undated)
		return history->known &&
		       cq->empty_polls > history->at_completion + 1000 + 5 * history->most_between;
	return cq->empty_after > member->last_progress + member_quiet(member) / 2;
}

/* It has two looks only if both were taken after it went quiet. */
static bool has_looks(const struct member *member)
{
	return member->looks[0].head.time > member->last_progress && !member->looks[0].stopped;
}

static enum activity activity_without_polls(const struct member *member)
{
	const process_state_event *looks = member->looks;
	uint64_t interval = looks[1].head.time - looks[0].head.time;
	uint64_t used = looks[1].cpu_ns - looks[0].cpu_ns;

	if (!has_looks(member))
		return ACTIVITY_NOT_POLLING;
	if (member->main_thread.state != 'R' && member->rdma_thread.state != 'R' &&
	    used < interval / 2)
		return ACTIVITY_ASLEEP;
	/* On a loaded host, a poller may have had no turn between the looks. */
	return used > MILLISECOND ? ACTIVITY_COMPUTING : ACTIVITY_UNKNOWN;
}

static enum activity activity_of(const struct member *member)
{
	bool polls_seen = false;

	if (member->looks[1].stopped)
		return ACTIVITY_STOPPED;
	if (member->untraced)
		return member->psns_moved ? ACTIVITY_COMMUNICATING : ACTIVITY_UNKNOWN;
	if (!member->state.undated && member_quiet(member) < RECENT)
		return ACTIVITY_COMMUNICATING;
	if (has_looks(member) && member->looks[1].empty_polls > member->looks[0].empty_polls)
		return ACTIVITY_POLLING;
	list_for_each(struct object, object, &member->process->alive, link) {
		const struct cq *cq = (const struct cq *)object;

		if (object->kind != KIND_CQ)
			continue;
		if (is_polled(member, cq))
			return ACTIVITY_POLLING;
		polls_seen |= member->state.undated ? history_of(object)->known :
						      !cq->unseen || cq->empty_polls;
	}
	if (awaits_event(member->process))
		return ACTIVITY_AWAITING_EVENT;
	return polls_seen && !member->unseen ? activity_without_polls(member) : ACTIVITY_UNKNOWN;
}

static const char *the_request(const struct qp *qp, const struct request *request)
{
	return phrase("%s of %s on %s", the_opcode(request), the_size(request->length), the_qp(qp));
}

static void find_failure(struct member *member, const struct qp *qp)
{
	struct member_state *state = &member->state;

	/* A QP that the program has stopped, or whose failure it has got over, holds up nobody. */
	if (qp->failed_at && !qp->stopped.time && !qp_type_is(qp->type, QP_SURVIVES_ERRORS) &&
	    qp->failed_at + SECOND > member->last_progress && !state->failure) {
		finding_set(&state->failure, "%s has failed%s%s", the_qp(qp),
			    qp->failure ? " with " : "",
			    qp->failure ? the_enum(wc_status_constants, qp->failure) : "");
		state->failure_unread = !qp->failure;
		state->failed_at = qp->failed_at;
		state->unanswered = qp->failure == IBV_WC_RETRY_EXC_ERR ||
				    qp->failure == IBV_WC_RNR_RETRY_EXC_ERR;
		state->failed_peer = state->unanswered ? peer_member(member, qp) : NULL;
	}
}

static void find_pending(struct member *member, struct qp *qp)
{
	const struct cq *cq = process_object(member->process, KIND_CQ, qp->send_cq);
	struct pending_send *pending = &member->state.pending;
	uint64_t bytes = 0;

	if (!cq || qp->failed_at || qp->stopped.time || !queue_is_exact(&qp->send) ||
	    member->process->requests_lost)
		return;
	queue_for_each(request, &qp->send) {
		uint64_t age = time_between(request->posted.time, member->state.time);

		bytes += request->length;
		if (!request->signaled)
			continue;
		if (pending->text && age <= pending->age)
			return;

		struct qp *target = request_target(qp, request);
		const struct queue *receives = target ? qp_receive_queue(target) : NULL;

		finding_set(&pending->text, "%s", the_request(qp, request));
		pending->to = target ? member_of(target->object.process) : peer_member(member, qp);
		pending->age = age;
		pending->bytes = bytes;
		pending->polled_for = is_polled(member, cq) ||
				      (cq_is_armed(cq) && cq->drained && !cq->solicited_only &&
				       member->state.activity == ACTIVITY_AWAITING_EVENT);
		/* Receives that a peer has not polled may have been filled long ago. */
		pending->may_lack_receive = request_is(request, WR_TAKES_RECEIVE);
		pending->lacks_receive = pending->may_lack_receive && receives &&
					 queue_is_exact(receives) && !receives->outstanding;
		return;
	}
}

static void examine_qp(struct member *member, struct qp *qp)
{
	struct route *out = use_of(qp)->route;

	find_failure(member, qp);
	if (qp->send.outstanding)
		find_pending(member, qp);
	if (out && out->back && !qp->srq && qp->recv.outstanding &&
	    qp->receives_done + use_of(qp)->last_receive)
		out->back->awaited = true;
}

void free_state(struct member_state *state)
{
	free(state->ending);
	free(state->failure);
	free(state->pending.text);
}

void capture_state(struct member *member, uint64_t now)
{
	const struct process *process = member->process;
	struct member_state *state = &member->state;

	free_state(state);
	*state = (struct member_state){ now };
	state->undated = member->job->from_snapshots && !member->untraced &&
			 !member->looks[1].head.time && now <= process->last_call + MILLISECOND;
	state->activity = state->last_activity = activity_of(member);
	state->last_site = call_site_of(process, member->last_place);
	list_for_each(struct route, route, &member->routes, link) {
		if (route->back)
			route->back->awaited = false;
	}
	list_for_each(struct object, object, &process->alive, link) {
		if (object->kind == KIND_QP && object->origin)
			examine_qp(member, (struct qp *)object);
	}
	if (!process->ended || process->how == ENDING_RUNNING)
		return;
	state->activity =
		process->how == ENDING_EXEC || (process->how == ENDING_EXIT && !process->code) ?
			ACTIVITY_FINISHED :
			ACTIVITY_DIED;
	finding_set(&state->ending, "%s",
		    process->how == ENDING_UNKNOWN ? "gone" : the_ending(process));
}
