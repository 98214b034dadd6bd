/* What can be told of a request as it is posted: its QP's state, its form, and room in the queue.
 */
#include "checks.h"

#define OPCODE(name) (1U << IBV_WR_##name)

/* The table in ibv_post_send(3). 0 where it is not known. */
static uint32_t opcodes_of(int type)
{
	const uint32_t sends = OPCODE(SEND) | OPCODE(SEND_WITH_IMM);

	switch (type) {
	case IBV_QPT_UD:
		return sends | OPCODE(TSO);
	case IBV_QPT_UC:
		return sends | OPCODE(RDMA_WRITE) | OPCODE(RDMA_WRITE_WITH_IMM) |
		       OPCODE(LOCAL_INV) | OPCODE(BIND_MW) | OPCODE(SEND_WITH_INV);
	case IBV_QPT_RC:
	case IBV_QPT_XRC_SEND:
		return ~OPCODE(TSO);
	case IBV_QPT_RAW_PACKET:
		return OPCODE(SEND) | OPCODE(TSO);
	default:
		return 0;
	}
}

/* Refused by rxe_post_send() in Linux's rxe_verbs.c, and rxe_post_recv() in rdma-core's rxe.c. */
static struct finding *check_state(struct rules *rules, const struct qp *qp,
				   const struct request *request)
{
	int needed = request->is_send ? IBV_QPS_RTS : IBV_QPS_INIT;

	if (qp->state >= needed || !qp_is_known(qp))
		return NULL;

	struct finding *finding = about_request(rules, RULE_POST_WRONG_STATE, &qp->object, request);

	say(finding, "%s posted to a QP in %s, but %s",
	    request->is_send ? phrase("%s was", the_opcode(request)) : "a receive was",
	    the_enum(qp_state_constants, qp->state),
	    request->is_send ? "sends need RTS" : "receives need INIT or later");
	detail(finding, "state", "%s %s",
	       qp->state_set.time == qp->object.made.time ? "as it was made" : "set",
	       the_deed(&qp->object, qp->state_set, qp->object.process));
	if (qp->cm_id)
		advise(finding,
		       "post sends only after rdma_accept(), or after RDMA_CM_EVENT_ESTABLISHED");
	else
		advise(finding, "move the QP to %s with ibv_modify_qp() first",
		       the_enum(qp_state_constants, needed));
	return finding;
}

static struct finding *invalid(struct rules *rules, const struct object *owner,
			       const struct request *request)
{
	struct finding *finding = about_request(rules, RULE_WR_INVALID, owner, request);

	/* Some drivers take more than they granted. */
	life_of(finding)->success_excuses = true;
	if (is_new(finding) && owner->made.place.caller)
		detail(finding, "queue", "made %s", the_deed(owner, owner->made, owner->process));
	return finding;
}

static struct finding *too_many_sges(struct rules *rules, const struct step *step)
{
	const struct request *request = step->request;
	struct finding *finding = invalid(rules, step->subject, request);
	const char *cap = !step->qp	   ? "max_sge" :
			  request->is_send ? "max_send_sge" :
					     "max_recv_sge";

	say(finding, "the %s has %d SGEs, but the queue takes %u (%s)", the_opcode(request),
	    request->num_sge, step->queue->max_sge, cap);
	advise(finding, "raise %s when making the queue, or split the request", cap);
	return finding;
}

static bool moves_no_data(const struct request *request)
{
	return request->is_send &&
	       (request->opcode == IBV_WR_LOCAL_INV || request->opcode == IBV_WR_BIND_MW);
}

static bool has_too_many_sges(const struct step *step)
{
	const struct request *request = step->request;

	return !moves_no_data(request) && step->queue->max_sge &&
	       (uint32_t)request->num_sge > step->queue->max_sge;
}

static bool is_inline(const struct request *request)
{
	return request->is_send && request->send_flags & IBV_SEND_INLINE &&
	       request->opcode != IBV_WR_RDMA_READ && !is_atomic(request->opcode);
}

/* ibv_post_send(3) and ibv_wr_post(3): atomics work on 8 aligned bytes. */
static struct finding *check_atomic(struct rules *rules, const struct qp *qp,
				    const struct request *request)
{
	struct finding *finding = NULL;

	if (request->remote_addr % 8) {
		finding = about_request(rules, RULE_ATOMIC_MISALIGNED, &qp->object, request);
		say(finding, "the remote address of %s, %#" PRIx64 ", is not a multiple of 8",
		    the_opcode(request), request->remote_addr);
	} else if (request->present & HAS_LENGTH && request->length != 8) {
		finding = invalid(rules, &qp->object, request);
		say(finding, "%s returns 8 bytes, but its SGEs hold %" PRIu64, the_opcode(request),
		    request->length);
		advise(finding, "give it one SGE of 8 bytes");
	}
	return finding;
}

