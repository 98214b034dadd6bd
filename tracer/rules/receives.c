// SPDX-License-Identifier: MIT
/* recv-missing and recv-too-small: on a connection, the Nth message meets the Nth receive. */
#include "checks.h"

/*
 * min_rnr_timer 0 is the longest wait, and rnr_retry 7 means for ever: rnrnak_usec[] and
 * COMPST_RNR_RETRY in Linux's sw/rxe/rxe_comp.c.
 */
#define LONGEST_RNR_WAIT (655 * MILLISECOND)
#define RETRY_FOR_EVER 7

const struct object *receive_owner(const struct qp *qp)
{
	return process_object(qp->object.process, KIND_SRQ, qp->srq) ?: &qp->object;
}

bool messages_are_counted(const struct qp *qp)
{
	const struct qp *peer = qp->peer;

	return peer && qp->counted && qp->type == IBV_QPT_RC && !qp->object.process->history_lost &&
	       !peer->object.process->history_lost && queue_is_known(qp, &qp->send) &&
	       queue_is_known(peer, &peer->recv);
}

static bool is_in_step(const struct qp *qp)
{
	return messages_are_counted(qp) && !qp->peer->srq && !qp->send.overlapped &&
	       !qp->peer->recv.overlapped;
}

const struct request *all_receives_shorter(struct qp *qp, uint64_t length)
{
	const struct queue *queue = qp_receive_queue(qp);
	const struct request *longest = NULL;

	if (!queue_is_known(qp, queue))
		return NULL;
	queue_for_each(receive, queue) {
		if (receive->length >= length || !(receive->present & HAS_LENGTH))
			return NULL;
		if (!longest || receive->length > longest->length)
			longest = receive;
	}
	return longest;
}

static const struct request *receive_met(const struct qp *qp, const struct request *request,
					 struct qp *peer, int status)
{
	const struct request *failed =
		peer->failed_receive.posted.time ? &peer->failed_receive : NULL;

	if (qp->peer == peer && is_in_step(qp)) {
		if (failed && failed->messages == request->messages)
			return failed;
		queue_for_each(receive, &peer->recv) {
			if (receive->messages == request->messages)
				return receive;
		}
		return NULL;
	}
	if (failed && peer->failure != IBV_WC_WR_FLUSH_ERR &&
	    (peer->failure || qp_notes(peer)->failure.since))
		return failed;
	if (status != IBV_WC_REM_INV_REQ_ERR && status != IBV_WC_REM_OP_ERR)
		return NULL;

	/* The oldest is the likeliest, but only what holds for all of them is certain. */
	const struct queue *queue = qp_receive_queue(peer);

	return all_receives_shorter(peer, request->length) ?:
		       queue && queue->outstanding == 1 && queue_is_known(peer, queue) ?
		       queue_after(queue, NULL) :
		       NULL;
}

/*
 * A length error at the responder: send_data_in() in Linux's sw/rxe/rxe_resp.c.
 */
struct finding *receive_too_small(struct rules *rules, const struct qp *qp,
				  const struct request *request, const struct qp *peer,
				  const struct request *receive)
{
	struct finding *finding = about_request(rules, RULE_RECV_TOO_SMALL, &qp->object, request);

	set_message(finding, "a message of %" PRIu64 " bytes met a receive of %" PRIu64,
		    request->length, receive->length);
	add_detail(finding, "receive", "%s of %s, posted %s", the_request_id(receive), the_qp(peer),
		   the_caller(&peer->object, receive->posted, qp->object.process));
	if (peer->type == IBV_QPT_UD)
		set_fix(finding,
			"post receives of %" PRIu64 " bytes or more, 40 of them for the GRH",
			request->length + 40);
	return finding;
}

struct finding *check_receive_met(struct rules *rules, const struct qp *qp,
				  const struct request *request, struct qp *peer, int status)
{
	bool fills = request_is(request, WR_FILLS_RECEIVE);
	const struct request *receive = fills ? receive_met(qp, request, peer, status) : NULL;
	bool failed = status == IBV_WC_REM_OP_ERR || status == IBV_WC_REM_INV_REQ_ERR ||
		      status == IBV_WC_REM_ACCESS_ERR;

	if (!receive)
		return NULL;
	if (receive->present & HAS_LENGTH && request->length > receive->length)
		return receive_too_small(rules, qp, request, peer, receive);
	if (!failed)
		return NULL;
	return receive->finding ?: check_freed_memory(rules, receive_owner(peer), receive);
}

/* The receives that a peer's messages can have had: an SRQ's may go to other QPs as well. */
static uint64_t receives_available(const struct qp *peer, const struct queue *receives)
{
	return peer->srq ? peer->receives_done + receives->outstanding : peer->receives;
}

/* The peer's receives, if it is there to take messages and they are known. */
static const struct queue *receives_of_peer(const struct qp *qp)
{
	struct qp *peer = qp->peer;
	const struct queue *receives = peer ? qp_receive_queue(peer) : NULL;

	if (!peer || qp->type != IBV_QPT_RC || !is_alive(&peer->object) || peer->failed_at ||
	    !queue_is_known(peer, receives))
		return NULL;
	return receives;
}

