/* The rules that compare the two ends of a connection. */
#include <signal.h>

#include "checks.h"

static const char *the_setup(const struct qp *qp, const struct process *from)
{
	return phrase("%s, set up %s", the_qp(qp), the_caller(&qp->object, qp->addressed, from));
}

/*
 * A packet from ahead is refused with a NAK. One from behind counts as a duplicate, and is
 * acknowledged but not executed: check_psn() in Linux's rxe_resp.c.
 */
static struct finding *check_psn(struct rules *rules, struct qp *qp, const struct request *request,
				 struct qp *peer)
{
	uint32_t sent = qp->attributes.sq_psn & PSN_BITS;
	uint32_t expected = peer->attributes.rq_psn & PSN_BITS;

	if (qp_notes(peer)->psn_checked || !(qp->mask & IBV_QP_SQ_PSN) ||
	    !(peer->mask & IBV_QP_RQ_PSN))
		return NULL;
	qp_notes(peer)->psn_checked = true;
	/* After traffic the numbers have moved on, and an unreliable receiver takes any. */
	if (sent == expected || !qp->counted || qp->type != IBV_QPT_RC)
		return NULL;

	struct finding *finding =
		about_request(rules, RULE_PEER_PSN_MISMATCH, &qp->object, request);
	const struct process *from = qp->object.process;

	set_message(finding, "this QP starts sending at PSN %#x, but its peer expects %#x", sent,
		    expected);
	add_detail(finding, "sq_psn", "%u, set %s", sent,
		   the_caller(&qp->object, qp->sending, from));
	add_detail(finding, "rq_psn", "%u at %s", expected, the_setup(peer, from));
	add_detail(
		finding, "effect", "%s",
		((sent - expected) & PSN_BITS) <= PSN_BITS / 2 ?
			"the peer sees a gap, and takes nothing" :
			"the peer takes the packets for duplicates: sends can succeed, and nothing arrives");
	return finding;
}

/* All but the last packet of a message must be of the receiver's MTU: rxe_resp_check_length() in
 * Linux's rxe_resp.c. */
static struct finding *check_mtu(struct rules *rules, struct qp *qp, const struct request *request,
				 const struct qp *peer)
{
	unsigned int ours = mtu_bytes(qp->attributes.path_mtu);
	unsigned int theirs = mtu_bytes(peer->attributes.path_mtu);
	unsigned int smaller = ours < theirs ? ours : theirs;
	bool fits = request->length <= smaller;

	if (ours == theirs || !smaller || !(qp->mask & peer->mask & IBV_QP_PATH_MTU) ||
	    qp_notes(qp)->mtu_failed ||
	    (fits && (qp_notes(qp)->mtu_warned || qp_notes(peer)->mtu_warned ||
		      qp_notes(peer)->mtu_failed)))
		return NULL;
	qp_notes(qp)->mtu_warned = true;
	qp_notes(qp)->mtu_failed = !fits;

	/* The warning is about the QP, so that a long message from the same line is still an error.
	 */
	struct finding *finding =
		fits ? about_object(rules, RULE_PEER_MTU_MISMATCH, &qp->object) :
		       about_request(rules, RULE_PEER_MTU_MISMATCH, &qp->object, request);
	const struct process *from = qp->object.process;

	set_severity(finding, fits ? SEVERITY_WARNING : SEVERITY_ERROR);
	set_message(finding, "this QP has path_mtu %u and its peer %u, so %s", ours, theirs,
		    fits ? phrase("a message of more than %u bytes will fail", smaller) :
			   phrase("they cut a message of %" PRIu64
				  " bytes into packets differently",
				  request->length));
	add_detail(finding, "here", "%u at %s", ours, the_setup(qp, from));
	add_detail(finding, "peer", "%u at %s", theirs, the_setup(peer, from));
	set_fix(finding,
		"exchange the ports' active_mtu, and use the smaller (here %u) at both ends",
		smaller);
	return fits ? NULL : finding;
}

/* UC reports nothing to the sender, so there will be no failure to explain later. */
static struct finding *check_unreliable(struct rules *rules, struct qp *qp,
					const struct request *request, struct qp *peer)
{
	const struct request *receive = request_is(request, WR_FILLS_RECEIVE) ?
						all_receives_shorter(peer, request->length) :
						NULL;

	return receive ? receive_too_small(rules, qp, request, peer, receive) :
			 check_operation(rules, qp, request, peer, 0);
}

