// SPDX-License-Identifier: MIT
/* What can be told of a request as it is posted: its QP's state, its form, its keys, and room. */
#include "checks.h"
#include "ibvtrace/segment.h"
#include "model/posting.h"
#include "symbols.h"

/* Most records are posts that are right, and these checks are all that they cost. */
#define HOT __attribute__((always_inline)) static inline

/* Refused by rxe_post_send() in Linux's rxe_verbs.c, and rxe_post_recv() in rdma-core's rxe.c. */
HOT struct finding *check_state(struct rules *rules, const struct qp *qp,
				const struct request *request)
{
	int needed = request->is_send ? IBV_QPS_RTS : IBV_QPS_INIT;

	if (qp->state >= needed || !qp_is_known(qp))
		return NULL;

	struct finding *finding = about_request(rules, RULE_POST_WRONG_STATE, &qp->object, request);

	set_message(finding, "%s posted to a QP in %s, but %s",
		    request->is_send ? phrase("%s was", the_opcode(request)) : "a receive was",
		    the_enum(qp_state_constants, qp->state),
		    request->is_send ? "sends need RTS" : "receives need INIT or later");
	add_detail(finding, "state", "%s %s",
		   qp->state_set.time == qp->object.created.time ? "as it was created" : "set",
		   the_caller(&qp->object, qp->state_set, qp->object.process));
	if (qp->cm_id)
		set_fix(finding,
			"post sends only after rdma_accept(), or after RDMA_CM_EVENT_ESTABLISHED");
	else
		set_fix(finding, "move the QP to %s with ibv_modify_qp() first",
			the_enum(qp_state_constants, needed));
	return finding;
}

static struct finding *invalid(struct rules *rules, const struct object *owner,
			       const struct request *request)
{
	struct finding *finding = about_request(rules, RULE_WR_INVALID, owner, request);

	/* Some drivers take more than they granted. */
	life_of(finding)->success_excuses = true;
	if (is_new(finding) && owner->created.place.caller)
		add_detail(finding, "queue", "created %s",
			   the_caller(owner, owner->created, owner->process));
	return finding;
}

static struct finding *too_many_sges(struct rules *rules, struct post post)
{
	const struct request *request = post.request;
	struct finding *finding = invalid(rules, post.owner, request);
	const char *cap = !post.qp ? "max_sge" : request->is_send ? "max_send_sge" : "max_recv_sge";

	set_message(finding, "the %s has %d SGEs, but the queue takes %u (%s)", the_opcode(request),
		    request->num_sge, post.queue->max_sge, cap);
	set_fix(finding, "raise %s when creating the queue, or split the request", cap);
	return finding;
}

static bool has_too_many_sges(struct post post)
{
	return (uint32_t)post.request->num_sge > post.queue->max_sge && post.queue->max_sge &&
	       !request_is(post.request, WR_LOCAL);
}

static bool is_inline(const struct request *request)
{
	return request->send_flags & IBV_SEND_INLINE && !request_is(request, WR_FETCHES);
}

/* ibv_post_send(3) and ibv_wr_post(3): atomics work on 8 aligned bytes. */
static struct finding *check_atomic(struct rules *rules, const struct qp *qp,
				    const struct request *request)
{
	struct finding *finding = NULL;

	if (request->remote_addr % 8) {
		finding = about_request(rules, RULE_ATOMIC_MISALIGNED, &qp->object, request);
		set_message(finding,
			    "the remote address of %s, %#" PRIx64 ", is not a multiple of 8",
			    the_opcode(request), request->remote_addr);
	} else if (request->present & HAS_LENGTH && request->length != 8) {
		finding = invalid(rules, &qp->object, request);
		set_message(finding, "%s returns 8 bytes, but its SGEs hold %" PRIu64,
			    the_opcode(request), request->length);
		set_fix(finding, "give it one SGE of 8 bytes");
	}
	return finding;
}

