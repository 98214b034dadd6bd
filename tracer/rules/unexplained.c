// SPDX-License-Identifier: MIT
/* wc-error: what can be said of a failure that no rule explains, and EFA's routine failures. */
#include "checks.h"
#include "libraries.h"
#include "statuses.h"

void mention_vendor_error(struct finding *finding, const struct qp *qp, uint32_t code)
{
	const struct vendor_error *known = vendor_error(object_adapter(&qp->object), code);

	if (code)
		add_detail(finding, "vendor", "vendor_err %u (%#x)%s%s", code, code,
			   known ? ": " : "", known ? known->meaning : "");
}

int status_meant(const struct qp *qp, const struct failure *failure)
{
	const struct vendor_error *known = vendor_error(object_adapter(&qp->object), failure->code);

	/* An older libefa has no status for the newer errors. */
	if (failure->status == IBV_WC_GENERAL_ERR && known)
		return known->status;
	return failure->status ?: IBV_WC_WR_FLUSH_ERR;
}

static void mention_untraced_peer(struct finding *finding, const struct qp *qp,
				  const struct request *request)
{
	const struct address_handle *ah =
		request ? process_object(qp->object.process, KIND_AH, request->ah) : NULL;
	struct address_vector address = ah ? ah->address : qp_address(qp);

	if (ah || qp->mask & IBV_QP_DEST_QPN)
		add_detail(finding, "peer", "qp %u at %s, which is not in the trace",
			   ah ? request->remote_qpn : qp->attributes.dest_qp_num,
			   the_destination(&address));
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* What a rule would have found is ruled out, and so is what the QP's type does not have. */
static bool is_ruled_out(const char *rule, const struct qp *qp, int status, bool peer_seen)
{
	const struct process *process = qp->object.process;
	bool local = status != IBV_WC_REM_OP_ERR &&
		     (starts_with(rule, "lkey") || starts_with(rule, "freed-in-flight"));

	if (starts_with(rule, "wc-error"))
		return object_adapter(&qp->object) != ADAPTER_EFA;
	if (starts_with(rule, "ud-") && !qp_type_is(qp->type, QP_DATAGRAM))
		return true;
	if ((starts_with(rule, "peer-psn") || starts_with(rule, "peer-mtu")) &&
	    qp_type_is(qp->type, QP_ADDRESSED))
		return true;
	return local ? !process->calls_lost && !process->foreign_keys : peer_seen;
}

void list_candidates(struct finding *finding, const struct qp *qp, const struct request *request,
		     int status)
{
	const struct status_info *info = status_info(status);
	const struct qp *peer = request && request->is_send ?
					request_target(qp, request) :
					qp_target(qp->object.process->model, qp);
	bool peer_seen =
		peer && !peer->object.process->requests_lost && !peer->object.process->foreign_keys;
	const char *label = "perhaps";

	mention_drops(finding, qp);
	if (peer)
		add_detail(finding, "peer", "%s; %s", the_other_qp(peer, qp->object.process),
			   peer_seen ? "nothing that it did explains this" :
				       "its trace is incomplete");
	else
		mention_untraced_peer(finding, qp, request);
	for (size_t i = 0; info && i < MOST_CANDIDATES && info->candidates[i].text; i++) {
		const struct candidate *candidate = &info->candidates[i];

		if (candidate->rule && is_ruled_out(candidate->rule, qp, status, peer_seen))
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

static void advise_on_retries(struct finding *finding, const struct qp *qp)
{
	enum library library = library_at(qp->object.process, qp->object.created.place);
	const struct library_terms *terms = library_terms(library);
	const struct port *port = qp_port(qp);

	if (!library || !is_new(finding))
		return;

	const char *tracing = phrase("%s", finding->fix);

	/* A path that has carried nothing may never have worked. One that has was lost later. */
	if (!qp->sends_done && port && qp_address(qp).is_global)
		advise_on_address(finding, library, port, qp_address(qp).sgid_index);
	else if (terms->timeout)
		set_fix(finding,
			"check the path with 'rdmadoctor mesh', and raise %s if it is only congested",
			terms->timeout);
	else
		set_fix(finding, "check the path with 'rdmadoctor mesh'");
	set_fix(finding, "%s; or %s", finding->fix, tracing);
}

/* Soft-RoCE also gives this status to the receive that the refused message would have taken. */
static const char *meaning_of(int status, const struct request *request)
{
	const struct status_info *info = status_info(status);

	if (request && !request->is_send && status == IBV_WC_REM_INV_REQ_ERR)
		return "this QP refused its peer's message as invalid";
	return info ? info->meaning : "the status is not known";
}

struct finding *unexplained(struct rules *rules, const struct qp *qp, const struct failure *failure)
{
	const struct request *request = failure->request.posted.time ? &failure->request : NULL;
	struct finding *finding =
		request ?
			about_request(rules, RULE_WC_ERROR,
				      request->is_send ? &qp->object : receive_owner(qp), request) :
			about_object(rules, RULE_WC_ERROR, &qp->object);

	if (!failure->status) {
		set_message(finding, "the QP failed with the event %s",
			    the_enum(async_event_constants, failure->code));
		list_candidates(finding, qp, request, IBV_WC_WR_FLUSH_ERR);
		return finding;
	}
	set_message(finding, "%s failed with %s (status %d): %s",
		    !request	     ? "a request" :
		    request->is_send ? the_opcode(request) :
				       "a receive",
		    the_status(failure->status), failure->status,
		    meaning_of(failure->status, request));
	if (request && request->present & HAS_REMOTE_ADDR)
		add_detail(finding, "target", "%#" PRIx64 " + %" PRIu64 ", rkey %#x",
			   request->remote_addr, request->length, request->rkey);
	else if (request)
		add_detail(finding, "length", "%s", counted(request->length, "byte"));
	if (failure->same_wr_id)
		add_detail(finding, "wr_id", "is also that of %s before it, and any may be the one",
			   counted(failure->same_wr_id, "unsignaled send"));
	if (request && failure->status == IBV_WC_RETRY_EXC_ERR)
		mention_path_mtu(finding, qp, request);
	list_candidates(finding, qp, request, status_meant(qp, failure));
	if (failure->status == IBV_WC_RETRY_EXC_ERR)
		advise_on_retries(finding, qp);
	if (failure->status == IBV_WC_LOC_PROT_ERR && is_new(finding))
		advise_gpu_path(finding, library_at(qp->object.process, qp->object.created.place));
	if (request && request->is_send && !is_local_status(failure->status))
		await_peer_death(rules, finding, qp, request, failure->since);
	return finding;
}

/* to_ibv_status() in rdma-core's providers/efa/verbs.c gives this status one cause. */
static struct finding *unknown_to_peer(struct rules *rules, const struct qp *qp,
				       const struct request *request, const struct qp *peer)
{
	struct finding *finding = about_request(rules, RULE_WC_ERROR, &qp->object, request);

	set_message(finding, "%s failed, as the peer has no address handle for this sender",
		    the_opcode(request));
	if (peer)
		add_detail(finding, "peer", "%s", the_other_qp(peer, qp->object.process));
	else
		mention_untraced_peer(finding, qp, request);
	set_fix(finding,
		"have the peer call ibv_create_ah() with this port's GID before any read or write");
	return finding;
}

/*
 * libfabric sends again after RNR, and expects that a peer may have finished: see its
 * efa_rdm_pke_handle_tx_error(). So these are errors only if the process gives up over them.
 */
struct finding *explain_on_srd(struct rules *rules, struct qp *qp, const struct failure *failure,
			       int status)
{
	const struct request *request = &failure->request;
	struct qp *peer = request_target(qp, request);

	if (status == IBV_WC_REM_OP_ERR)
		return unknown_to_peer(rules, qp, request, peer);
	if (status != IBV_WC_RNR_RETRY_EXC_ERR && status != IBV_WC_REM_INV_RD_REQ_ERR &&
	    status != IBV_WC_REM_ABORT_ERR)
		return NULL;
	if (peer && has_died(peer->object.process))
		return NULL;

	struct finding *finding =
		status == IBV_WC_RNR_RETRY_EXC_ERR ? NULL : check_qkey(rules, qp, request, peer);

	finding = finding ?:
			    explain_by_peer(rules, qp, request,
					    (struct evidence){ status, .failed_at = failure->since });
	finding = finding ?: unexplained(rules, qp, failure);
	mark_as_probe(finding, qp->object.process, EVENT_completion, false);
	return finding;
}

void check_orphan(struct rules *rules, const struct step *step)
{
	const completion_event *event = (const void *)step->record;

	if (event->status == IBV_WC_WR_FLUSH_ERR)
		return;

	struct finding *finding = about_call(rules, RULE_WC_ERROR, step);

	set_message(finding, "%s failed with %s (status %d): %s", the_wr_id(event->wr_id),
		    the_status(event->status), event->status, meaning_of(event->status, NULL));
	add_detail(finding, "queue", "the completion names no QP that is in the trace");
	set_fix(finding, "'ibvtrace explain %d' lists the usual causes", event->status);
}
