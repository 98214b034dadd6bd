// SPDX-License-Identifier: MIT
/* cq-missed-wakeup and cq-overrun: completions that the program never gets to see. */
#include "checks.h"

#define STUCK_AFTER (1 * SECOND)
/* How many times as long a wait must be when another CQ can still end it. */
#define DOUBT 5

struct wait {
	const struct process *process;
	uint32_t channel;
	uint64_t since;
	uint64_t until;
	const struct record *entry; /* of ibv_get_cq_event(); NULL in the program's own poll() */
};

static bool wait_of_thread(const struct process *process, const struct thread *thread,
			   struct wait *wait)
{
	const struct open_call *call = thread_innermost(thread);

	if (!call || call->entry.record.event != EVENT_ibv_get_cq_event)
		return false;
	*wait = (struct wait){ process, ((const ibv_get_cq_event_event *)&call->entry)->channel,
			       call->entry.record.time, process->model->now, &call->entry.record };
	return true;
}

/* A thread was seen asleep on the descriptor, and the process has made no call since. */
static bool wait_of_channel(const struct channel *channel, struct wait *wait)
{
	const struct process *process = channel->object.process;

	*wait = (struct wait){ process, channel->object.serial, process->last_call,
			       channel->awaited_at };
	return channel->awaited_at > process->last_call;
}

/*
 * Whether an armed CQ can hold no completion that raises no event. These adapters are armed with
 * the consumer's index: mlx5_arm_cq() and efa_arm_cq() in rdma-core's providers.
 */
static bool has_no_gap(const struct cq *cq)
{
	return cq->drained || object_adapter(&cq->object) == ADAPTER_MLX5 ||
	       object_adapter(&cq->object) == ADAPTER_EFA;
}

uint64_t cq_awaited_until(const struct cq *cq)
{
	const struct process *process = cq->object.process;
	const struct channel *channel = process_object(process, KIND_CHANNEL, cq->channel);
	uint64_t until = cq->empty_after;
	struct wait wait;

	if (!channel || !cq_is_armed(cq) || !has_no_gap(cq) || cq->solicited_only)
		return until;
	if (wait_of_channel(channel, &wait) && wait.until > until)
		until = wait.until;
	list_for_each(struct thread, thread, &process->threads, link) {
		if (wait_of_thread(process, thread, &wait) && wait.channel == cq->channel)
			until = wait.until;
	}
	return until;
}

/* A request whose completion should be in the CQ. */
struct due {
	const struct qp *qp;
	const struct request *request;
	uint64_t since; /* it cannot have come before this */
};

static bool send_is_due(struct qp *qp, struct due *due)
{
	const struct qp *target = qp_target(qp->object.process->model, qp);

	if (!queue_is_known(qp, &qp->send) || qp->state == IBV_QPS_SQD || starved_send(qp, false) ||
	    (target && (!qp->peer || !qp_runs(target))))
		return false;
	queue_for_each(request, &qp->send) {
		if (request->signaled) {
			*due = (struct due){ qp, request, request->posted.time };
			return true;
		}
	}
	return false;
}

static bool receive_is_due(struct qp *qp, const struct cq *cq, struct due *due)
{
	const struct queue *queue = qp_receive_queue(qp);
	const struct qp *peer = qp->peer;

	*due = (struct due){ qp, queue_is_known(qp, queue) ? queue_after(queue, NULL) : NULL };
	if (!due->request)
		return false;
	if (qp->type == IBV_QPT_UD) {
		due->since = qp_notes(qp)->datagram_at;
		return due->since > cq->last_completion;
	}
	if (!peer || !messages_are_counted(peer) || qp_notes(peer)->suspect ||
	    qp_notes(peer)->cause)
		return false;
	due->since = due->request->posted.time;
	if (peer->messages_done > qp->receives_done)
		return true;
	queue_for_each(request, &peer->send) {
		if (request->messages > qp->receives_done) {
			due->since = request->posted.time > due->since ? request->posted.time :
									 due->since;
			return !request->finding && qp_runs(peer);
		}
	}
	return false;
}