HOT struct finding *check_send_form(struct rules *rules, const struct qp *qp,
				    const struct request *request)
{
	uint32_t opcodes = qp_type_info(qp->type).opcodes;
	struct finding *finding = NULL;

	/* The kernel's own opcodes and the vendors' are beyond the table, but known. */
	if (opcodes && ((uint32_t)request->opcode < 32 ? !(opcodes >> request->opcode & 1) :
							 !request->traits)) {
		finding = invalid(rules, &qp->object, request);
		set_message(finding, "%s QPs cannot do %s", the_enum(qp_type_constants, qp->type),
			    the_opcode(request));
		set_fix(finding,
			"use an RC QP, or an opcode that this type has: see the table in ibv_post_send(3)");
	} else if (request->send_flags & IBV_SEND_INLINE && request_is(request, WR_FETCHES)) {
		/*
		 * See ibv_post_send(3). A success is no excuse, as the data may not have arrived.
		 */
		finding = about_request(rules, RULE_WR_INVALID, &qp->object, request);
		set_message(finding, "%s cannot be inline: only sends and writes can",
			    the_opcode(request));
		set_fix(finding, "clear IBV_SEND_INLINE for reads and atomics");
	} else if (is_inline(request) && request->opcode != IBV_WR_ATOMIC_WRITE && qp->caps_known &&
		   request->length > qp->max_inline_data) {
		finding = invalid(rules, &qp->object, request);
		set_message(finding,
			    "%s of inline data is more than the QP's max_inline_data of %u",
			    counted(request->length, "byte"), qp->max_inline_data);
		set_fix(finding,
			"send it from registered memory without IBV_SEND_INLINE, or raise max_inline_data");
	} else if (request_is(request, WR_FETCHES) && qp->mask & IBV_QP_MAX_QP_RD_ATOMIC &&
		   !qp->attributes.max_rd_atomic) {
		finding = invalid(rules, &qp->object, request);
		set_message(finding, "%s was posted to a QP whose max_rd_atomic is 0",
			    the_opcode(request));
		set_fix(finding,
			qp->cm_id ?
				"set initiator_depth here, and responder_resources at the peer, to 1 or more" :
				"set max_rd_atomic to 1 or more in the move to RTS");
	} else if (request_is(request, WR_ATOMIC)) {
		finding = check_atomic(rules, qp, request);
	}
	return finding;
}

static struct finding *receive_beside_srq(struct rules *rules, const struct qp *qp,
					  const struct request *request)
{
	struct finding *finding = invalid(rules, &qp->object, request);

	/* The NOTES of ibv_post_recv(3) forbid this. */
	set_message(finding, "a receive was posted to a QP that takes its receives from srq%u",
		    qp->srq);
	set_fix(finding, "post it with ibv_post_srq_recv()");
	return finding;
}

static const char *why_full(const struct queue *queue, bool is_send)
{
	size_t signaled = 0;

	if (!is_send)
		return NULL;
	queue_for_each(request, queue)
		signaled += request->signaled;
	if (!signaled)
		return "none of them is signaled, so no completion will ever free their places";
	return phrase(
		"%zu of them %s signaled; a place is free only once a completion for it, or for a later "
		"send, has been polled",
		signaled, signaled == 1 ? "is" : "are");
}

/*
 * The provider moves the queue's tail only when it polls a completion: mlx5_parse_cqe() in
 * rdma-core's providers/mlx5/cq.c, and mlx5_wq_overflow() in qp.c. Soft-RoCE frees a place without
 * one.
 */
static struct finding *overflow(struct rules *rules, struct post post,
				const struct request *request, uint32_t before, bool refused)
{
	const struct object *owner = post.owner;
	struct finding *finding = about_request(
		rules, request->is_send ? RULE_SQ_OVERFLOW : RULE_RQ_OVERFLOW, owner, request);

	if (!is_new(finding))
		return finding;

	const char *why =
		post.queue->outstanding >= before ? why_full(post.queue, request->is_send) : NULL;

	set_message(finding, "the %s queue holds %u requests, and %u were outstanding already",
		    request->is_send ? "send" : "receive", post.queue->depth, before);
	if (why)
		add_detail(finding, "waiting", "%s", why);
	if (request->is_send && !refused)
		add_detail(finding, "effect",
			   "adapters refuse such a post, though Soft-RoCE may take it");
	add_detail(finding, "queue", "created %s",
		   the_caller(owner, owner->created, owner->process));
	return finding;
}