struct finding *check_connection(struct rules *rules, struct qp *qp, const struct request *request)
{
	struct qp *peer = qp->peer;

	if (!qp_is_known(qp) || !qp_is_known(peer) || !qp_runs(peer) || peer->stopped.time ||
	    request_is(request, WR_LOCAL))
		return NULL;
	return check_psn(rules, qp, request, peer)	   ?:
		       check_mtu(rules, qp, request, peer) ?:
		       qp->type == IBV_QPT_UC ? check_unreliable(rules, qp, request, peer) :
						NULL;
}

/* check_op_valid() and check_resource() in Linux's rxe_resp.c; qp_access_flags in ibv_modify_qp(3).
 */
static struct finding *check_qp_access(struct rules *rules, const struct qp *qp,
				       const struct request *request, const struct qp *peer)
{
	bool reads = request_is(request, WR_FETCHES);
	uint32_t needed = wr_info(request->opcode).remote_access;
	bool forbidden =
		peer->mask & IBV_QP_ACCESS_FLAGS && !(peer->attributes.qp_access_flags & needed);
	bool no_resources = reads && peer->mask & IBV_QP_MAX_DEST_RD_ATOMIC &&
			    !peer->attributes.max_dest_rd_atomic;

	if (!needed || (!forbidden && !no_resources))
		return NULL;

	struct finding *finding = about_request(rules, RULE_PEER_QP_ACCESS, &qp->object, request);

	if (no_resources)
		set_message(
			finding,
			"%s needs the peer QP to have max_dest_rd_atomic 1 or more, and it has 0",
			the_opcode(request));
	else
		set_message(finding, "%s needs %s in the peer QP's qp_access_flags, which are %s",
			    the_opcode(request), the_flags(access_constants, needed),
			    the_flags(access_constants, peer->attributes.qp_access_flags));
	add_detail(finding, "peer", "%s", the_setup(peer, qp->object.process));
	if (peer->cm_id && reads)
		set_fix(finding,
			"at the peer, set responder_resources to 1 or more in the rdma_conn_param");
	else if (no_resources)
		set_fix(finding, "at the peer, set max_dest_rd_atomic in the move to RTR");
	else
		set_fix(finding,
			"at the peer, add IBV_ACCESS_%s to qp_access_flags in the move to INIT",
			the_flags(access_constants, needed));
	return finding;
}

/* The responder has room for only so many at once: max_dest_rd_atomic in ibv_modify_qp(3). */
static struct finding *check_read_depth(struct rules *rules, const struct qp *qp,
					const struct request *request, const struct qp *peer)
{
	if (!request_is(request, WR_FETCHES) || !(peer->mask & IBV_QP_MAX_DEST_RD_ATOMIC) ||
	    qp->attributes.max_rd_atomic <= peer->attributes.max_dest_rd_atomic)
		return NULL;

	struct finding *finding = about_request(rules, RULE_PEER_QP_ACCESS, &qp->object, request);

	set_message(
		finding,
		"this QP may have %u reads and atomics under way (max_rd_atomic), but its peer takes %u (max_dest_rd_atomic)",
		qp->attributes.max_rd_atomic, peer->attributes.max_dest_rd_atomic);
	add_detail(finding, "peer", "%s", the_setup(peer, qp->object.process));
	set_fix(finding, "keep max_rd_atomic within the peer's max_dest_rd_atomic");
	return finding;
}

struct finding *check_operation(struct rules *rules, struct qp *qp, const struct request *request,
				struct qp *peer, int status)
{
	if (peer->object.process->calls_lost)
		return NULL;

	/* With no failure to go by, it may have succeeded under the rights of its time. */
	bool rights_apply = status || (request->length && peer->access_set <= request->posted.time);
	struct finding *finding = rights_apply ? check_qp_access(rules, qp, request, peer) : NULL;

	return finding ?:
		       check_remote_key(rules, qp, request, peer, status == IBV_WC_REM_ACCESS_ERR) ?:
		       check_receive_met(rules, qp, request, peer, status) ?:
		       status == IBV_WC_REM_INV_REQ_ERR ?
		       check_read_depth(rules, qp, request, peer) :
		       NULL;
}