bool has_no_receive(const struct qp *qp, const struct request *request)
{
	const struct queue *receives = receives_of_peer(qp);

	if (!receives || !request_is(request, WR_TAKES_RECEIVE))
		return false;
	if (messages_are_counted(qp))
		return request->messages > receives_available(qp->peer, receives);
	return request->signaled && !receives->outstanding;
}

struct request *starved_send(struct qp *qp, bool known_undelivered)
{
	const struct queue *receives = receives_of_peer(qp);

	if (!receives ||
	    (messages_are_counted(qp) ? qp->messages <= receives_available(qp->peer, receives) :
					!known_undelivered || receives->outstanding))
		return NULL;
	queue_for_each(request, &qp->send) {
		if (has_no_receive(qp, request))
			return request;
	}
	return NULL;
}

static const char *the_rnr_wait(unsigned int timer)
{
	/* In units of 10 us, the steps grow by a half and by a third in turn. */
	uint64_t units = timer < 2 ? 1 : (2 + timer % 2) << (timer / 2 - 1);

	return the_duration(timer ? units * 10 * MICROSECOND : LONGEST_RNR_WAIT);
}

static void describe_receiver(struct finding *finding, const struct qp *qp, const struct qp *peer)
{
	const char *name = the_other_qp(peer, qp->object.process);

	if (peer->srq)
		add_detail(finding, "peer", "%s, which takes its receives from srq%u", name,
			   peer->srq);
	else if (messages_are_counted(qp))
		add_detail(finding, "peer", "%s, which has posted %s %s", name,
			   counted(peer->receives, "receive"),
			   peer->reset.time ? "since it was reset" : "in all");
	else
		add_detail(finding, "peer", "%s", name);
	if (peer->srq || !peer->discarded[false])
		return;
	add_detail(finding, "reset", "its move to RESET discarded %s, %s",
		   counted(peer->discarded[false], "posted receive"),
		   the_caller(&peer->object, peer->reset, qp->object.process));
	if (!peer->receives)
		set_fix(finding, "post the receives again after each move through RESET");
}

struct finding *missing_receive(struct rules *rules, const struct qp *qp,
				const struct request *request, struct qp *peer, bool failed)
{
	struct finding *finding = about_request(rules, RULE_RECV_MISSING, &qp->object, request);
	unsigned int retries = qp->attributes.rnr_retry;

	/* With a limit on retries, it may have stopped waiting unseen. */
	if (failed || retries != RETRY_FOR_EVER)
		set_message(finding, "%s found no receive posted at the peer", the_opcode(request));
	else
		set_message(finding, "%s has waited %s for the peer to post a receive",
			    the_opcode(request),
			    the_duration(time_between(request->posted.time, rules->model->now)));
	if (peer)
		describe_receiver(finding, qp, peer);
	if (qp->mask & IBV_QP_RNR_RETRY)
		add_detail(finding, "retries", "%s (rnr_retry %u)%s",
			   retries == RETRY_FOR_EVER ? "for ever" :
			   retries		     ? counted(retries, "time") :
						       "none",
			   retries,
			   peer && retries && peer->mask & IBV_QP_MIN_RNR_TIMER ?
				   phrase(", every %s (the peer's min_rnr_timer %u)",
					  the_rnr_wait(peer->attributes.min_rnr_timer & 31),
					  peer->attributes.min_rnr_timer) :
				   "");
	return finding;
}

void note_receive(struct qp *qp, const struct request *receive)
{
	if (qp->peer && receive->messages <= qp->peer->messages) {
		qp_notes(qp)->late_receive = receive->messages;
		qp_notes(qp)->late_receive_posted = receive->posted;
	}
}

void check_late_receive(struct rules *rules, const struct step *step)
{
	const struct request *request = step->request;
	struct qp *qp = step->qp;
	struct qp *peer = qp->peer;

	if (step->latency < LONGEST_RNR_WAIT || !peer || !is_in_step(qp) || !step->cq ||
	    !(peer->mask & IBV_QP_MIN_RNR_TIMER) || peer->attributes.min_rnr_timer)
		return;

	struct mark late = qp_notes(peer)->late_receive_posted;
	/* A program that polls late makes any send look slow. */
	bool waited = step->cq->armed.time || step->cq->empty_after > request->posted.time + STALL;

	if (!waited || !qp_notes(peer)->late_receive ||
	    qp_notes(peer)->late_receive != request->messages || late.time < request->posted.time ||
	    !request_is(request, WR_TAKES_RECEIVE))
		return;

	struct finding *finding = missing_receive(rules, qp, request, peer, false);

	set_severity(finding, SEVERITY_WARNING);
	set_message(finding,
		    "%s took %s, as the peer posted its receive late and each retry waits 655 ms",
		    the_opcode(request), the_duration(step->latency));
	add_detail(finding, "receive", "posted %s after the send, %s",
		   the_duration(late.time - request->posted.time),
		   the_caller(&peer->object, late, step->process));
	set_fix(finding,
		"post receives before the peer can send; min_rnr_timer 12 (0.64 ms) makes a miss cheap");
	show_now(rules, finding);
}
