// SPDX-License-Identifier: MIT
/* The sync points in each step of a model that sees one source alone. */
#include "points.h"

#include <rdma/rdma_cma.h>

/* Of a QP's datagrams, only the first few say anything new. */
#define MOST_DATAGRAMS 64
/* Each of a process's QPs may have carried a request for a region. */
#define MOST_OBJECTS_SEARCHED 1024
#define REJECTED_BY_PROGRAM 28

enum relation {
	RELATION_QP_KNOWN, /* a QP is created before its number is used */
	RELATION_PAIRED,   /* the same, where both ends agree */
	RELATION_READY,	   /* it is in RTR before it answers */
	RELATION_MESSAGE,
	RELATION_RECEIVE, /* a receive is posted before its send succeeds */
	RELATION_QP_USED, /* a request that succeeds is posted before the peer's QP goes */
	RELATION_KEY_KNOWN,
	RELATION_KEY_USED,
	RELATION_KEY_REFUSED,
	RELATION_DATAGRAM,
	RELATION_CONNECT,
	RELATION_ANSWER,
};

/* What is kept beside a QP, until its next reset. */
struct connection {
	uint64_t peer_address;
	uint64_t outward; /* digests of both ends, or 0 */
	uint64_t inward;
	uint32_t last_rkey;
	bool answered;
};

static struct connection *connection_of(const struct point_finder *finder, const struct qp *qp)
{
	return ATTACHED(struct connection, &qp->object, finder);
}

static uint64_t key_of(enum relation relation, uint64_t first, uint64_t second)
{
	return hash_mix(hash_mix(hash_mix(1, relation), first), second);
}

static uint64_t digest_bytes(const uint8_t bytes[16])
{
	uint64_t halves[2];

	memcpy(halves, bytes, sizeof(halves));
	return hash_mix(hash_mix(1, halves[0]), halves[1]);
}

static uint64_t digest_lid(uint16_t lid)
{
	return hash_mix(UINT64_MAX, lid);
}

static uint64_t destination_of(const struct address_vector *path)
{
	return path->is_global ? digest_bytes(path->dgid.raw) : digest_lid(path->dlid);
}

/* Returns 0 if it is not known. */
static uint64_t source_of(const struct qp *qp, const struct address_vector *path)
{
	const struct port *port = context_port(object_context(&qp->object), path->port_num);
	const gid_event *gid = port_gid(port, path->sgid_index);

	if (path->is_global)
		return gid ? digest_bytes(gid->gid.raw) : 0;
	return port && port->attributes.lid ? digest_lid(port->attributes.lid) : 0;
}

static void put(const struct point_finder *finder, enum point_role role, enum point_kind kind,
		uint64_t key, uint64_t time)
{
	if (!finder->counted_only)
		finder->take(finder->context, &(struct sync_point){ role, kind, key, time });
}

/* The same point for each address by which a peer may know the object's device. */
static void put_by_address(const struct point_finder *finder, const struct object *object,
			   enum point_role role, enum relation relation, uint64_t number,
			   uint64_t time)
{
	const struct context *context = finder->counted_only ? NULL : object_context(object);

	for (size_t i = 0; context && i < context->port_count; i++) {
		const struct port *port = &context->ports[i];

		if (port->attributes.lid)
			put(finder, role, POINT_FIRST_LIKELY,
			    key_of(relation, digest_lid(port->attributes.lid), number), time);
		for (size_t at = 0; at < port->gid_count; at++)
			put(finder, role, POINT_FIRST_LIKELY,
			    key_of(relation, digest_bytes(port->gids[at].gid.raw), number), time);
	}
}

/* After a loss the counts are too low, and a post that is read from a ring is stamped too late. */
static bool gives_causes(const struct qp *qp)
{
	return !qp->object.process->history_lost && !qp->send.direct;
}

static void put_count(const struct point_finder *finder, const struct qp *qp, enum point_role role,
		      enum relation relation, uint64_t ordinal, uint64_t time)
{
	const struct connection *connection = connection_of(finder, qp);
	bool outward = (relation == RELATION_MESSAGE) != (role == POINT_EFFECT);
	uint64_t ends = outward ? connection->outward : connection->inward;

	if (ends && (role != POINT_CAUSE || gives_causes(qp)))
		finder->take(finder->context,
			     &(struct sync_point){ role, POINT_COUNTED, key_of(relation, ends, 0),
						   time, ordinal });
}