/* A QP that sends to `qp`, though `qp` does not send to it. */
static const struct qp *find_stray_sender(const struct model *model, const struct qp *qp,
					  const struct qp *target)
{
	const struct list *same_number = map_get(&model->qp_numbers, qp->stray_sender);

	if (!qp->stray_sender || !same_number || qp->peer || qp->sends_done)
		return NULL;
	list_for_each(struct qp, other, same_number, numbered) {
		if (other != target && other != qp && !other->peer && qp_runs(other) &&
		    qp_points_at(other, qp))
			return other;
	}
	return NULL;
}

static const char *the_aim(const struct qp *qp)
{
	struct address_vector address = qp_address(qp);

	return phrase("qp %u at %s", qp->attributes.dest_qp_num, the_destination(&address));
}

/* A responder answers to its own dest_qp_num, whoever sent the request: prepare_ack_packet() in
 * Linux's rxe_resp.c. */
static struct finding *check_numbers(struct rules *rules, const struct qp *qp,
				     const struct request *request, const struct qp *target,
				     bool waited)
{
	const struct process *from = qp->object.process;
	bool aims_elsewhere = target && qp_runs(target) && target->addressed.time &&
			      !qp_points_at(target, qp) &&
			      (waited || target->addressed.time < request->posted.time);
	const struct qp *stray_sender =
		waited || aims_elsewhere ? find_stray_sender(rules->model, qp, target) : NULL;

	if (!stray_sender && !aims_elsewhere)
		return NULL;

	struct finding *finding =
		about_request(rules, RULE_PEER_QPN_MISMATCH, &qp->object, request);
	struct address_vector address = qp_address(qp);

	if (stray_sender && stray_sender->number == qp->attributes.dest_qp_num)
		set_message(finding,
			    "this QP sends to %s, but its peer, %s, is not at that address",
			    the_destination(&address), the_qp(stray_sender));
	else if (stray_sender)
		set_message(finding,
			    "this QP sends to qp %u, but the QP that was connected to it is qp %u",
			    qp->attributes.dest_qp_num, stray_sender->number);
	else
		set_message(finding, "this QP sends to qp %u, but that one is connected to %s",
			    target->number, the_aim(target));
	add_detail(finding, "here", "sends to %s; %s", the_aim(qp), the_setup(qp, from));
	add_detail(finding, "peer", "sends to %s; %s", the_aim(stray_sender ?: target),
		   the_setup(stray_sender ?: target, from));
	return finding;
}

static uint64_t closed_at(const struct qp *peer)
{
	return peer->stopped.time ?: peer->object.destroying.time;
}

/* When the peer stopped answering by its own doing, or 0. A process may have ended later. */
static uint64_t gone_at(const struct qp *peer)
{
	const struct process *process = peer->object.process;

	return closed_at(peer) ?: process->how == ENDING_RUNNING ? 0 : process->ended;
}

/* The peer has been reset, and connected to another QP. */
static bool has_moved_on(const struct qp *qp, const struct qp *peer)
{
	return qp->had_peer && !qp->peer && peer->reset.time > qp->addressed.time;
}

static void blame_death(struct finding *finding, const struct process *dead, const char *when)
{
	set_message(finding, "the peer's process %s%s %s",
		    dead->how == ENDING_SIGNAL || dead->how == ENDING_EXEC ? "was " : "",
		    the_ending(dead), when);
	set_fix(finding,
		"find out why the peer ended; have both ends agree that they are done before either exits");
	if (is_new(finding)) {
		finding->cause_host = dead->host;
		finding->cause_pid = dead->pid;
	}
}

/* A process that made a call after the failure, or saw its own QP fail, was there to answer. */
static bool was_dying(const struct qp *peer, const char *host, uint64_t failed_at)
{
	const struct process *process = peer->object.process;

	return !peer->failed_at &&
	       process->last_call < failed_at + (process->host == host ? 0 : STALL);
}

void await_peer_death(struct rules *rules, struct finding *finding, const struct qp *qp,
		      const struct request *request, uint64_t failed_at)
{
	const struct qp *peer = request_target(qp, request);

	if (!is_new(finding) || !peer || peer->object.process == qp->object.process ||
	    peer->object.process->ended)
		return;
	life_of(finding)->doubt =
		(struct doubt){ peer->object.process->id, peer->object.serial, failed_at,
				name_of(wr_opcode_constants, request->opcode) ?: "the request" };
	hold_for(rules, finding, DEATH_SEEN_WITHIN);
}

