// SPDX-License-Identifier: MIT
/*
 * buffer-changed and buffer-overlap. A buffer belongs to the adapter until its request has
 * completed: ibv_post_send(3) and ibv_post_recv(3), NOTES. A request may start before an earlier
 * read has finished, unless it is fenced: IBA volume 1, 10.8.3.3.
 */
#include "buffers.h"

/* How many of a queue's requests are compared with one other. */
#define MOST_COMPARED 1024

struct buffer_notes *buffer_notes(const struct process *process)
{
	static const char key;

	return ATTACHED(struct buffer_notes, process, &key);
}

static bool overlaps_sges(const struct request *request, uint64_t addr, uint64_t length)
{
	for (unsigned int i = 0; i < request->sge_count; i++) {
		const struct sge *sge = &request_sges(request)[i];

		if (spans_overlap(sge->addr, sge->length, addr, length))
			return true;
	}
	return false;
}

/* Addresses can be compared only if they are the process's own, and not offsets into an MR. */
static bool has_plain_addresses(const struct object *owner, const struct request *request)
{
	for (unsigned int i = 0; i < request->sge_count; i++) {
		const struct region *region = find_region(&owner->process->lkeys, owner->context,
							  request_sges(request)[i].lkey);
		const struct record *origin = region ? region->object.origin : NULL;

		if (!origin || event_info(origin->event)->like != EVENT_ibv_reg_mr ||
		    !record_has(origin, HAS_ADDR) || record_has(origin, HAS_IOVA) ||
		    !region->bounds_known)
			return false;
	}
	return true;
}

static const char *the_request(const struct object *owner, const struct request *request)
{
	return phrase("%s on %s, posted %s", the_request_id(request), the_object(owner),
		      the_caller(owner, request->posted, owner->process));
}

static const struct sge *sge_within(const struct request *request, const struct request *other)
{
	for (unsigned int i = 0; i < request->sge_count; i++) {
		const struct sge *sge = &request_sges(request)[i];

		if (overlaps_sges(other, sge->addr, sge->length))
			return sge;
	}
	return NULL;
}

/* Returns whether the two conflict. */
static bool check_against_read(struct rules *rules, const struct qp *qp,
			       const struct request *request, const struct request *read)
{
	const struct sge *source = sge_within(request, read);
	const bool sends_target = source && has_plain_addresses(&qp->object, read) &&
				  has_plain_addresses(&qp->object, request);
	const bool overwrites_source =
		read->opcode == IBV_WR_RDMA_READ && wr_info(request->opcode).remote_access &&
		request->rkey == read->rkey && request->remote_qpn == read->remote_qpn &&
		spans_overlap(request->remote_addr, request->length, read->remote_addr,
			      read->length);

	if (!sends_target && !overwrites_source)
		return false;

	struct finding *finding = about_request(rules, RULE_BUFFER_OVERLAP, &qp->object, request);

	set_message(finding, "%s %s that an outstanding %s %s, and has no fence",
		    the_opcode(request),
		    sends_target ? "sends from a buffer" : "overwrites remote memory",
		    the_opcode(read), sends_target ? "is still to fill" : "is still to read");
	add_detail(finding, sends_target ? "buffer" : "target", "%#" PRIx64 " + %" PRIu64,
		   sends_target ? source->addr : request->remote_addr,
		   sends_target ? source->length : request->length);
	add_detail(finding, "earlier", "%s%s", the_request(&qp->object, read),
		   read->send_flags & IBV_SEND_FENCE ? "; its own fence holds back only itself" :
						       "");
	set_fix(finding, "set IBV_SEND_FENCE on the later request, or wait for the %s to complete",
		the_opcode(read));
	show_now(rules, finding);
	return true;
}

static void check_fence(struct rules *rules, const struct qp *qp, const struct request *request)
{
	const struct queue *queue = &qp->send;

	if (request_is(request, WR_FETCHES | WR_LOCAL) || queue->overlapped ||
	    !queue_is_known(qp, queue) || request_is_direct(request))
		return;

	/* A fence holds back its request, and so all later ones, until earlier reads are done. */
	bool is_fenced = request->send_flags & IBV_SEND_FENCE;

	for (size_t i = queue->count - 1; !is_fenced && i-- && queue->count - i <= MOST_COMPARED;) {
		const struct request *earlier = queue_at(queue, i);

		if (!earlier->done && request_is(earlier, WR_FETCHES) &&
		    check_against_read(rules, qp, request, earlier))
			return;
		is_fenced = earlier->send_flags & IBV_SEND_FENCE;
	}
}

static void check_send(struct rules *rules, struct qp *qp, const struct request *request)
{
	const struct qp *target = wr_info(request->opcode).remote_access && request->length ?
					  request_target(qp, request) :
					  NULL;

	if (qp->failed_at || qp->state == IBV_QPS_ERR)
		return;
	if (target) {
		buffer_notes(target->object.process)->is_written_remotely |=
			request->opcode != IBV_WR_RDMA_READ;
		check_remote_pages(rules, qp, request, target);
	}
	if (!buffer_notes(qp->object.process)->is_checked)
		return;
	if (!(request->send_flags & IBV_SEND_INLINE))
		check_local_pages(rules, &qp->object, request, request->length,
				  request->posted.time);
	check_fence(rules, qp, request);
}

