// SPDX-License-Identifier: MIT
/* Why a peer did not answer: peer-gone, peer-not-ready and peer-qpn-mismatch. */
#include <signal.h>

#include "checks.h"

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

/*
 * A responder answers to its own dest_qp_num, whoever sent the request: prepare_ack_packet() in
 * Linux's rxe_resp.c.
 */
static struct finding *check_numbers(struct rules *rules, const struct qp *qp,
				     const struct request *request, const struct qp *target,
				     bool waited)
{
	const struct process *from = qp->object.process;
	/*
	 * Its real peer may be untraced, and the target a QP on another rail with the same numbers.
	 */
	bool is_sure = target && !qp->sends_done && have_same_device_name(qp, target) &&
		       target->addressed.time < request->posted.time;
	bool aims_elsewhere = target && qp_runs(target) && target->addressed.time &&
			      !qp_points_at(target, qp) && (waited || is_sure);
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

bool has_died(const struct process *process)
{
	return process->ended && process->how != ENDING_RUNNING &&
	       (process->how != ENDING_EXIT || process->code);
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
		/* On SRD it is routine to send to a peer that has finished. */
		if (finding->severity == SEVERITY_NOTE && !has_died(process))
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
	bool was_gone = gone <= request->posted.time && !request_is_direct(request);
	const char *when =
		was_gone ? phrase("%s before %s was posted",
				  the_duration(request->posted.time - gone), the_opcode(request)) :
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
		blame_death(finding, owner, was_gone ? phrase("at most %s", when) : when);
	} else {
		set_message(finding, "the peer QP had failed %s", when);
		set_fix(finding, "look for the peer's first error");
	}
	/* Both ends closing at once is a race that every protocol has. */
	if (disconnected)
		mark_as_probe(finding, qp->object.process, EVENT_completion, false);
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

	bool unpaired = qp_is_connected_type(qp) && !qp->peer;
	struct finding *finding = unpaired ? check_numbers(rules, qp, request, peer, waited) : NULL;

	if (finding || !peer)
		return finding;
	if (gone && gone <= request->posted.time)
		return waited ? peer_gone(rules, qp, request, peer) : NULL;
	return waited ? check_ready(rules, qp, request, peer, evidence.status) : NULL;
}

/* EFA has statuses of its own for a peer that is silent, has no such QP, or was being destroyed. */
static bool is_unanswered(int status)
{
	return !status || status == IBV_WC_RETRY_EXC_ERR || status == IBV_WC_RESP_TIMEOUT_ERR ||
	       status == IBV_WC_REM_INV_RD_REQ_ERR || status == IBV_WC_REM_ABORT_ERR;
}

struct finding *explain_by_peer(struct rules *rules, struct qp *qp, const struct request *request,
				struct evidence evidence)
{
	int status = evidence.status;
	bool reliable = qp_type_is(qp->type, QP_RELIABLE);
	bool unanswered = is_unanswered(status);
	struct qp *peer = request_target(qp, request);
	struct finding *finding = NULL;

	if (status == IBV_WC_RNR_RETRY_EXC_ERR)
		return missing_receive(rules, qp, request, peer, true);
	if ((!reliable && !qp_is_connected_type(qp)) || qp->object.process->calls_lost ||
	    (peer && peer->object.process->calls_lost))
		return NULL;
	if (unanswered && reliable)
		finding = explain_silence(rules, qp, request, peer, evidence);
	if (finding || !peer || !peer->addressed.time)
		return finding;

	uint64_t gone = gone_at(peer);
	/* An answer outweighs the time of a process's end, which is only when it was last seen. */
	uint64_t deaf = unanswered ? gone : closed_at(peer);
	/* A request that was read from a ring is older than its time says. */
	bool reached =
		!deaf || deaf > request->posted.time || (!unanswered && request_is_direct(request));

	if (reached && qp->peer)
		finding = check_parameters(rules, qp, request);
	if (reached && !finding && (qp->peer || qp_type_is(qp->type, QP_ADDRESSED)))
		finding = check_operation(rules, qp, request, peer, status);
	/* The kernel frees a killed process's regions while its QPs still answer. */
	if (!finding && (status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_OP_ERR) &&
	    !peer->stopped.time && is_alive(&peer->object) && !qp_runs(peer) &&
	    was_dying(peer, qp->object.process->host, evidence.failed_at))
		return peer_gone(rules, qp, request, peer);
	if (finding || !unanswered || !reliable)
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