void explain_by_death(struct rules *rules, const struct process *process)
{
	/* A launcher stops the other ranks once one has failed. */
	bool told_to_stop = process->how == ENDING_SIGNAL &&
			    (process->code == SIGTERM || process->code == SIGINT);

	list_for_each(struct finding_life, life, &rules->held, held) {
		struct finding *finding = &life->finding;
		struct doubt doubt = life->doubt;

		if (doubt.peer_process != process->id)
			continue;
		life->doubt.peer_process = 0;

		const struct qp *peer = process_object(process, KIND_QP, doubt.peer_qp);
		uint64_t later = time_between(doubt.failed_at, process->ended);

		if (!peer || !was_dying(peer, finding->host, doubt.failed_at) ||
		    process->how == ENDING_RUNNING ||
		    later > (told_to_stop ? STALL : DEATH_SEEN_WITHIN))
			continue;
		change_rule(rules, finding, RULE_PEER_GONE);
		blame_death(finding, process, phrase("before %s was acknowledged", doubt.what));
		add_detail(finding, "peer", "%s", the_other_qp(peer, NULL));
		add_detail(finding, "timing",
			   "its end was seen %s after the failure, and it made no call in between",
			   the_duration(later));
	}
}

static struct finding *peer_gone(struct rules *rules, struct qp *qp, const struct request *request,
				 const struct qp *peer)
{
	struct finding *finding = about_request(rules, RULE_PEER_GONE, &qp->object, request);
	const struct process *owner = peer->object.process;
	const struct process *from = qp->object.process;
	bool moved_on = has_moved_on(qp, peer);
	struct mark stopped = moved_on ? peer->reset : peer->stopped;
	int state = moved_on ? IBV_QPS_RESET : peer->stopped_state;
	uint64_t gone = stopped.time ?: gone_at(peer) ?: peer->failed_at;
	const char *when =
		gone <= request->posted.time ?
			phrase("%s before %s was posted", the_duration(request->posted.time - gone),
			       the_opcode(request)) :
			phrase("before %s was acknowledged", the_opcode(request));
	bool disconnected = stopped.time && peer->cm_id && state == IBV_QPS_ERR;

	add_detail(finding, "peer", "%s", the_other_qp(peer, from));
	if (stopped.time) {
		set_message(finding, "the peer QP was %s %s",
			    disconnected ?
				    "disconnected" :
				    phrase("moved to %s", the_enum(qp_state_constants, state)),
			    when);
		add_detail(finding, "stopped", "%s", the_caller(&peer->object, stopped, from));
	} else if (peer->object.destroying.time) {
		set_message(finding, "the peer QP was destroyed %s", when);
		add_detail(finding, "destroyed", "%s",
			   the_caller(&peer->object, peer->object.destroying, from));
	} else if (gone_at(peer)) {
		blame_death(finding, owner,
			    gone <= request->posted.time ? phrase("at most %s", when) : when);
	} else {
		set_message(finding, "the peer QP had failed %s", when);
		set_fix(finding, "look for the peer's first error");
	}
	/* Both ends closing at once is a race that every protocol has. */
	if (disconnected)
		mark_as_probe(finding, qp->object.process, EVENT_completion, 0);
	return finding;
}

/* (retry_cnt + 1) times 4.096 us * 2^timeout: rxe_qp_from_attr() in Linux's rxe_qp.c. */
uint64_t retry_budget(const struct qp *qp)
{
	unsigned int timeout = qp->attributes.timeout & 31;

	return timeout ? (4096ULL << timeout) * ((qp->attributes.retry_cnt & 7) + 1) : 0;
}