HOT struct finding *check_form(struct rules *rules, struct post post)
{
	const struct request *request = post.request;
	const struct qp *qp = post.qp;
	struct finding *finding = qp ? check_state(rules, qp, request) : NULL;

	if (finding)
		return finding;
	if (qp && !request->is_send && qp->srq)
		return receive_beside_srq(rules, qp, request);
	/* Inline data is copied, and drivers differ on whether its pieces count. */
	if (has_too_many_sges(post) && !is_inline(request))
		return too_many_sges(rules, post);
	return qp && request->is_send ? check_send_form(rules, qp, request) : NULL;
}

/* The common case is decided here, inline; keys.c explains the rest. */
HOT struct finding *check_local_keys(struct rules *rules, struct post post)
{
	const struct request *request = post.request;
	uint32_t pd = post.owner->kind == KIND_QP ? ((const struct qp *)post.owner)->pd :
						    ((const struct receive_queue *)post.owner)->pd;
	uint32_t access =
		!request->is_send || request_is(request, WR_FETCHES) ? IBV_ACCESS_LOCAL_WRITE : 0;
	struct finding *finding = NULL;

	for (unsigned int i = 0; !finding && i < request->sge_count; i++) {
		const struct sge *sge = &request_sges(request)[i];
		const struct region *region =
			find_region(&post.owner->process->lkeys, post.owner->context, sge->lkey);

		if (!region || !is_alive(&region->object) || region->pd != pd ||
		    !region_covers(region, sge->addr, sge->length) || access & ~region->access)
			finding = check_local_key(rules, post.owner, pd, request, i, access);
	}
	return finding;
}

HOT struct finding *check_buffers(struct rules *rules, struct post post)
{
	return is_inline(post.request) || request_is(post.request, WR_LOCAL) ?
		       NULL :
		       check_local_keys(rules, post);
}

HOT struct finding *check_destination(struct rules *rules, struct qp *qp,
				      const struct request *request)
{
	if (qp->peer && request->is_send)
		return is_connection_checked(qp) ? NULL : check_connection(rules, qp, request);
	if (request->is_send)
		return qp_type_is(qp->type, QP_DATAGRAM) ? check_datagram(rules, qp, request) :
							   NULL;
	if (qp->type == IBV_QPT_UD)
		return check_datagram_receive(rules, qp, request);
	note_receive(qp, request);
	return NULL;
}

struct finding *check_direct_request(struct rules *rules, struct qp *qp,
				     const struct request *request)
{
	if (request_is(request, WR_ATOMIC) && request->remote_addr % 8)
		return check_atomic(rules, qp, request);
	return check_buffers(
		rules, (struct post){ &qp->object, qp, &qp->send, (struct request *)request });
}

/* The preload counts what is queued, which holds while it sees every completion. */
static bool is_count_sure(struct post post)
{
	const struct qp *qp = post.qp;
	uint32_t serial = !qp ? 0 : post.request->is_send ? qp->send_cq : qp->recv_cq;
	const struct cq *cq = process_object(post.owner->process, KIND_CQ, serial);

	return post.request->present & HAS_QUEUED && post.queue->depth &&
	       queue_is_exact(post.queue) && !post.queue->direct && (!cq || cq_is_exact(cq));
}

HOT void check_request(struct rules *rules, struct post post, uint32_t queued)
{
	struct request *request = post.request;
	struct qp *qp = post.qp;

	/* A QP in ERR flushes what it is given without looking at it. */
	if (qp && (qp->failed_at || qp->state == IBV_QPS_ERR))
		return;
	/*
	 * By the time that a ring is read, the QP's state and the program's keys may have changed.
	 */
	if (!request_is_direct(request))
		request->finding = check_form(rules, post) ?: check_buffers(rules, post);
	if (qp && !request->finding)
		request->finding = check_destination(rules, qp, request);
	if (qp && request->finding && request->is_send &&
	    !qp_type_is(qp->type, QP_SURVIVES_ERRORS) &&
	    request->finding->severity == SEVERITY_ERROR && !qp_notes(qp)->suspect) {
		qp_notes(qp)->suspect = request->finding;
		qp_notes(qp)->suspect_posted = request->posted.time;
	}
	if (queued == post.queue->depth + 1 && !request->finding && is_count_sure(post))
		overflow(rules, post, request, post.queue->depth, false);
}