static bool find_due(const struct cq *cq, struct due *due)
{
	list_for_each(struct qp, qp, &cq->senders, sender) {
		if (send_is_due(qp, due))
			return true;
	}
	list_for_each(struct qp, qp, &cq->receivers, receiver) {
		if (receive_is_due(qp, cq, due))
			return true;
	}
	return false;
}

/*
 * One arming gives one event, and only for a completion that comes after it: ibv_req_notify_cq(3).
 */
static void report_wakeup(struct rules *rules, const struct wait *wait, struct cq *cq,
			  const struct due *due)
{
	const struct process *process = wait->process;
	struct finding *finding =
		wait->entry ? about_open_call(rules, RULE_CQ_MISSED_WAKEUP, process, wait->entry) :
			      about_object(rules, RULE_CQ_MISSED_WAKEUP, &cq->object);
	const char *name = the_object(&cq->object);
	const char *waiter =
		wait->entry ? "ibv_get_cq_event" : "the program's own poll of the channel";

	cq_notes(cq)->wakeup_told = wait->since;
	if (cq_is_armed(cq))
		set_message(
			finding,
			"%s waits for an event, but %s was not polled after it was armed, and an earlier completion raises none",
			waiter, name);
	else
		set_message(finding, "%s waits for an event, but %s %s", waiter, name,
			    cq->armed.time ? "was not armed again after its last event" :
					     "was never armed");
	if (due)
		add_detail(finding, "due", "%s, %s of %s, posted %s", the_opcode(due->request),
			   the_request_id(due->request), the_qp(due->qp),
			   the_caller(&due->qp->object, due->request->posted, process));
	if (cq->armed.time)
		add_detail(finding, "armed", "last %s",
			   the_caller(&cq->object, cq->armed, process));
	set_result(finding, "no event after %s", the_duration(wait->until - wait->since));
	show_now(rules, finding);
}

static bool misses_completion(const struct wait *wait, const struct cq *cq, bool any_armed,
			      uint64_t least, struct due *due)
{
	/*
	 * A CQ that the program polls when it likes, such as one for sends, can share the channel.
	 */
	if (!cq->armed.time && any_armed &&
	    (cq->polled_unarmed || wait->until < wait->since + DOUBT * least))
		return false;
	if ((cq_is_armed(cq) && (has_no_gap(cq) || cq->solicited_only)) ||
	    cq->last_completion > wait->since || !find_due(cq, due))
		return false;
	return cq->empty_after < (due->since > wait->since ? due->since : wait->since) + STALL &&
	       wait->until >= due->since + least &&
	       (!cq_is_armed(cq) || due->since < cq->armed.time);
}

static void check_wait(struct rules *rules, const struct wait *wait, uint64_t least)
{
	const struct channel *channel = process_object(wait->process, KIND_CHANNEL, wait->channel);
	struct cq *idle = NULL;
	bool any_armed = false;
	struct due due;

	if (!channel || wait->until < wait->since + least)
		return;
	list_for_each(struct cq, cq, &channel->cqs, on_channel) {
		/* The arming may be among what is lost. */
		if (cq_notes(cq)->wakeup_told == wait->since || !cq_is_exact(cq) ||
		    (wait->process->history_lost && !cq->armed.time))
			return;
		any_armed |= cq_is_armed(cq) || cq->armed_twice;
		idle = cq->senders.count || cq->receivers.count ? cq : idle;
	}
	list_for_each(struct cq, cq, &channel->cqs, on_channel) {
		if (misses_completion(wait, cq, any_armed, least, &due))
			return report_wakeup(rules, wait, cq, &due);
	}
	/* With nothing armed and no other thread to arm it, no event can ever come. */
	if (idle && !any_armed && wait->entry && wait->process->threads_seen == 1)
		report_wakeup(rules, wait, idle, NULL);
}