static void note_receiver(const struct object *owner)
{
	struct buffer_notes *notes = buffer_notes(owner->process);
	const size_t most = COUNT(notes->receivers);

	for (size_t i = 0; i < most; i++) {
		if (notes->receivers[i].kind == owner->kind &&
		    notes->receivers[i].serial == owner->serial)
			return;
	}
	notes->receivers[notes->receiver_count % most].kind = owner->kind;
	notes->receivers[notes->receiver_count++ % most].serial = owner->serial;
}

static const struct queue *receives_of(const struct object *owner)
{
	return owner->kind == KIND_QP ? &((const struct qp *)owner)->recv :
					&((const struct receive_queue *)owner)->queue;
}

/* Another outstanding receive, and the queue that has it. */
struct other_receive {
	const struct object *owner;
	const struct request *request;
};

static struct other_receive receive_over(const struct process *process, const struct request *but,
					 uint64_t addr, uint64_t length)
{
	const struct buffer_notes *notes = buffer_notes(process);

	for (size_t i = 0; i < COUNT(notes->receivers) && !process->requests_lost; i++) {
		const struct object *owner = process_object(process, notes->receivers[i].kind,
							    notes->receivers[i].serial);
		const struct qp *qp = owner && owner->kind == KIND_QP ? (const void *)owner : NULL;
		const struct queue *queue = is_alive(owner) ? receives_of(owner) : NULL;

		if (!queue || !queue_is_exact(queue) || (qp && (qp->failed_at || qp->stopped.time)))
			continue;
		for (size_t at = 0; at < queue->count && at < MOST_COMPARED; at++) {
			const struct request *other = queue_at(queue, at);

			if (other != but && !other->done && overlaps_sges(other, addr, length) &&
			    has_plain_addresses(owner, other))
				return (struct other_receive){ owner, other };
		}
	}
	return (struct other_receive){ 0 };
}

/*
 * Receives may share what no message fills: a scratch buffer for GRHs, or one for writes with
 * immediate data. So only the bytes that a message has filled are compared.
 */
static void check_shared_receive(struct rules *rules, const struct object *owner,
				 const struct request *receive, uint64_t from, uint64_t to)
{
	uint64_t offset = 0;

	for (unsigned int i = 0; i < receive->sge_count && offset < to; i++) {
		const struct sge *sge = &request_sges(receive)[i];
		const uint64_t start = from > offset ? from - offset : 0;
		const uint64_t end = to - offset < sge->length ? to - offset : sge->length;
		const struct other_receive other = receive_over(
			owner->process, NULL, sge->addr + start, end > start ? end - start : 0);

		offset += sge->length;
		if (!other.request || !has_plain_addresses(owner, receive))
			continue;

		struct finding *finding = about_request(rules, RULE_BUFFER_OVERLAP, owner, receive);

		buffer_notes(owner->process)->has_shared_receives = true;
		set_message(
			finding,
			"a message was received into a buffer that another outstanding receive has too");
		add_detail(finding, "buffer", "%#" PRIx64 " + %" PRIu64, sge->addr + start,
			   end - start);
		add_detail(finding, "other", "%s", the_request(other.owner, other.request));
		add_detail(finding, "effect",
			   "the next message can overwrite this one at any time");
		set_fix(finding, "give each outstanding receive a buffer of its own");
		show_now(rules, finding);
		return;
	}
}

static void check_received(struct rules *rules, const struct step *step)
{
	const completion_event *event = (const void *)step->record;
	const struct object *owner = receive_owner(step->qp);

	if (!owner || event->status || event->opcode != IBV_WC_RECV ||
	    !record_has(step->record, HAS_BYTE_LEN) || !buffer_notes(step->process)->is_checked)
		return;

	/* The message came after the receive was posted, and after the CQ was last found empty. */
	uint64_t since = step->cq && step->cq->empty_after > step->request->posted.time ?
				 step->cq->empty_after :
				 step->request->posted.time;
	const struct qp *peer = step->qp->peer;

	if (peer && peer->object.process->host == step->host && !step->qp->srq &&
	    messages_are_counted(peer) && peer->messages == step->request->messages &&
	    peer->message_at > since && !peer->send.direct)
		since = peer->message_at;
	check_local_pages(rules, owner, step->request, event->byte_len, since);
	if (!request_is_direct(step->request))
		check_shared_receive(rules, owner, step->request,
				     step->qp->type == IBV_QPT_UD ? sizeof(struct ibv_grh) : 0,
				     event->byte_len);
}

