// SPDX-License-Identifier: MIT
/*
 * Failed completions: finding the first cause, and folding what follows into it. One failure moves
 * a QP to ERR and flushes the rest, and a refused request does the same to the peer: rxe_qp_error()
 * in Linux's sw/rxe, as rxe_comp.c and rxe_resp.c call it.
 */
#include "checks.h"
#include "ibvtrace/segment.h"
#include "injected.h"
#include "model/posting.h"
#include "symbols.h"

/* How long flushes are waited for, and how long the peer has to show why a QP failed. */
#define LINGER (250 * MILLISECOND)
#define PATIENCE (500 * MILLISECOND)
#define SENDS_EXAMINED 256

/* The peer's QP fails too when it answers with one of these. */
static bool is_refusal(int status)
{
	return status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR ||
	       status == IBV_WC_REM_OP_ERR;
}

/* A QP also fails when its peer asks for what it must refuse. */
static struct finding *explain_as_responder(struct rules *rules, struct qp *qp)
{
	struct qp *sender = qp->peer;
	unsigned int examined = 0;

	if (!sender)
		return rules->model->now < qp_notes(qp)->refused_at + 2 * PATIENCE ?
			       qp_notes(qp)->refused :
			       NULL;
	if (qp_notes(sender)->cause && (!sender->failure || is_refusal(sender->failure)))
		return qp_notes(sender)->cause;
	queue_for_each(request, &sender->send) {
		if (examined++ == SENDS_EXAMINED)
			break;
		if (request->finding && !rule_is(request->finding->rule, FAILS_RESPONDER) &&
		    qp->type == IBV_QPT_RC)
			continue;
		request->finding = request->finding ?: check_parameters(rules, sender, request);
		request->finding =
			request->finding ?: check_operation(rules, sender, request, qp, 0);
		if (request->finding)
			return request->finding;
	}
	return NULL;
}

static struct finding *explain_failure(struct rules *rules, struct qp *qp,
				       const struct failure *failure)
{
	const struct request *request = failure->request.posted.time ? &failure->request : NULL;
	int status = status_meant(qp, failure);
	const struct process *process = qp->object.process;
	const struct cq *cqs[] = { process_object(process, KIND_CQ, qp->send_cq),
				   process_object(process, KIND_CQ, qp->recv_cq) };
	bool is_send = request && request->is_send;
	struct finding *finding = NULL;

	if (is_send && qp->type == VENDOR_QPT_SRD && !is_local_status(status))
		finding = explain_on_srd(rules, qp, failure, status);
	if (is_send && request_is_direct(request) && status != IBV_WC_WR_FLUSH_ERR &&
	    (is_local_status(status) || request_is(request, WR_ATOMIC)))
		finding = check_direct_request(rules, qp, request);
	if (finding)
		return finding;
	/* That a send was slow does not say why it then failed. */
	if (request && standing(request->finding) && request->finding->rule != RULE_STALLED)
		return request->finding;
	if (standing(qp_notes(qp)->suspect) && is_local_status(status))
		return qp_notes(qp)->suspect;
	for (size_t i = 0; i < 2; i++) {
		if (cqs[i] && cq_notes(cqs[i])->overrun)
			return cq_notes(cqs[i])->overrun;
	}
	if (is_send && !is_local_status(status))
		return explain_by_peer(rules, qp, request, (struct evidence){ status, cqs[0] ? cqs[0]->empty_after : 0, failure->since }) ?:
			       standing(qp_notes(qp)->suspect);

	const struct object *owner = is_send ? &qp->object : receive_owner(qp);

	if (request && status != IBV_WC_WR_FLUSH_ERR)
		finding = check_freed_memory(rules, owner, request);
	if (!finding && (!is_send || status == IBV_WC_WR_FLUSH_ERR))
		finding = explain_as_responder(rules, qp);
	/* Linux 6.12's Soft-RoCE only flushes a send whose memory is bad. */
	return finding ?: is_send ? check_freed_memory(rules, owner, request) : NULL;
}