void check_wakeups(struct rules *rules, struct process *process, bool last)
{
	uint64_t least = last ? 2 * STALL : STUCK_AFTER;
	struct wait wait;

	if (process->calls_lost)
		return;
	list_for_each(struct thread, thread, &process->threads, link) {
		if (wait_of_thread(process, thread, &wait))
			check_wait(rules, &wait, least);
	}
	list_for_each(struct channel, channel, &process->channels, in_process) {
		if (wait_of_channel(channel, &wait))
			check_wait(rules, &wait, least);
	}
}

/* ibv_poll_cq(3), NOTES; rxe_cq_post() in Linux's sw/rxe/rxe_cq.c. */
struct finding *cq_overrun(struct rules *rules, struct cq *cq)
{
	struct finding *finding = about_object(rules, RULE_CQ_OVERRUN, &cq->object);
	uint64_t most = 0;

	cq_notes(cq)->overrun = finding;
	list_for_each(struct qp, qp, &cq->senders, sender)
		most += qp->send.depth;
	list_for_each(struct qp, qp, &cq->receivers, receiver)
		most += qp_receive_queue(qp) ? qp_receive_queue(qp)->depth : 0;
	set_message(finding,
		    "more requests finished than %s holds, which is %u, and completions were lost",
		    the_object(&cq->object), cq->size);
	if (most > cq->size) {
		add_detail(finding, "queues", "those that use it can hold %" PRIu64 " requests",
			   most);
		set_fix(finding,
			"create the CQ with %" PRIu64
			" entries, or poll it before more than %u can finish",
			most, cq->size);
	}
	return finding;
}

/* The CQ was polled full, with this request posted before that, and has been empty ever since. */
struct finding *check_overrun_by_sends(struct rules *rules, struct cq *cq,
				       const struct request *stalled)
{
	if (!cq->size || cq->may_overrun || cq->backlog < cq->size ||
	    stalled->posted.time > cq->backlog_at)
		return NULL;

	struct finding *finding = cq_overrun(rules, cq);

	set_result(finding, "it was found full, and the completion of %s never came",
		   the_request_id(stalled));
	show_now(rules, finding);
	return finding;
}

void check_overrun_by_receives(struct rules *rules, struct cq *cq, bool last)
{
	uint64_t now = rules->model->now;
	uint64_t delivered_at = 0;
	uint64_t waiting = 0;

	/* Many QPs can share it, and each would count them all. */
	if (cq_notes(cq)->overrun || !cq->size || cq->may_overrun ||
	    now < cq_notes(cq)->swept_at + STALL / 2)
		return;
	cq_notes(cq)->swept_at = now;
	list_for_each(struct qp, qp, &cq->receivers, receiver) {
		const struct qp *peer = qp->peer;

		if (!peer || peer->messages_done <= qp->receives_done ||
		    !messages_are_counted(peer) ||
		    peer->attributes.sq_psn << 8 != qp->attributes.rq_psn << 8)
			continue;
		waiting += peer->messages_done - qp->receives_done;
		delivered_at =
			peer->delivered_at > delivered_at ? peer->delivered_at : delivered_at;
	}

	/*
	 * A poll in progress holds completions that are not yet recorded, so the count must have
	 * settled.
	 */
	bool overfull = waiting > cq->size && (now >= delivered_at + STALL || last) &&
			cq->last_completion + STALL <= now;
	bool missing = waiting && cq->run >= cq->size && cq->empty_after > delivered_at &&
		       (now >= delivered_at + STALL || (last && !rules->model->several_hosts));

	if (!overfull && !missing)
		return;

	struct finding *finding = cq_overrun(rules, cq);

	set_result(finding, "%s delivered, by the sender's completions, and %s",
		   waiting == 1 ? "1 message was" : phrase("%" PRIu64 " messages were", waiting),
		   overfull ? "not polled" : "never showed up here");
	show_now(rules, finding);
}