static struct finding *check_send_form(struct rules *rules, const struct qp *qp,
				       const struct request *request)
{
	uint32_t opcodes = opcodes_of(qp->type);
	struct finding *finding = NULL;

	if (is_kernel_module(qp->object.process) && request->opcode >= KERNEL_REG_MR)
		return NULL;
	if (opcodes && ((uint32_t)request->opcode > 31 || !(opcodes >> request->opcode & 1))) {
		finding = invalid(rules, &qp->object, request);
		say(finding, "%s QPs cannot do %s", the_enum(qp_type_constants, qp->type),
		    the_opcode(request));
		advise(finding,
		       "use an RC QP, or an opcode that this type has: see the table in ibv_post_send(3)");
	} else if (is_inline(request) && request->opcode != IBV_WR_ATOMIC_WRITE && qp->caps_known &&
		   request->length > qp->max_inline_data) {
		finding = invalid(rules, &qp->object, request);
		say(finding, "%s of inline data is more than the QP's max_inline_data of %u",
		    counted(request->length, "byte"), qp->max_inline_data);
		advise(finding,
		       "send it from registered memory without IBV_SEND_INLINE, or raise max_inline_data");
	} else if ((request->opcode == IBV_WR_RDMA_READ || is_atomic(request->opcode)) &&
		   qp->mask & IBV_QP_MAX_QP_RD_ATOMIC && !qp->attributes.max_rd_atomic) {
		finding = invalid(rules, &qp->object, request);
		say(finding, "%s was posted to a QP whose max_rd_atomic is 0", the_opcode(request));
		advise(finding,
		       qp->cm_id ?
			       "set initiator_depth here, and responder_resources at the peer, to 1 or more" :
			       "set max_rd_atomic to 1 or more in the move to RTS");
	} else if (is_atomic(request->opcode)) {
		finding = check_atomic(rules, qp, request);
	}
	return finding;
}

