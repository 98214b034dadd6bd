/* The marks of QPs, their requests and their completions. */
#include <stdlib.h>

#include "base/memory.h"
#include "objects.h"

/* Of a QP's datagrams, only the first few say anything new. */
#define MOST_DATAGRAMS 64
/* Each of a process's QPs may have carried a request for a region. */
#define MOST_QPS_PER_REGION 256

static void put_count(const struct known_process *process, enum mark_role role,
		      enum relation relation, uint64_t connection, uint64_t ordinal, uint64_t time)
{
	if (connection && (role != MARK_CAUSE || !process->has_holes))
		process->marker->take(process->marker->context,
				      &(struct mark){ role, MARK_COUNTED,
						      key_of(relation, connection, 0), time,
						      ordinal });
}

static void learn_qp(struct known_process *process, const ibv_create_qp_event *event)
{
	const struct known_object *pd = known_object(process, KIND_PD, event->pd);
	struct known_qp *qp = map_get(&process->qps, event->qp) ?: allocate(sizeof(*qp));

	*qp = (struct known_qp){
		.context = pd && pd->context ? pd->context : event->context,
		.pd = event->pd,
		.number = event->qp_num,
		.type = event->qp_type,
		.has_srq = event->srq,
		.made_at = event->head.record.time,
	};
	map_put(&process->qps, event->qp, qp);
}

/* A `time` of 0 says only that the QP can be followed no further. */
void mark_qp_end(const struct known_process *process, struct known_qp *qp, uint64_t time)
{
	put_count(process, MARK_END, RELATION_MESSAGE, qp->now.outward, 0, time);
	put_count(process, MARK_END, RELATION_RECEIVE, qp->now.inward, 0, time);
	if (time && qp->now.inward)
		put_mark(process, MARK_EFFECT, MARK_LAST_LIKELY,
			 key_of(RELATION_QP_USED, qp->now.inward, 0), time);
}

static void connect_qp(const struct known_process *process, struct known_qp *qp,
		       const ibv_modify_qp_event *event)
{
	struct address_vector path = GROUP_GET(struct address_vector, event, ah_port_num);
	uint64_t address = source_address(process, qp->context, &path);
	uint64_t began = event->head.record.time - event->head.duration;
	struct connection *now = &qp->now;

	now->peer_address = destination_address(&path);
	put_mark(process, MARK_EFFECT, MARK_FIRST_LIKELY,
		 key_of(RELATION_QP_KNOWN, now->peer_address, event->dest_qp_num), began);
	if (!address)
		return;

	uint64_t here = hash_mix(address, qp->number);
	uint64_t there = hash_mix(now->peer_address, event->dest_qp_num);

	now->outward = hash_mix(hash_mix(0, here), there);
	now->inward = hash_mix(hash_mix(0, there), here);
	put_mark(process, MARK_CAUSE, MARK_FIRST, key_of(RELATION_PAIRED, now->outward, 0),
		 qp->made_at);
	put_mark(process, MARK_EFFECT, MARK_FIRST, key_of(RELATION_PAIRED, now->inward, 0), began);
	put_mark(process, MARK_CAUSE, MARK_FIRST, key_of(RELATION_READY, now->inward, 0), began);
	put_count(process, MARK_CAUSE, RELATION_MESSAGE, now->outward, 0, began);
	if (!qp->has_srq)
		put_count(process, MARK_CAUSE, RELATION_RECEIVE, now->inward, now->receives_posted,
			  began);
}

static void modify_qp(const struct known_process *process, struct known_qp *qp,
		      const ibv_modify_qp_event *event)
{
	const struct record *record = &event->head.record;

	if (record_has(record, IBV_QP_STATE) && event->qp_state == IBV_QPS_RESET) {
		mark_qp_end(process, qp, record->time);
		qp->now = (struct connection){ 0 };
	}
	if (record_has(record, IBV_QP_ACCESS_FLAGS))
		qp->access = event->qp_access_flags;
	if (record_has(record, IBV_QP_PORT))
		mark_by_address(process, qp->context, MARK_CAUSE, RELATION_QP_KNOWN, qp->number,
				qp->made_at);
	if (record_has(record, IBV_QP_AV | IBV_QP_DEST_QPN))
		connect_qp(process, qp, event);
}