/* Whether something else than the program, or the receive's own message, can have written it. */
static bool may_be_written_by_adapter(const struct step *step, const struct qp *qp,
				      const struct request *receive)
{
	const buffer_changed_event *event = (const void *)step->record;
	const struct buffer_notes *notes = buffer_notes(step->process);
	const bool sees_all_writes =
		qp &&
		(qp->peer ? !qp->peer->object.process->requests_lost && !qp_sends_unseen(qp->peer) :
			    !qp_is_connected_type(qp) || !qp->addressed.time);

	if (notes->is_written_remotely || notes->has_shared_receives ||
	    receive_over(step->process, receive, event->addr, event->length).request)
		return true;
	if (sees_all_writes)
		return false;
	list_for_each(struct object, object, &step->process->alive, link) {
		const struct region *region = (const struct region *)object;

		if (object->kind == KIND_MR &&
		    region->access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
		    spans_overlap(region->start, region->length, event->addr, event->length))
			return true;
	}
	return false;
}

/* Returns the receive if no message can have reached it yet, and otherwise NULL. */
static const struct request *unfilled_receive(const struct qp *qp, uint32_t number)
{
	const struct qp *peer = qp->peer;

	queue_for_each(receive, &qp->recv) {
		if (receive->number != number)
			continue;
		if (qp_is_known(qp) && qp->state == IBV_QPS_INIT)
			return receive;
		/* Another host's clock, or a ring that is read late, leaves the order open. */
		return peer && peer->object.process->host == qp->object.process->host &&
				       messages_are_counted(peer) && !peer->send.direct &&
				       peer->messages < receive->messages ?
			       receive :
			       NULL;
	}
	return NULL;
}

static bool is_programs_change(const struct step *step, const struct qp *qp)
{
	const buffer_changed_event *event = (const void *)step->record;

	/* The preload has compared a read's target with memory of its own process. */
	if (event->queue == QUEUE_SEND && event->opcode == IBV_WR_RDMA_READ)
		return qp && qp->peer && qp->peer->object.process == step->process &&
		       !may_be_written_by_adapter(step, qp, NULL);
	if (event->queue == QUEUE_SEND)
		return true;
	if (event->moment == BUFFER_BEYOND_MESSAGE)
		return !may_be_written_by_adapter(step, qp, NULL);

	const struct request *receive = qp ? unfilled_receive(qp, event->number) : NULL;

	return receive && !may_be_written_by_adapter(step, qp, receive);
}

static void check_change(struct rules *rules, const struct step *step)
{
	const buffer_changed_event *event = (const void *)step->record;
	const struct qp *qp = process_object(step->process, KIND_QP, event->qp);
	const struct object *owner =
		qp ? &qp->object : process_object(step->process, KIND_SRQ, event->srq);
	const struct request request = {
		.posted = mark_of(step->record),
		.wr_id = event->wr_id,
		.tid = step->record->tid,
		.opcode = event->opcode,
		.is_send = event->queue == QUEUE_SEND,
	};

	if (!owner || !is_programs_change(step, qp))
		return;

	struct finding *finding = about_request(rules, RULE_BUFFER_CHANGED, owner, &request);
	const bool is_source = request.is_send && request.opcode != IBV_WR_RDMA_READ;

	if (is_source)
		set_message(finding,
			    "the buffer of a posted %s changed before its completion was polled",
			    the_opcode(&request));
	else
		set_message(finding, "the program wrote to the buffer of an outstanding %s",
			    the_opcode(&request));
	add_detail(finding, "buffer", "%#" PRIx64 " + %" PRIu64, event->addr, event->length);
	add_detail(finding, "changed", "between offsets %" PRIu64 " and %" PRIu64 "%s",
		   event->changed_from, event->changed_to,
		   request.is_send			  ? "" :
		   event->moment == BUFFER_BEYOND_MESSAGE ? ", beyond the end of the message" :
							    ", before any message was sent to it");
	add_detail(finding, "effect", "%s",
		   is_source ? "the peer can get the old bytes, the new ones, or a mixture" :
			       "the adapter and the program overwrite each other's bytes");
	if (is_source)
		set_fix(finding,
			"poll the request's completion before reusing its buffer, or give each outstanding request its own");
	show_now(rules, finding);
}

void check_buffer_use(struct rules *rules, const struct step *step)
{
	if (!step->process)
		return;
	switch (step->info->like) {
	case EVENT_buffers_checked:
		buffer_notes(step->process)->is_checked = true;
		break;
	case EVENT_pages_released:
		note_release(step);
		break;
	case EVENT_buffer_changed:
		check_change(rules, step);
		break;
	case EVENT_ibv_post_send:
		if (step->request && step->qp)
			check_send(rules, step->qp, step->request);
		break;
	case EVENT_ibv_post_recv:
	case EVENT_ibv_post_srq_recv:
		if (step->subject)
			note_receiver(step->subject);
		break;
	case EVENT_completion:
		if (step->request && step->qp && !step->request->is_send)
			check_received(rules, step);
		break;
	default:
		break;
	}
}
