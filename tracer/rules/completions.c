/*
 * Failed completions: finding the first cause, and folding what follows into it. One failure moves
 * a QP to ERR and flushes the rest, and a refused request does the same to the peer: rxe_qp_error()
 * in Linux's sw/rxe, as rxe_comp.c and rxe_resp.c call it.
 */
#include "checks.h"
#include "statuses.h"

/* How long flushes are waited for, and how long the peer has to show why a QP failed. */
#define LINGER (250 * MILLISECOND)
#define PATIENCE (500 * MILLISECOND)
#define SENDS_EXAMINED 256

static const char *the_status(int status)
{
	return the_enum(wc_status_constants, status);
}

static bool is_local(int status)
{
	return status == IBV_WC_LOC_PROT_ERR || status == IBV_WC_LOC_QP_OP_ERR ||
	       status == IBV_WC_LOC_LEN_ERR || status == IBV_WC_LOC_ACCESS_ERR ||
	       status == IBV_WC_WR_FLUSH_ERR;
}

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
		return NULL;
	if (qp_notes(sender)->cause && (!sender->failure || is_refusal(sender->failure)))
		return qp_notes(sender)->cause;
	queue_for_each(request, &sender->send) {
		if (examined++ == SENDS_EXAMINED)
			break;
		if (request->finding && !rule_is(request->finding->rule, FAILS_RESPONDER) &&
		    qp->type == IBV_QPT_RC)
			continue;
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
	int status = failure->status ?: IBV_WC_WR_FLUSH_ERR;
	const struct process *process = qp->object.process;
	const struct cq *cqs[] = { process_object(process, KIND_CQ, qp->send_cq),
				   process_object(process, KIND_CQ, qp->recv_cq) };
	bool is_send = request && request->is_send;
	struct finding *finding = NULL;

	/* That a send was slow does not say why it then failed. */
	if (request && standing(request->finding) && request->finding->rule != RULE_STALLED)
		return request->finding;
	if (standing(qp_notes(qp)->suspect) && is_local(status))
		return qp_notes(qp)->suspect;
	for (size_t i = 0; i < 2; i++) {
		if (cqs[i] && cq_notes(cqs[i])->overrun)
			return cq_notes(cqs[i])->overrun;
	}
	if (is_send && !is_local(status))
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
		set_result(finding, "%s after %s", the_status(failure->status),
			   the_duration(time_between(request->posted.time, failure->since)));
	} else {
		set_result(finding, "%s at %s", the_status(failure->status), the_qp(qp));
	}
}

void list_candidates(struct finding *finding, const struct qp *qp, int status)
{
	const struct status_info *info = status_info(status);
	const struct qp *peer =
		qp_is_connected_type(qp) ? qp_target(qp->object.process->model, qp) : NULL;
	bool peer_seen =
		peer && !peer->object.process->requests_lost && !peer->object.process->foreign_keys;
	bool keys_seen = !qp->object.process->calls_lost && !qp->object.process->foreign_keys;
	struct address_vector address = qp_address(qp);
	const char *label = "perhaps";

	mention_drops(finding, qp);
	if (peer)
		add_detail(finding, "peer", "%s; %s", the_other_qp(peer, qp->object.process),
			   peer_seen ? "nothing that it did explains this" :
				       "its trace is incomplete");
	else if (qp->mask & IBV_QP_DEST_QPN)
		add_detail(finding, "peer", "qp %u at %s, which is not in the trace",
			   qp->attributes.dest_qp_num, the_destination(&address));
	for (size_t i = 0; info && i < MOST_CANDIDATES && info->candidates[i].text; i++) {
		const struct candidate *candidate = &info->candidates[i];
		bool local = candidate->rule && status != IBV_WC_REM_OP_ERR &&
			     (!strncmp(candidate->rule, "lkey", 4) ||
			      !strcmp(candidate->rule, "freed-in-flight"));

		/* What a rule would have found is ruled out. */
		if (candidate->rule && (local ? keys_seen : peer_seen))
			continue;
		if (candidate->rule && qp->type != IBV_QPT_UD &&
		    !strncmp(candidate->rule, "ud-", 3))
			continue;
		add_detail(finding, label, "%s", candidate->text);
		label = "or";
	}
	if (!peer)
		set_fix(finding,
			"trace the peer too: run both under one ibvtrace, or record each and give both to 'ibvtrace report'");
	else
		set_fix(finding,
			"look at the wire with rdmadump(1), at the ports' error counters with rdmatop(1), and at dmesg");
}

/* The link cannot carry what the driver accepted: see check_path_mtu(). */
static void mention_path_mtu(struct finding *finding, const struct qp *qp,
			     const struct request *request)
{
	const struct port *port = qp_port(qp);
	unsigned int active = port ? mtu_bytes(port->attributes.active_mtu) : 0;

	if (port && port->attributes.state != IBV_PORT_ACTIVE)
		add_detail(finding, "port", "was %s when last seen",
			   the_enum(port_state_constants, port->attributes.state));
	if (active && mtu_bytes(qp->attributes.path_mtu) > active && request->length > active)
		add_detail(finding, "port", "its active MTU, %u, is below this QP's path_mtu, %u",
			   active, mtu_bytes(qp->attributes.path_mtu));
}