/* A `time` of 0 says only that the QP can be followed no further. */
static void end_connection(const struct point_finder *finder, const struct qp *qp, uint64_t time)
{
	struct connection *connection = connection_of(finder, qp);

	put_count(finder, qp, POINT_END, RELATION_MESSAGE, 0, time);
	put_count(finder, qp, POINT_END, RELATION_RECEIVE, 0, time);
	if (time && connection->inward)
		put(finder, POINT_EFFECT, POINT_LAST_LIKELY,
		    key_of(RELATION_QP_USED, connection->inward, 0), time);
	if (time)
		*connection = (struct connection){ 0 };
}

static void end_connections(const struct point_finder *finder, const struct process *process)
{
	list_for_each(struct object, object, &process->alive, link) {
		if (object->kind == KIND_QP)
			end_connection(finder, (const struct qp *)object, 0);
	}
}

static uint64_t began_at(const struct record *record)
{
	return record->time - ((const struct call_record *)record)->duration;
}

static void connect_qp(const struct point_finder *finder, const struct qp *qp, uint64_t began)
{
	struct connection *connection = connection_of(finder, qp);
	struct address_vector path = qp_address(qp);
	uint64_t address = source_of(qp, &path);

	connection->peer_address = destination_of(&path);
	put(finder, POINT_EFFECT, POINT_FIRST_LIKELY,
	    key_of(RELATION_QP_KNOWN, connection->peer_address, qp->attributes.dest_qp_num), began);
	if (!address)
		return;

	uint64_t here = hash_mix(address, qp->number);
	uint64_t there = hash_mix(connection->peer_address, qp->attributes.dest_qp_num);

	connection->outward = hash_mix(hash_mix(0, here), there);
	connection->inward = hash_mix(hash_mix(0, there), here);
	put(finder, POINT_CAUSE, POINT_FIRST, key_of(RELATION_PAIRED, connection->outward, 0),
	    qp->object.created.time);
	put(finder, POINT_EFFECT, POINT_FIRST, key_of(RELATION_PAIRED, connection->inward, 0),
	    began);
	put(finder, POINT_CAUSE, POINT_FIRST, key_of(RELATION_READY, connection->inward, 0), began);
	put_count(finder, qp, POINT_CAUSE, RELATION_MESSAGE, 0, began);
	if (!qp->srq)
		put_count(finder, qp, POINT_CAUSE, RELATION_RECEIVE, qp->receives, began);
}

static void modify_qp(const struct point_finder *finder, const struct qp *qp,
		      const struct record *record)
{
	if (qp->reset.time == record->time)
		end_connection(finder, qp, record->time);
	if (qp->number && record->present & (IBV_QP_PORT | HAS_NEW_QP_NUM))
		put_by_address(finder, &qp->object, POINT_CAUSE, RELATION_QP_KNOWN, qp->number,
			       qp->object.created.time);
	if (record_has(record, IBV_QP_AV | IBV_QP_DEST_QPN))
		connect_qp(finder, qp, began_at(record));
}

static uint64_t datagram_number(uint32_t from, uint32_t to)
{
	return (uint64_t)from << 32 | to;
}

static void post_datagram(const struct point_finder *finder, const struct qp *qp,
			  const struct request *request)
{
	const struct address_handle *ah = process_object(qp->object.process, KIND_AH, request->ah);
	uint64_t there = ah ? destination_of(&ah->address) : 0;

	if (!ah || request->messages > MOST_DATAGRAMS || qp->sends_done > MOST_DATAGRAMS)
		return;
	put(finder, POINT_EFFECT, POINT_FIRST_LIKELY,
	    key_of(RELATION_QP_KNOWN, there, request->remote_qpn), request->posted.time);
	if (!qp->send.direct)
		put(finder, POINT_CAUSE, POINT_FIRST_LIKELY,
		    key_of(RELATION_DATAGRAM, there,
			   datagram_number(qp->number, request->remote_qpn)),
		    request->posted.time);
}

static bool uses_rkey(const struct request *request)
{
	return wr_info(request->opcode).remote_access && request->length;
}