/* Before RTR, packets are dropped without a word: check_type_state() in Linux's rxe_recv.c. */
static struct finding *check_ready(struct rules *rules, const struct qp *qp,
				   const struct request *request, const struct qp *peer, int status)
{
	uint64_t late = time_between(request->posted.time, peer->addressed.time);
	bool never = !peer->addressed.time && peer->state < IBV_QPS_RTR;

	if (peer->state == IBV_QPS_UNKNOWN ||
	    (!never && !(status == IBV_WC_RETRY_EXC_ERR && late && late >= retry_budget(qp) / 2)))
		return NULL;

	struct finding *finding = about_request(rules, RULE_PEER_NOT_READY, &qp->object, request);

	if (never)
		set_message(finding, "%s went to a QP that is still in %s, and drops every packet",
			    the_opcode(request), the_enum(qp_state_constants, peer->state));
	else
		set_message(finding, "the peer QP reached RTR only %s after %s was posted",
			    the_duration(late), the_opcode(request));
	add_detail(finding, "peer", "%s, created %s", the_qp(peer),
		   the_caller(&peer->object, peer->object.created, qp->object.process));
	if (retry_budget(qp))
		add_detail(finding, "retries", "last for about %s (timeout %u, retry_cnt %u)",
			   the_duration(retry_budget(qp)), qp->attributes.timeout,
			   qp->attributes.retry_cnt);
	return finding;
}

static struct finding *explain_silence(struct rules *rules, struct qp *qp,
				       const struct request *request, struct qp *peer,
				       struct evidence evidence)
{
	bool waited = evidence.status || evidence.waited_until >= request->posted.time + STALL;
	uint64_t gone = peer ? gone_at(peer) : 0;

	if (peer && has_moved_on(qp, peer))
		return waited ? peer_gone(rules, qp, request, peer) : NULL;

	struct finding *finding = check_numbers(rules, qp, request, peer, waited);

	if (finding || !peer)
		return finding;
	if (gone && gone <= request->posted.time)
		return waited ? peer_gone(rules, qp, request, peer) : NULL;
	return waited ? check_ready(rules, qp, request, peer, evidence.status) : NULL;
}

struct finding *explain_by_peer(struct rules *rules, struct qp *qp, const struct request *request,
				struct evidence evidence)
{
	int status = evidence.status;
	bool unanswered = !status || status == IBV_WC_RETRY_EXC_ERR;
	struct qp *peer = qp_target(rules->model, qp);
	struct finding *finding = NULL;

	if (status == IBV_WC_RNR_RETRY_EXC_ERR)
		return missing_receive(rules, qp, request, peer, true);
	if (!qp_is_connected_type(qp) || qp->object.process->calls_lost ||
	    (peer && peer->object.process->calls_lost))
		return NULL;
	if (unanswered && qp->type == IBV_QPT_RC)
		finding = explain_silence(rules, qp, request, peer, evidence);
	if (finding || !peer || !peer->addressed.time)
		return finding;

	uint64_t gone = gone_at(peer);
	/* An answer outweighs the time of a process's end, which is only when it was last seen. */
	uint64_t deaf = unanswered ? gone : closed_at(peer);

	if (qp->peer && !(deaf && deaf <= request->posted.time))
		finding = check_psn(rules, qp, request, peer)	      ?:
				  check_mtu(rules, qp, request, peer) ?:
				  check_operation(rules, qp, request, peer, status);
	/* The kernel frees a killed process's regions while its QPs still answer. */
	if (!finding && (status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_OP_ERR) &&
	    !peer->stopped.time && is_alive(&peer->object) && !qp_runs(peer) &&
	    was_dying(peer, qp->object.process->host, evidence.failed_at))
		return peer_gone(rules, qp, request, peer);
	if (finding || !unanswered || qp->type != IBV_QPT_RC)
		return finding;

	/* Linux 6.1's Soft-RoCE lets its other retries run out while it waits for a receive. */
	if (status && !gone && has_no_receive(qp, request))
		return missing_receive(rules, qp, request, peer, true);

	/* The peer's own failure is the first cause. */
	bool waited = status || evidence.waited_until >= (gone ?: peer->failed_at) + STALL;

	if (peer->failed_at && (!gone || peer->failed_at < gone) && waited &&
	    peer->failure != IBV_WC_RETRY_EXC_ERR)
		return qp_notes(peer)->cause ?: peer_gone(rules, qp, request, peer);
	/* A process that polled the failure itself was there when it happened. */
	if (!closed_at(peer) && peer->object.process == qp->object.process)
		return NULL;
	/* One that gave up and left after the retries had run out is not why they did. */
	if (gone && waited && (!status || !peer->failed_at || peer->failed_at >= gone) &&
	    (!status || !retry_budget(qp) || gone < request->posted.time + 4 * retry_budget(qp) ||
	     evidence.waited_until > gone))
		return peer_gone(rules, qp, request, peer);
	return NULL;
}