static struct finding *unexplained(struct rules *rules, const struct qp *qp,
				   const struct failure *failure)
{
	const struct request *request = failure->request.posted.time ? &failure->request : NULL;
	const struct status_info *info = status_info(failure->status);
	struct finding *finding =
		request ?
			about_request(rules, RULE_WC_ERROR,
				      request->is_send ? &qp->object : receive_owner(qp), request) :
			about_object(rules, RULE_WC_ERROR, &qp->object);

	if (!failure->status) {
		set_message(finding, "the QP failed with the event %s",
			    the_enum(async_event_constants, failure->code));
		list_candidates(finding, qp, IBV_WC_WR_FLUSH_ERR);
		return finding;
	}
	set_message(finding, "%s failed with %s (status %d): %s",
		    !request	     ? "a request" :
		    request->is_send ? the_opcode(request) :
				       "a receive",
		    the_status(failure->status), failure->status,
		    info ? info->meaning : "the status is not known");
	if (request && request->present & HAS_REMOTE_ADDR)
		add_detail(finding, "target", "%#" PRIx64 " + %" PRIu64 ", rkey %#x",
			   request->remote_addr, request->length, request->rkey);
	else if (request)
		add_detail(finding, "length", "%s", counted(request->length, "byte"));
	if (failure->same_wr_id)
		add_detail(finding, "wr_id", "is also that of %s before it, and any may be the one",
			   counted(failure->same_wr_id, "unsignaled send"));
	if (failure->code)
		add_detail(finding, "vendor", "vendor_err %u (%#x)", failure->code, failure->code);
	if (request && failure->status == IBV_WC_RETRY_EXC_ERR)
		mention_path_mtu(finding, qp, request);
	list_candidates(finding, qp, failure->status);
	if (request && request->is_send && !is_local(failure->status))
		await_peer_death(rules, finding, qp, request, failure->since);
	return finding;
}

/* Draining a QP on purpose. iWARP's kernel side does it when the peer disconnects. */
static bool is_drained(const struct qp *qp)
{
	const struct process *process = qp->object.process;
	const struct cm_id *id = process_object(process, KIND_CM_ID, qp->cm_id);
	const struct context *context = object_context(&qp->object);

	/* Within the kernel, a driver can stop a QP without a call that the probes see. */
	return is_kernel_module(process) || qp->stopped.time || qp->object.destroying.time ||
	       qp->state == IBV_QPS_ERR || qp->state == IBV_QPS_UNKNOWN || process->history_lost ||
	       (id && id->disconnected) || (context && context->transport == IBV_TRANSPORT_IWARP);
}

void settle_failure(struct rules *rules, struct qp *qp, bool last)
{
	struct failure *failure = &qp_notes(qp)->failure;

	if (!failure->since)
		return;

	struct finding *finding = explain_failure(rules, qp, failure);

	/* The peer's calls are in before its answer is, but not which receive a message met. */
	bool may_learn = (qp->peer && failure->status == IBV_WC_REM_ACCESS_ERR) ||
			 !failure->status || is_local(failure->status) ||
			 (is_refusal(failure->status) && qp->peer && !qp->peer->failure &&
			  wr_is(failure->request.opcode, WR_TAKES_RECEIVE));

	if (!finding && may_learn && !last && rules->model->now < failure->since + PATIENCE)
		return;
	finding = finding ?: unexplained(rules, qp, failure);
	if (is_new(finding) && finding->time > failure->since)
		finding->time = failure->since;
	record_outcome(finding, qp, failure);
	adopt_cause(rules, qp, finding);
	failure->since = 0;
	if (qp->peer && qp->peer != qp && qp_notes(qp->peer)->failure.since)
		settle_failure(rules, qp->peer, false);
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
	/* UC and UD sends succeed whatever the receiver does. */
	if (life_of(finding)->success_disproves &&
	    (qp->type == IBV_QPT_RC || finding->rule == RULE_LKEY_UNKNOWN)) {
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

static void check_orphan(struct rules *rules, const struct step *step)
{
	const completion_event *event = (const void *)step->record;
	const struct status_info *info = status_info(event->status);

	if (event->status == IBV_WC_WR_FLUSH_ERR)
		return;

	struct finding *finding = about_call(rules, RULE_WC_ERROR, step);

	set_message(finding, "%s failed with %s (status %d): %s", the_wr_id(event->wr_id),
		    the_status(event->status), event->status,
		    info ? info->meaning : "the status is not known");
	add_detail(finding, "queue", "the completion names no QP that is in the trace");
	set_fix(finding, "'ibvtrace explain %d' lists the usual causes", event->status);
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
		if (!earlier->finding && is_refusal(failure->status) && qp->peer &&
		    !qp_notes(qp)->cause)
			earlier->finding = check_operation(rules, qp, earlier, qp->peer, 0);
		if (earlier->finding || (failure->status == IBV_WC_RNR_RETRY_EXC_ERR &&
					 request_is(earlier, WR_TAKES_RECEIVE) &&
					 !request_is(failed, WR_TAKES_RECEIVE)))
			failure->request = *earlier;
	}
}

void check_completion(struct rules *rules, const struct step *step)
{
	const completion_event *event = (const void *)step->record;
	struct qp *qp = step->qp;

	if (!event->status && step->request)
		return check_success(rules, step);
	if (!event->status || event->status == IBV_WC_TM_RNDV_INCOMPLETE ||
	    (step->is_leftover && !qp_notes(qp)->suspect))
		return;
	if (!qp)
		return check_orphan(rules, step);

	struct failure failure = { event->head.time, .status = event->status, event->vendor_err };

	find_culprit(rules, step, &failure);

	bool suspected = failure.request.finding && failure.request.is_send;

	if (event->status == IBV_WC_WR_FLUSH_ERR && !qp_notes(qp)->cause &&
	    !qp_notes(qp)->failure.since && is_drained(qp) && !(suspected && !qp->stopped.time))
		return;
	add_failure(rules, qp, failure);
}

/* ibv_get_async_event(3) */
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