static struct post post_of(const struct step *step)
{
	return (struct post){ step->subject, step->qp, step->queue, step->request };
}

void check_post(struct rules *rules, const struct step *step)
{
	struct request *request = step->request;

	if (!request)
		return;
	if (!is_alive(step->subject))
		request->finding =
			invalid_object(rules, step, step->subject->kind, step->subject->serial);
	else if (request->present & HAS_DATAGRAM && !(step->info->classes & CLASS_KERNEL) &&
		 !request_is_direct(request))
		request->finding = invalid_object(rules, step, KIND_AH, request->ah);
	if (!request->finding)
		check_request(rules, post_of(step), ((const receive_event *)step->record)->queued);
}

HOT struct qp *take_post(struct rules *rules, const char *host, const struct record *record,
			 bool is_send)
{
	struct post post;

	/* An address handle is checked as the argument of a call, which takes a step. */
	if (rules_need_step(rules, record) ||
	    (record->present & (HAS_DATAGRAM | IS_DIRECT)) == HAS_DATAGRAM ||
	    !model_apply_post(rules->model, host, record, is_send, &post))
		return NULL;
	check_request(rules, post, ((const receive_event *)record)->queued);
	return post.qp;
}

struct qp *rules_take_send(struct rules *rules, const char *host,
			   const struct record *restrict record)
{
	return take_post(rules, host, record, true);
}

struct qp *rules_take_receive(struct rules *rules, const char *host,
			      const struct record *restrict record)
{
	return take_post(rules, host, record, false);
}

static struct finding *explain_refusal(struct rules *rules, const struct step *step)
{
	const post_failed_event *event = (const void *)step->record;
	const struct request unseen = { mark_of(step->record), event->wr_id,
					.tid = step->record->tid,
					.is_send = event->call == EVENT_ibv_post_send };
	const struct request *request = step->request ?: &unseen;
	struct finding *finding;

	if (step->request && has_too_many_sges(post_of(step)))
		return too_many_sges(rules, post_of(step));
	if (record_has(step->record, HAS_QUEUED) && step->queue->depth &&
	    event->queued >= step->queue->depth)
		return overflow(rules, post_of(step), request, event->queued, true);
	if (step->qp && qp_notes(step->qp)->cause)
		return qp_notes(step->qp)->cause;
	finding = about_request(rules, RULE_CALL_FAILED, step->subject, request);
	set_message(finding, "the driver refused %s",
		    step->request ? phrase("the %s", the_opcode(request)) : "a request");
	add_detail(
		finding, "perhaps", "%s",
		event->error == ENOMEM ?
			"the queue is full" :
			"the QP is in a state that takes no posts; the device lacks the opcode or a flag");
	set_fix(finding, "check the request against %s(3)",
		event_info(event->call) ? event_info(event->call)->name : "ibv_post_send");
	return finding;
}

void check_refusal(struct rules *rules, const struct step *step)
{
	const post_failed_event *event = (const void *)step->record;

	if (!step->queue)
		return;

	/* ibv_wr_complete() refuses a whole batch for a fault in any of its requests. */
	struct finding *finding = NULL;

	queue_for_each(refused, &rules->model->removed)
		finding = refused->finding ?: finding;
	if (!finding || !rule_is(finding->rule, REFUSES_POST))
		finding = explain_refusal(rules, step);
	/* A post has only its innermost frame, and its refusal the whole stack. */
	if (is_new(finding) && names_stack(step->record->caller_up) &&
	    life_of(finding)->process_id == step->process->id)
		finding->site = call_site_of(step->process, place_of(step->record));
	set_result(finding, "the post failed with %s%s", the_errno(event->error),
		   event->count > 1 ? phrase(", and %u requests were not posted", event->count) :
				      "");
	if (step->qp && step->refused && event->call != EVENT_ibv_post_recv &&
	    qp_notes(step->qp)->suspect_posted >= rules->model->taken.posted.time)
		qp_notes(step->qp)->suspect = NULL;
	show_now(rules, finding);
}