static void post(const struct point_finder *finder, const struct qp *qp,
		 const struct request *request)
{
	struct connection *connection = connection_of(finder, qp);
	uint64_t time = request->posted.time;

	if (!request->is_send)
		return put_count(finder, qp, POINT_CAUSE, RELATION_RECEIVE, qp->receives, time);
	if (request->present & HAS_DATAGRAM)
		return post_datagram(finder, qp, request);
	if (request_is(request, WR_TAKES_RECEIVE))
		put_count(finder, qp, POINT_CAUSE, RELATION_MESSAGE, request->messages, time);
	if (!uses_rkey(request) || request->rkey == connection->last_rkey)
		return;
	connection->last_rkey = request->rkey;
	put(finder, POINT_EFFECT, POINT_FIRST_LIKELY,
	    key_of(RELATION_KEY_KNOWN, connection->peer_address, request->rkey), time);
}

static void complete_receive(const struct point_finder *finder, const struct qp *qp,
			     const completion_event *event)
{
	/* Only a message fails a receive with one of these. */
	bool is_refused = event->status == IBV_WC_LOC_LEN_ERR ||
			  event->status == IBV_WC_LOC_PROT_ERR ||
			  event->status == IBV_WC_REM_INV_REQ_ERR;
	uint64_t received = qp->receives_done + is_refused;

	if (event->status && !is_refused)
		return;
	if (!qp_type_is(qp->type, QP_DATAGRAM))
		put_count(finder, qp, POINT_EFFECT, RELATION_MESSAGE, received, event->head.time);
	else if (record_has(&event->head, HAS_DATAGRAM) && received <= MOST_DATAGRAMS)
		put_by_address(finder, &qp->object, POINT_EFFECT, RELATION_DATAGRAM,
			       datagram_number(event->src_qp, qp->number), event->head.time);
}

/* Whether the completion took a reply from the peer's QP. */
static bool was_answered(const struct request *request, int status)
{
	return status ? status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR ||
				status == IBV_WC_REM_OP_ERR || status == IBV_WC_RNR_RETRY_EXC_ERR :
			!request_is(request, WR_LOCAL);
}

static void complete_send(const struct point_finder *finder, const struct qp *qp,
			  const struct request *request, const completion_event *event)
{
	struct connection *connection = connection_of(finder, qp);
	uint64_t outward = connection->outward;
	uint64_t posted = request->posted.time;
	uint64_t time = event->head.time;

	if (!qp_type_is(qp->type, QP_RELIABLE) || !outward || !was_answered(request, event->status))
		return;
	if (!connection->answered)
		put(finder, POINT_EFFECT, POINT_FIRST, key_of(RELATION_READY, outward, 0), time);
	connection->answered = true;
	if (!event->status && request_is(request, WR_TAKES_RECEIVE))
		put_count(finder, qp, POINT_EFFECT, RELATION_RECEIVE, request->messages, time);
	if (finder->counted_only || qp->send.direct)
		return;
	put(finder, POINT_CAUSE, POINT_LAST_LIKELY, key_of(RELATION_QP_USED, outward, 0), posted);
	if (!event->status && uses_rkey(request))
		put(finder, POINT_CAUSE, POINT_LAST_LIKELY,
		    key_of(RELATION_KEY_USED, outward, request->rkey), posted);
	if (event->status == IBV_WC_REM_ACCESS_ERR && uses_rkey(request))
		finder->take(finder->context,
			     &(struct sync_point){
				     POINT_EFFECT, POINT_REFUSAL,
				     key_of(RELATION_KEY_REFUSED, outward, request->rkey), time,
				     .reach = { request->remote_addr, request->length,
						wr_info(request->opcode).remote_access },
				     .began = posted });
}

static void end_region(const struct point_finder *finder, const struct region *region,
		       const struct record *record)
{
	const struct process *process = region->object.process;

	if (finder->counted_only || process->alive.count > MOST_OBJECTS_SEARCHED)
		return;
	list_for_each(struct object, object, &process->alive, link) {
		const struct qp *qp = (const struct qp *)object;
		uint64_t inward = object->kind == KIND_QP ? connection_of(finder, qp)->inward : 0;

		if (!inward)
			continue;

		uint32_t allowed = qp->pd == region->pd ? qp->attributes.qp_access_flags : 0;

		finder->take(
			finder->context,
			&(struct sync_point){ POINT_CAUSE, POINT_REFUSAL,
					      key_of(RELATION_KEY_REFUSED, inward, region->rkey),
					      record->time,
					      .reach = { region->start, region->length,
							 region->access & allowed },
					      .began = began_at(record) });
		put(finder, POINT_EFFECT, POINT_LAST_LIKELY,
		    key_of(RELATION_KEY_USED, inward, region->rkey), record->time);
	}
}