static void adopt_cause(struct rules *rules, struct qp *qp, struct finding *finding)
{
	const struct queue *receives = qp->srq ? NULL : &qp->recv;

	if (!qp_type_is(qp->type, QP_SURVIVES_ERRORS))
		qp_notes(qp)->cause = finding;
	if (life_of(finding)->state == FINDING_HELD && finding->severity == SEVERITY_WARNING)
		finding->severity = SEVERITY_ERROR;
	if (finding->severity == SEVERITY_NOTE)
		return;
	if (qp->send.outstanding || (receives && receives->outstanding) || qp->peer ||
	    life_of(finding)->doubt.peer_process)
		hold_for(rules, finding, LINGER);
	else
		show_now(rules, finding);
}

/* A post has one frame. If that is in a library, the poll's stack leads to the user's own line. */
static void mention_poller(struct finding *finding, const struct process *process,
			   struct place polled)
{
	const struct call_site *site =
		names_stack(polled.up) ? call_site_of(process, polled) : NULL;

	if (site && (site->own || !site->module))
		add_detail(finding, "polled", "by %s", the_site(process, polled));
}

static void record_outcome(struct finding *finding, const struct qp *qp,
			   const struct failure *failure)
{
	const struct request *request = &failure->request;
	bool own = request->posted.time && finding->has_request &&
		   finding->wr_id == request->wr_id && finding->pid == qp->object.process->pid &&
		   (!finding->has_qp || finding->qp_num == qp->number);

	finding->flushed += failure->later_failures;
	if (!failure->status)
		return;
	if (!own && failure->status == IBV_WC_WR_FLUSH_ERR) {
		finding->flushed++;
	} else if (own) {
		forget_result(finding);
		if (!request_is_direct(request))
			mention_poller(finding, qp->object.process, failure->polled);
		mention_vendor_error(finding, qp, failure->code);
		if (request_is_direct(request))
			set_result(finding, "%s", the_status(failure->status));
		else
			set_result(
				finding, "%s after %s", the_status(failure->status),
				the_duration(time_between(request->posted.time, failure->since)));
	} else {
		if (finding->rule == RULE_WC_ERROR && !life_of(finding)->result)
			mention_vendor_error(finding, qp, failure->code);
		set_result(finding, "%s at %s", the_status(failure->status), the_qp(qp));
	}
}

/* Draining a QP on purpose. iWARP's kernel side does it when the peer disconnects. */
static bool is_drained(const struct qp *qp)
{
	const struct process *process = qp->object.process;
	const struct cm_id *id = process_object(process, KIND_CM_ID, qp->cm_id);

	/* Within the kernel, a driver can stop a QP without a call that the probes see. */
	return is_kernel_module(process) || qp->stopped.time || qp->object.destroying.time ||
	       qp->state == IBV_QPS_ERR || qp->state == IBV_QPS_UNKNOWN || process->history_lost ||
	       (id && id->disconnected) || is_on_iwarp(&qp->object);
}

/* A program that quits over a flushed receive never polls the send whose retries ran out. */
static struct finding *explain_by_unpolled_send(struct rules *rules, struct qp *qp,
						const struct failure *failure)
{
	if (failure->status != IBV_WC_WR_FLUSH_ERR || failure->request.is_send || !qp->peer ||
	    !queue_is_known(qp, &qp->send))
		return NULL;
	queue_for_each(request, &qp->send) {
		if (request->signaled)
			return explain_by_peer(rules, qp, request,
					       (struct evidence){ .waited_until = failure->since });
	}
	return NULL;
}

void settle_failure(struct rules *rules, struct qp *qp, bool last)
{
	struct failure *failure = &qp_notes(qp)->failure;

	if (!failure->since)
		return;

	rules->variant = qp->type == VENDOR_QPT_SRD ? failure->status : 0;

	struct finding *injected =
		failure->status == IBV_WC_RETRY_EXC_ERR ? injected_cause(qp->peer) : NULL;
	struct finding *finding = injected ?: explain_failure(rules, qp, failure);
	/*
	 * The peer's calls are in before its answer is, but not which receive a message met. By
	 * another host's clock, the send that failed a receive may be yet to come.
	 */
	bool may_learn = (qp->peer && failure->status == IBV_WC_REM_ACCESS_ERR) ||
			 !failure->status || is_local_status(failure->status) ||
			 (qp->peer && !failure->request.is_send) ||
			 (is_refusal(failure->status) && qp->peer && !qp->peer->failure &&
			  wr_is(failure->request.opcode, WR_TAKES_RECEIVE));

	if (!finding && (!may_learn || last || rules->model->now >= failure->since + PATIENCE))
		finding = explain_by_unpolled_send(rules, qp, failure) ?:
				  unexplained(rules, qp, failure);
	rules->variant = 0;
	if (!finding)
		return;
	if (is_new(finding) && finding->time > failure->since)
		finding->time = failure->since;
	record_outcome(finding, qp, failure);
	adopt_cause(rules, qp, finding);
	failure->since = 0;

	struct qp *peer = failure->request.is_send && !qp->peer && is_refusal(failure->status) ?
				  request_target(qp, &failure->request) :
				  qp->peer;

	if (peer && !qp->peer) {
		qp_notes(peer)->refused = finding;
		qp_notes(peer)->refused_at = rules->model->now;
	}
	if (peer && peer != qp)
		settle_failure(rules, peer, false);
}