static struct finding *receive_beside_srq(struct rules *rules, const struct qp *qp,
					  const struct request *request)
{
	struct finding *finding = invalid(rules, &qp->object, request);

	/* ibv_post_recv(3), NOTES. */
	say(finding, "a receive was posted to a QP that takes its receives from srq%u", qp->srq);
	advise(finding, "post it with ibv_post_srq_recv()");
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
static struct finding *overflow(struct rules *rules, const struct step *step,
				const struct request *request, uint32_t before)
{
	const struct object *owner = step->subject;
	struct finding *finding = about_request(
		rules, request->is_send ? RULE_SQ_OVERFLOW : RULE_RQ_OVERFLOW, owner, request);

	if (!is_new(finding))
		return finding;

	const char *why =
		step->queue->outstanding >= before ? why_full(step->queue, request->is_send) : NULL;

	say(finding, "the %s queue holds %u requests, and %u were outstanding already",
	    request->is_send ? "send" : "receive", step->queue->depth, before);
	if (why)
		detail(finding, "waiting", "%s", why);
	if (request->is_send && step->info->like != EVENT_post_failed)
		detail(finding, "effect",
		       "adapters refuse such a post, though Soft-RoCE may take it");
	detail(finding, "queue", "made %s", the_deed(owner, owner->made, owner->process));
	return finding;
}

static struct finding *check_form(struct rules *rules, const struct step *step)
{
	const struct request *request = step->request;
	const struct qp *qp = step->qp;
	struct finding *finding = qp ? check_state(rules, qp, request) : NULL;

	if (finding)
		return finding;
	if (qp && !request->is_send && qp->srq)
		return receive_beside_srq(rules, qp, request);
	/* Inline data is copied, and drivers differ on whether its pieces count. */
	if (has_too_many_sges(step) && !is_inline(request))
		return too_many_sges(rules, step);
	return qp && request->is_send ? check_send_form(rules, qp, request) : NULL;
}

static struct finding *check_content(struct rules *rules, const struct step *step)
{
	const struct request *request = step->request;
	struct qp *qp = step->qp;
	uint32_t pd = qp ? qp->pd : ((const struct receive_queue *)step->subject)->pd;
	struct finding *finding = is_inline(request) || moves_no_data(request) ?
					  NULL :
					  check_local_keys(rules, step->subject, pd, request);

	if (finding || !qp)
		return finding;
	if (qp->type == IBV_QPT_UD)
		return request->is_send ? check_datagram(rules, step) :
					  check_datagram_receive(rules, step);
	if (request->is_send)
		return qp->peer ? check_connection(rules, qp, request) : NULL;
	note_receive(qp, request);
	return NULL;
}

/* The preload counts what is queued, which holds while it sees every completion. */
static bool is_count_sure(const struct step *step)
{
	const struct qp *qp = step->qp;
	uint32_t serial = !qp ? 0 : step->request->is_send ? qp->send_cq : qp->recv_cq;
	const struct cq *cq = process_object(step->process, KIND_CQ, serial);

	return record_has(step->record, HAS_QUEUED) && step->queue->depth &&
	       queue_is_exact(step->queue) && !step->queue->direct && (!cq || cq_is_exact(cq));
}

void check_post(struct rules *rules, const struct step *step)
{
	const receive_event *event = (const void *)step->record;
	struct request *request = step->request;
	struct qp *qp = step->qp;

	if (!request)
		return;
	if (!is_alive(step->subject)) {
		request->finding =
			invalid_object(rules, step, step->subject->kind, step->subject->serial);
		return;
	}
	/* A QP in ERR flushes what it is given without looking at it. */
	if (qp && (qp->failed_at || qp->state == IBV_QPS_ERR))
		return;
	request->finding = check_form(rules, step) ?: check_content(rules, step);
	if (qp && request->finding && request->is_send &&
	    request->finding->severity == SEVERITY_ERROR && !qp->notes.suspect) {
		qp->notes.suspect = request->finding;
		qp->notes.suspect_posted = request->posted.time;
	}
	if (event->queued == step->queue->depth + 1 && !request->finding && is_count_sure(step))
		overflow(rules, step, request, step->queue->depth);
}

static struct finding *explain_refusal(struct rules *rules, const struct step *step)
{
	const post_failed_event *event = (const void *)step->record;
	const struct request unseen = { mark_of(step->record), event->wr_id,
					.tid = step->record->tid,
					.is_send = event->call == EVENT_ibv_post_send };
	const struct request *request = step->request ?: &unseen;
	struct finding *finding;

	if (step->request && has_too_many_sges(step))
		return too_many_sges(rules, step);
	if (record_has(step->record, HAS_QUEUED) && step->queue->depth &&
	    event->queued >= step->queue->depth)
		return overflow(rules, step, request, event->queued);
	if (step->qp && step->qp->notes.cause)
		return step->qp->notes.cause;
	finding = about_request(rules, RULE_CALL_FAILED, step->subject, request);
	say(finding, "the driver refused %s",
	    step->request ? phrase("the %s", the_opcode(request)) : "a request");
	detail(finding, "perhaps", "%s",
	       event->error == ENOMEM ?
		       "the queue is full" :
		       "the QP is in a state that takes no posts; the device lacks the opcode or a flag");
	advise(finding, "check the request against %s(3)",
	       event_info(event->call) ? event_info(event->call)->name : "ibv_post_send");
	return finding;
}

/* Keys and peers are not looked at until a request is carried out. */
static bool can_cause_refusal(const struct finding *finding)
{
	enum rule rule = finding->rule;

	return rule == RULE_POST_WRONG_STATE || rule == RULE_WR_INVALID ||
	       rule == RULE_ATOMIC_MISALIGNED || rule == RULE_UD_OVER_MTU ||
	       rule == RULE_OBJECT_INVALID;
}

void check_refusal(struct rules *rules, const struct step *step)
{
	const post_failed_event *event = (const void *)step->record;

	if (!step->queue)
		return;

	/* ibv_wr_complete() refuses a whole batch for a fault in any of its requests. */
	struct finding *finding = step->refusal_finding;

	if (!finding || !can_cause_refusal(finding))
		finding = explain_refusal(rules, step);
	conclude(finding, "the post failed with %s%s", the_errno(event->error),
		 event->count > 1 ? phrase(", and %u requests were not posted", event->count) : "");
	if (step->qp && step->refused && event->call != EVENT_ibv_post_recv &&
	    step->qp->notes.suspect_posted >= rules->model->taken.posted.time)
		step->qp->notes.suspect = NULL;
	show_now(rules, finding);
}
