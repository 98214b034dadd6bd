// SPDX-License-Identifier: MIT
/* What a peer refuses: the rules that compare the two ends' parameters and rights. */
#include "checks.h"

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

/*
 * All but the last packet of a message must be of the receiver's MTU: rxe_resp_check_length() in
 * Linux's rxe_resp.c.
 */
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

	/*
	 * The warning is about the QP, so that a long message from the same line is still an error.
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

/* Completions do not tell of a refusal on UC, nor of a refused write on iWARP. */
static struct finding *check_unconfirmed(struct rules *rules, struct qp *qp,
					 const struct request *request, struct qp *peer)
{
	const struct request *receive =
		qp->type == IBV_QPT_UC && request_is(request, WR_FILLS_RECEIVE) ?
			all_receives_shorter(peer, request->length) :
			NULL;

	if (receive)
		return receive_too_small(rules, qp, request, peer, receive);

	struct finding *finding = check_operation(rules, qp, request, peer, 0);
	struct request *waiting = &qp_notes(qp)->unconfirmed;

	/* By another host's clock, the registration may be yet to come. */
	if (!finding && !waiting->posted.time && lacks_remote_key(request, peer))
		request_copy(waiting, request);
	return finding;
}

void recheck_unconfirmed(struct rules *rules, struct qp *qp, bool last)
{
	struct request *request = &qp_notes(qp)->unconfirmed;

	if (!request->posted.time || (!last && rules->model->now < request->posted.time + STALL))
		return;

	struct finding *finding =
		qp->peer ? check_remote_key(rules, qp, request, qp->peer, true) : NULL;

	if (finding)
		set_result(finding, "no completion tells of this on %s",
			   qp->type == IBV_QPT_UC ? "UC" : "iWARP");
	request->posted.time = 0;
}

struct finding *check_parameters(struct rules *rules, struct qp *qp, const struct request *request)
{
	return check_psn(rules, qp, request, qp->peer) ?: check_mtu(rules, qp, request, qp->peer);
}

struct finding *check_connection(struct rules *rules, struct qp *qp, const struct request *request)
{
	struct qp *peer = qp->peer;

	if (!qp_runs(peer) || peer->stopped.time || request_is(request, WR_LOCAL))
		return NULL;
	if (is_on_iwarp(&qp->object))
		return request->present & HAS_RKEY ? check_unconfirmed(rules, qp, request, peer) :
						     NULL;
	if (!qp_is_known(qp) || !qp_is_known(peer))
		return NULL;

	struct finding *finding = check_parameters(rules, qp, request);

	return finding || qp->type != IBV_QPT_UC ? finding :
						   check_unconfirmed(rules, qp, request, peer);
}

/*
 * check_op_valid() and check_resource() in Linux's rxe_resp.c; qp_access_flags in ibv_modify_qp(3).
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

static struct finding *check_dc_key(struct rules *rules, const struct qp *qp,
				    const struct request *request, const struct qp *peer)
{
	if (!(request->present & HAS_DC_KEY) || !peer->has_dc_key ||
	    request->dc_key == peer->dc_key)
		return NULL;

	struct finding *finding = about_request(rules, RULE_PEER_QP_ACCESS, &qp->object, request);

	set_message(finding, "%s carries the DC key %#" PRIx64 ", but its target has %#" PRIx64,
		    the_opcode(request), request->dc_key, peer->dc_key);
	add_detail(finding, "peer", "%s", the_setup(peer, qp->object.process));
	set_fix(finding,
		"address the request with the dct_access_key that the target was created with");
	return finding;
}

struct finding *check_operation(struct rules *rules, struct qp *qp, const struct request *request,
				struct qp *peer, int status)
{
	if (peer->object.process->calls_lost)
		return NULL;

	/* With no failure to go by, it may have succeeded under the rights of its time. */
	bool rights_apply = status || (request->length && peer->access_set <= request->posted.time);
	struct finding *finding = check_dc_key(rules, qp, request, peer);

	/* On iWARP the kernel gives a QP its rights as it connects, without a call that is seen. */
	if (!finding && rights_apply && !is_on_iwarp(&peer->object))
		finding = check_qp_access(rules, qp, request, peer);
	finding =
		finding ?:
			  check_remote_key(rules, qp, request, peer, status == IBV_WC_REM_ACCESS_ERR);
	finding = finding ?: check_receive_met(rules, qp, request, peer, status);
	if (!finding && status == IBV_WC_REM_INV_REQ_ERR)
		finding = check_read_depth(rules, qp, request, peer);
	return finding;
}