static void fold(struct rules *rules, struct qp *qp, const struct failure *failure)
{
	struct finding *cause = qp_notes(qp)->cause;

	/* The first cause can be polled after its flushes, from another CQ. */
	if (failure->status == IBV_WC_WR_FLUSH_ERR)
		cause->flushed++;
	else
		record_outcome(cause, qp, failure);
	if (life_of(cause)->state == FINDING_HELD && cause->severity != SEVERITY_NOTE)
		hold_for(rules, cause, LINGER);
}

static void add_failure(struct rules *rules, struct qp *qp, struct failure failure)
{
	struct failure *open = &qp_notes(qp)->failure;
	bool flushed = failure.status == IBV_WC_WR_FLUSH_ERR;

	if (qp_notes(qp)->cause)
		return fold(rules, qp, &failure);
	if (!flushed && qp_type_is(qp->type, QP_SURVIVES_ERRORS))
		settle_failure(rules, qp, true);
	if (open->since && (flushed || !failure.status)) {
		open->later_failures += flushed;
		return;
	}
	/* A status says more than a flush or an event did. */
	if (open->since)
		failure.later_failures = open->later_failures + (open->status != 0);
	*open = failure;
	if (qp->peer && is_refusal(qp_notes(qp->peer)->failure.status))
		settle_failure(rules, qp->peer, false);
	settle_failure(rules, qp, false);
	request_copy(&open->request, &open->request);
}

static void check_success(struct rules *rules, const struct step *step)
{
	struct request *request = step->request;
	struct finding *finding = request->finding;
	struct qp *qp = step->qp;

	if (request->is_send && qp_notes(qp)->suspect &&
	    request->posted.time >= qp_notes(qp)->suspect_posted) {
		finding = qp_notes(qp)->suspect;
		qp_notes(qp)->suspect = NULL;
	}
	if (!finding) {
		if (request->is_send)
			check_late_receive(rules, step);
		return;
	}
	/* UC and UD sends, and iWARP's writes, succeed whatever the receiver does. */
	bool confirmed = qp_type_is(qp->type, QP_RELIABLE) &&
			 (!is_on_iwarp(&qp->object) || request_is(request, WR_FETCHES));

	if (life_of(finding)->success_disproves &&
	    (confirmed || finding->rule == RULE_LKEY_UNKNOWN)) {
		qp->object.process->foreign_keys |= finding->rule == RULE_LKEY_UNKNOWN;
		dismiss(rules, finding);
		return;
	}
	if (life_of(finding)->state != FINDING_HELD)
		return;
	if (life_of(finding)->success_excuses) {
		finding->severity = SEVERITY_WARNING;
		set_result(finding,
			   "it succeeded this time, which other drivers or lengths may not");
	} else if (request->is_send) {
		set_result(finding, "the send reported SUCCESS all the same");
	}
	show_now(rules, finding);
}