static uint64_t digest_endpoint(const struct net_address *address)
{
	return hash_mix(digest_bytes(address->bytes), address->port);
}

/* A call of an id causes an event of its peer: a request if the id is active, else an answer. */
static void put_cm(const struct point_finder *finder, const struct cm_id *id, enum point_role role,
		   uint64_t time)
{
	if (!id || !id->source.family || !id->destination.family)
		return;

	const struct record *origin = id->object.origin;
	bool passive = origin && event_info(origin->event)->like == EVENT_rdma_get_cm_event;
	bool causes = role == POINT_CAUSE;

	put(finder, role, POINT_FIRST,
	    key_of(passive == causes ? RELATION_ANSWER : RELATION_CONNECT,
		   digest_endpoint(causes ? &id->source : &id->destination),
		   digest_endpoint(causes ? &id->destination : &id->source)),
	    time);
}

static void take_cm_event(const struct point_finder *finder, const struct step *step)
{
	const rdma_get_cm_event_event *event = (const void *)step->record;
	enum rdma_cm_event_type type = event->event_type;

	/* At the passive end, ESTABLISHED comes after the request, and so says nothing more. */
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST || type == RDMA_CM_EVENT_ESTABLISHED ||
	    type == RDMA_CM_EVENT_CONNECT_RESPONSE ||
	    (type == RDMA_CM_EVENT_REJECTED && event->status == REJECTED_BY_PROGRAM))
		put_cm(finder, process_object(step->process, KIND_CM_ID, event->cm_id),
		       POINT_EFFECT, step->record->time);
}

static void take_success(const struct point_finder *finder, const struct step *step)
{
	const struct region *region = (const struct region *)step->subject;
	enum event_id like = step->info->like;

	if (like == EVENT_rdma_get_cm_event)
		take_cm_event(finder, step);
	else if (like == EVENT_ibv_modify_qp && step->qp)
		modify_qp(finder, step->qp, step->record);
	else if (like == EVENT_ibv_destroy_qp && step->qp)
		end_connection(finder, step->qp, step->record->time);
	else if (like == EVENT_ibv_dereg_mr && region)
		end_region(finder, region, step->record);
	else if (like == EVENT_ibv_reg_mr && region && region->access & ~IBV_ACCESS_LOCAL_WRITE)
		put_by_address(finder, step->subject, POINT_CAUSE, RELATION_KEY_KNOWN, region->rkey,
			       step->record->time);
}

static void take_step(const struct point_finder *finder, const struct step *step)
{
	const completion_event *completion = (const void *)step->record;
	const struct record *record = step->record;
	enum event_id like = step->info->like;

	if (like == EVENT_completion && step->qp) {
		if (step->request && step->request->is_send)
			complete_send(finder, step->qp, step->request, completion);
		else if (step->request || completion->queue == QUEUE_RECV)
			complete_receive(finder, step->qp, completion);
	} else if (step->request && step->qp && like != EVENT_post_failed) {
		post(finder, step->qp, step->request);
	} else if (record->phase == PHASE_RETURN && !record_failed(record)) {
		take_success(finder, step);
	} else if (record->phase == PHASE_ENTER &&
		   (like == EVENT_rdma_connect || like == EVENT_rdma_reject)) {
		put_cm(finder, (const struct cm_id *)step->subject, POINT_CAUSE, record->time);
	} else if (like == EVENT_process_exit || (like == EVENT_lost && step->process)) {
		end_connections(finder, step->process);
	} else if (like == EVENT_lost) {
		list_for_each(struct process, process, &step->model->running, link)
			end_connections(finder, process);
	}
}

void find_points(struct point_finder *finder, const struct record *record)
{
	struct step step;

	model_apply(&finder->model, "", record, &step);
	if (!step.is_already_known && !(record->replay & REPLAY_SHOWN_ONLY))
		take_step(finder, &step);
	model_settle(&step);
}

void point_finder_free(struct point_finder *finder)
{
	list_for_each(struct process, process, &finder->model.running, link)
		end_connections(finder, process);
	model_free(&finder->model);
	finder->model = (struct model){ 0 };
}