static uint64_t datagram_number(uint32_t from, uint32_t to)
{
	return (uint64_t)from << 32 | to;
}

static void post_datagram(const struct known_process *process, struct known_qp *qp,
			  const ibv_post_send_event *event)
{
	const struct known_object *handle = known_object(process, KIND_AH, event->ah);

	if (!handle || qp->now.sent++ >= MOST_DATAGRAMS)
		return;
	put_mark(process, MARK_EFFECT, MARK_FIRST_LIKELY,
		 key_of(RELATION_QP_KNOWN, handle->there, event->remote_qpn), event->head.time);
	put_mark(process, MARK_CAUSE, MARK_FIRST_LIKELY,
		 key_of(RELATION_DATAGRAM, handle->there,
			datagram_number(qp->number, event->remote_qpn)),
		 event->head.time);
}

static uint32_t access_for(uint32_t opcode)
{
	if (opcode == IBV_WR_RDMA_READ)
		return IBV_ACCESS_REMOTE_READ;
	if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		return IBV_ACCESS_REMOTE_ATOMIC;
	return IBV_ACCESS_REMOTE_WRITE;
}

static void post_send(const struct known_process *process, struct known_qp *qp,
		      const ibv_post_send_event *event)
{
	const struct recent_request *last =
		&qp->now.requests[(event->number - 1) % RECENT_REQUESTS];
	bool has_rkey = record_has(&event->head, HAS_RKEY | HAS_REMOTE_ADDR) && event->length;

	if (event->opcode == IBV_WR_SEND || event->opcode == IBV_WR_SEND_WITH_IMM ||
	    event->opcode == IBV_WR_SEND_WITH_INV || event->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		put_count(process, MARK_CAUSE, RELATION_MESSAGE, qp->now.outward, ++qp->now.sent,
			  event->head.time);
	if (has_rkey && (!last->has_rkey || last->rkey != event->rkey))
		put_mark(process, MARK_EFFECT, MARK_FIRST_LIKELY,
			 key_of(RELATION_KEY_KNOWN, qp->now.peer_address, event->rkey),
			 event->head.time);
	qp->now.requests[event->number % RECENT_REQUESTS] = (struct recent_request){
		.number = event->number,
		.has_rkey = has_rkey,
		.rkey = event->rkey,
		.time = event->head.time,
		.reach = { event->remote_addr, event->length, access_for(event->opcode) },
	};
}

static void complete_receive(const struct known_process *process, struct known_qp *qp,
			     const completion_event *event)
{
	if (event->status != IBV_WC_SUCCESS && event->status != IBV_WC_LOC_LEN_ERR)
		return;
	qp->now.received++;
	if (qp->type != IBV_QPT_UD)
		put_count(process, MARK_EFFECT, RELATION_MESSAGE, qp->now.inward, qp->now.received,
			  event->head.time);
	else if (record_has(&event->head, HAS_DATAGRAM) && qp->now.received <= MOST_DATAGRAMS)
		mark_by_address(process, qp->context, MARK_EFFECT, RELATION_DATAGRAM,
				datagram_number(event->src_qp, qp->number), event->head.time);
}

static void mark_outcome(const struct known_process *process, const struct connection *now,
			 const completion_event *event)
{
	const struct recent_request *request = &now->requests[event->number % RECENT_REQUESTS];

	if (process->marker->counted_only || !record_has(&event->head, HAS_NUMBER) ||
	    request->number != event->number)
		return;
	put_mark(process, MARK_CAUSE, MARK_LAST_LIKELY, key_of(RELATION_QP_USED, now->outward, 0),
		 request->time);
	if (event->status == IBV_WC_SUCCESS && request->has_rkey)
		put_mark(process, MARK_CAUSE, MARK_LAST_LIKELY,
			 key_of(RELATION_KEY_USED, now->outward, request->rkey), request->time);
	if (event->status == IBV_WC_REM_ACCESS_ERR && request->has_rkey)
		process->marker->take(
			process->marker->context,
			&(struct mark){ MARK_EFFECT, MARK_REFUSAL,
					key_of(RELATION_KEY_REFUSED, now->outward, request->rkey),
					event->head.time, .reach = request->reach,
					.began = request->time });
}

/* Whether the completion took a reply from the peer's QP. */
static bool was_answered(const completion_event *event)
{
	switch (event->status) {
	case IBV_WC_SUCCESS:
		return record_has(&event->head, HAS_OPCODE) && event->opcode <= IBV_WC_FETCH_ADD;
	case IBV_WC_REM_ACCESS_ERR:
	case IBV_WC_REM_INV_REQ_ERR:
	case IBV_WC_REM_OP_ERR:
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return true;
	default:
		return false;
	}
}

static void complete_send(const struct known_process *process, struct known_qp *qp,
			  const completion_event *event)
{
	struct connection *now = &qp->now;

	if (qp->type != IBV_QPT_RC || !now->outward || !was_answered(event))
		return;
	if (!now->answered)
		put_mark(process, MARK_EFFECT, MARK_FIRST, key_of(RELATION_READY, now->outward, 0),
			 event->head.time);
	now->answered = true;
	/* Unsignaled sends are not counted, which asks for less than is true. */
	if (event->status == IBV_WC_SUCCESS && event->opcode == IBV_WC_SEND)
		put_count(process, MARK_EFFECT, RELATION_RECEIVE, now->outward, ++now->sends_done,
			  event->head.time);
	mark_outcome(process, now, event);
}

void mark_region_end(const struct known_process *process, const struct known_object *region,
		     const struct record *record)
{
	uint64_t began = record->time - ((const struct call_record *)record)->duration;

	if (process->marker->counted_only || process->qps.count > MOST_QPS_PER_REGION)
		return;
	map_for_each(struct known_qp, qp, &process->qps) {
		struct mark end = { MARK_CAUSE,
				    MARK_REFUSAL,
				    key_of(RELATION_KEY_REFUSED, qp->now.inward, region->rkey),
				    record->time,
				    .reach = region->reach,
				    .began = began };

		if (!qp->now.inward)
			continue;
		end.reach.access &= qp->pd == region->pd ? qp->access : 0;
		process->marker->take(process->marker->context, &end);
		put_mark(process, MARK_EFFECT, MARK_LAST_LIKELY,
			 key_of(RELATION_KEY_USED, qp->now.inward, region->rkey), record->time);
	}
}

static void mark_call(struct known_process *process, const void *event, enum event_id like)
{
	struct known_qp *qp;

	if (like == EVENT_ibv_create_qp) {
		learn_qp(process, event);
	} else if (like == EVENT_ibv_modify_qp) {
		qp = map_get(&process->qps, ((const ibv_modify_qp_event *)event)->qp);
		if (qp)
			modify_qp(process, qp, event);
	} else if (like == EVENT_ibv_destroy_qp) {
		const ibv_destroy_qp_event *destroy = event;

		qp = map_get(&process->qps, destroy->qp);
		if (!qp)
			return;
		mark_qp_end(process, qp, destroy->head.record.time);
		map_remove(&process->qps, destroy->qp, qp);
		free(qp);
	}
}

void mark_traffic(struct known_process *process, const struct record *record, enum event_id like)
{
	const ibv_post_send_event *send = (const void *)record;
	const completion_event *completion = (const void *)record;
	struct known_qp *qp;

	switch (like) {
	case EVENT_ibv_post_send:
		qp = map_get(&process->qps, send->qp);
		if (qp)
			(record_has(record, HAS_DATAGRAM) ? post_datagram : post_send)(process, qp,
										       send);
		break;
	case EVENT_ibv_post_recv:
		qp = map_get(&process->qps, ((const receive_event *)record)->qp);
		if (!qp)
			break;
		qp->now.receives_posted++;
		put_count(process, MARK_CAUSE, RELATION_RECEIVE, qp->now.inward,
			  qp->now.receives_posted, record->time);
		break;
	case EVENT_completion:
		qp = map_get(&process->qps, completion->qp);
		if (qp && completion->queue == QUEUE_SEND)
			complete_send(process, qp, completion);
		else if (qp &&
			 (completion->queue == QUEUE_RECV ||
			  (record_has(record, HAS_OPCODE) && completion->opcode & IBV_WC_RECV)))
			complete_receive(process, qp, completion);
		break;
	default:
		if (record->phase == PHASE_RETURN && !record_failed(record))
			mark_call(process, record, like);
	}
}