/* Where sends share a wr_id, the one that failed is the first that is known to be faulty. */
static void find_culprit(struct rules *rules, const struct step *step, struct failure *failure)
{
	const struct request *failed = step->request;
	struct qp *qp = step->qp;

	if (!failed)
		return;
	failure->request = *failed;
	queue_for_each(earlier, &rules->model->removed) {
		if (earlier->wr_id != failed->wr_id)
			continue;
		failure->same_wr_id++;
		if (failure->request.finding && failure->request.number != failed->number)
			continue;

		struct qp *peer = is_refusal(failure->status) ? request_target(qp, earlier) : NULL;

		if (!earlier->finding && peer && !qp_notes(qp)->cause)
			earlier->finding = check_operation(rules, qp, earlier, peer, 0);
		if (earlier->finding || (failure->status == IBV_WC_RNR_RETRY_EXC_ERR &&
					 request_is(earlier, WR_TAKES_RECEIVE) &&
					 !request_is(failed, WR_TAKES_RECEIVE)))
			failure->request = *earlier;
	}
}

/* mlx5 takes a QP's completions out of the CQ when it is reset. Soft-RoCE and others do not. */
static void check_stale(struct rules *rules, const struct step *step)
{
	const completion_event *event = (const void *)step->record;
	const struct qp *qp = step->qp;
	/* A CQ is in order, so the new requests are all still outstanding. */
	const bool has_sent = qp->send.count;
	const bool is_reused = event->queue == QUEUE_SEND ? qp->discarded[true] && has_sent :
			       event->queue == QUEUE_RECV ? qp->discarded[false] && qp->receives :
							    has_sent || qp->receives;

	if (!is_reused || step->process->requests_lost || step->process->history_lost ||
	    step->process->calls_lost || record_has(step->record, IS_DIRECT) || !step->cq ||
	    !cq_is_exact(step->cq))
		return;

	struct finding *finding = about_call(rules, RULE_STALE_COMPLETION, step);

	set_message(
		finding,
		"a completion from before its QP was reset was polled after new requests had been posted");
	add_detail(finding, "polled", "%s for %s", the_status(event->status),
		   the_wr_id(event->wr_id));
	add_detail(finding, "reset", "%s earlier, %s",
		   the_duration(time_between(qp->reset.time, event->head.time)),
		   the_caller(&qp->object, qp->reset, step->process));
}

void check_completion(struct rules *rules, const struct step *step)
{
	const completion_event *event = (const void *)step->record;
	struct qp *qp = step->qp;

	if (!event->status && step->request)
		return check_success(rules, step);
	if (qp && (step->is_leftover || (!event->status && qp->reset.time)))
		check_stale(rules, step);
	if (!event->status || event->status == IBV_WC_TM_RNDV_INCOMPLETE ||
	    (qp && step->is_leftover && !qp_notes(qp)->suspect))
		return;
	if (!qp)
		return check_orphan(rules, step);

	struct failure failure = { event->head.time, .status = event->status, event->vendor_err,
				   .polled = place_of(step->record) };

	find_culprit(rules, step, &failure);
	/* A direct request has no call site, so the call that found its failure stands in. */
	if (request_is_direct(&failure.request))
		failure.request.posted.place = place_of(step->record);

	bool suspected = failure.request.finding && failure.request.is_send;

	if (event->status == IBV_WC_WR_FLUSH_ERR && !qp_notes(qp)->cause &&
	    !qp_notes(qp)->failure.since && is_drained(qp) && !(suspected && !qp->stopped.time))
		return;
	add_failure(rules, qp, failure);
}

bool rules_take_success(struct rules *rules, const char *host, const struct record *record,
			struct step *step)
{
	if (rules_need_step(rules, record) || record_has(record, IS_INJECTED) ||
	    !model_apply_success(rules->model, host, (const void *)record, step))
		return false;
	if (step->request)
		check_success(rules, step);
	else
		check_completion(rules, step);
	if (rules->model->taken.sges || rules->model->removed.count)
		model_settle(step);
	return true;
}

/* The events are described in ibv_get_async_event(3). */
void check_qp_event(struct rules *rules, const struct step *step)
{
	int type = ((const ibv_get_async_event_event *)step->record)->event_type;

	if (type == IBV_EVENT_CQ_ERR && step->cq && !cq_notes(step->cq)->overrun) {
		struct finding *finding = cq_overrun(rules, step->cq);

		set_result(finding, "the device raised CQ_ERR");
		show_now(rules, finding);
	} else if (step->qp && (type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR ||
				type == IBV_EVENT_QP_ACCESS_ERR)) {
		add_failure(rules, step->qp, (struct failure){ step->record->time, .code = type });
	}
}
