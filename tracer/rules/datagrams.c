// SPDX-License-Identifier: MIT
/*
 * UD and multicast. A datagram that cannot be delivered is dropped, and its sender sees a success.
 */
#include <rdma/rdma_cma.h>

#include "checks.h"

/* The first 40 bytes of every UD receive are for the GRH: ibv_post_recv(3), NOTES. */
#define GRH_SIZE 40
#define MULTICAST_QPN 0xffffff
/* On adapters a Q_Key with this bit stands for the QP's own. */
#define OWN_QKEY 0x80000000

static bool is_multicast(const struct gid *gid)
{
	return gid->raw[0] == 0xff;
}

static struct finding *over_mtu(struct rules *rules, const struct qp *qp,
				const struct request *request)
{
	const struct port *port = qp_port(qp);
	unsigned int mtu = port ? mtu_bytes(port->attributes.active_mtu) : 0;

	/* A datagram is one packet: rxe_requester() in Linux's sw/rxe/rxe_req.c. */
	if (!mtu || request->length <= mtu || !request_is(request, WR_FILLS_RECEIVE))
		return NULL;

	/* EFA's packets are longer than any enum ibv_mtu: efa_query_port() in Linux's hw/efa. */
	bool on_efa = object_adapter(&qp->object) == ADAPTER_EFA;
	unsigned int limit = on_efa ? port->attributes.max_msg_sz : mtu;

	if (request->length <= limit)
		return NULL;

	struct finding *finding = about_request(rules, RULE_UD_OVER_MTU, &qp->object, request);

	set_message(finding,
		    "a datagram of %" PRIu64
		    " bytes is longer than the %s of %s port %u, which is %u",
		    request->length, on_efa ? "max_msg_sz" : "MTU", the_device(&qp->object),
		    port->number, limit);
	set_fix(finding, "send %u bytes at most in each datagram, or use %s", limit,
		on_efa ? "RDMA reads or writes" : "a connected QP");
	return finding;
}

static uint32_t qkey_sent(const struct qp *qp, const struct request *request)
{
	/*
	 * Soft-RoCE sends it as it is (init_req_packet() in Linux's sw/rxe/rxe_req.c), as does EFA.
	 */
	bool own = request->remote_qkey & OWN_QKEY && object_context(&qp->object) &&
		   object_adapter(&qp->object) != ADAPTER_SOFT_ROCE &&
		   object_adapter(&qp->object) != ADAPTER_EFA;

	return own ? qp->attributes.qkey : request->remote_qkey;
}

/* The receiver drops it without a word: see check_keys() in Linux's sw/rxe/rxe_recv.c. */
static struct finding *wrong_qkey(struct rules *rules, const struct qp *qp,
				  const struct request *request, const char *whose,
				  uint32_t expected)
{
	struct finding *finding = about_request(rules, RULE_UD_QKEY_MISMATCH, &qp->object, request);

	set_message(finding, "the datagram carries Q_Key %#x, but %s has %#x, so it is dropped",
		    qkey_sent(qp, request), whose, expected);
	if (qkey_sent(qp, request) != request->remote_qkey)
		add_detail(finding, "sent",
			   "the QP's own Q_Key, as remote_qkey %#x has its top bit set",
			   (uint32_t)request->remote_qkey);
	set_fix(finding, "set wr.ud.remote_qkey to %#x", expected);
	return finding;
}

struct finding *check_qkey(struct rules *rules, const struct qp *qp, const struct request *request,
			   const struct qp *target)
{
	if (!target || !qp_runs(target) || !(target->mask & IBV_QP_QKEY) ||
	    target->attributes.qkey == qkey_sent(qp, request))
		return NULL;
	return wrong_qkey(rules, qp, request, the_other_qp(target, qp->object.process),
			  target->attributes.qkey);
}

static struct finding *no_grh_room(struct rules *rules, const struct qp *target,
				   const struct request *receive)
{
	struct finding *finding =
		about_request(rules, RULE_UD_GRH_ROOM, receive_owner(target), receive);

	set_message(finding, "a UD receive of %s cannot hold even the 40-byte GRH",
		    counted(receive->length, "byte"));
	return finding;
}

static struct finding *check_room(struct rules *rules, const struct qp *qp,
				  const struct request *request, struct qp *target)
{
	const struct request *receive =
		request->length ? all_receives_shorter(target, request->length + GRH_SIZE) : NULL;

	if (!receive)
		return NULL;
	if (receive->finding)
		return receive->finding;
	if (receive->length < request->length)
		return receive_too_small(rules, qp, request, target, receive);

	struct finding *finding = no_grh_room(rules, target, receive);

	set_message(finding,
		    "a UD receive of %" PRIu64
		    " bytes has no room for the 40-byte GRH before a message of %" PRIu64,
		    receive->length, request->length);
	add_detail(finding, "message", "sent from %s %s", the_qp(qp),
		   the_caller(&qp->object, request->posted, target->object.process));
	set_fix(finding, "post %" PRIu64 " bytes or more; the data starts at offset 40",
		request->length + GRH_SIZE);
	return finding;
}

static struct finding *check_delivery(struct rules *rules, const struct qp *qp,
				      const struct request *request, struct qp *target)
{
	if (!target || !qp_runs(target) || !qp_is_known(target) || target->type != IBV_QPT_UD ||
	    target->state < IBV_QPS_RTR || target->state == IBV_QPS_ERR)
		return NULL;

	struct finding *finding = check_qkey(rules, qp, request, target);

	if (finding || request_is_direct(request))
		return finding;
	finding = check_room(rules, qp, request, target);

	const struct queue *receives = qp_receive_queue(target);
	struct request *met = receives ? queue_after(receives, NULL) : NULL;

	/* Adapters, and Linux 6.1's Soft-RoCE, fail the receive that it meets. */
	if (finding && met && !met->finding)
		met->finding = finding;
	if (!finding && met)
		qp_notes(target)->datagram_at = request->posted.time;
	return finding;
}

static bool has_attached(const struct model *model, const struct process *process,
			 const struct gid *group)
{
	list_for_each(struct membership, each, &model->groups, link) {
		if (each->member->kind == KIND_QP && each->member->process == process &&
		    !memcmp(&each->group, group, sizeof(*group)))
			return true;
	}
	return false;
}

/* The library attaches only a QP that the id has when the event is read: rdma_join_multicast(3). */
static struct finding *check_attached(struct rules *rules, const struct membership *joined)
{
	const struct cm_id *id = (const struct cm_id *)joined->member;
	const struct process *process = id->object.process;
	const struct qp *qp = process_object(process, KIND_QP, id->qp);

	if (!qp || !qp_runs(qp) || !qp->recv.outstanding || process->history_lost ||
	    has_attached(rules->model, process, &joined->group))
		return NULL;

	struct finding *finding = about_object(rules, RULE_MCAST_BAD_GROUP, &qp->object);

	set_message(
		finding,
		"the QP gets nothing from group %s: its id has joined, but the QP is not attached",
		the_address(&id->group));
	set_fix(finding,
		"create the QP before joining, or call ibv_attach_mcast() with the GID and LID of the join event");
	return finding;
}

static struct finding *check_group(struct rules *rules, const struct qp *qp,
				   const struct request *request, const struct gid *group)
{
	struct finding *finding = NULL;

	/* Only this number reaches a group: rxe_rcv() in Linux's sw/rxe/rxe_recv.c. */
	if (request->remote_qpn != MULTICAST_QPN) {
		finding = about_request(rules, RULE_MCAST_BAD_GROUP, &qp->object, request);
		set_message(
			finding,
			"a datagram to group %s has remote_qpn %u, but multicast needs 0xffffff",
			the_gid(group), request->remote_qpn);
		set_fix(finding, "set wr.ud.remote_qpn to 0xffffff");
		return finding;
	}
	list_for_each(struct membership, each, &rules->model->groups, link) {
		if (finding || each->member->process->ended ||
		    memcmp(&each->group, group, sizeof(*group)) != 0)
			continue;
		if (each->member->kind == KIND_QP)
			finding = each->member == &qp->object ?
					  NULL :
					  check_delivery(rules, qp, request,
							 (struct qp *)each->member);
		else if (each->qkey != qkey_sent(qp, request))
			finding = wrong_qkey(rules, qp, request, phrase("group %s", the_gid(group)),
					     each->qkey);
		else
			finding = check_attached(rules, each);
	}
	return finding;
}

struct finding *check_datagram(struct rules *rules, const struct qp *qp,
			       const struct request *request)
{
	struct address_handle *ah = process_object(qp->object.process, KIND_AH, request->ah);

	if (!(request->present & HAS_DATAGRAM))
		return NULL;

	struct finding *finding = over_mtu(rules, qp, request);

	if (finding || !ah || !ah->object.origin)
		return finding;
	ah->last_user = qp->object.serial;
	/* An SRD request that is not delivered fails, and is explained then. */
	if (!qp_is_known(qp) || qp_type_is(qp->type, QP_RELIABLE))
		return NULL;
	if (ah->address.is_global && is_multicast(&ah->address.dgid))
		return check_group(rules, qp, request, &ah->address.dgid);
	return check_delivery(rules, qp, request,
			      find_qp(rules->model, qp, &ah->address, request->remote_qpn));
}

struct finding *check_datagram_receive(struct rules *rules, const struct qp *qp,
				       const struct request *receive)
{
	return receive->length && receive->length < GRH_SIZE ? no_grh_room(rules, qp, receive) :
							       NULL;
}

/*
 * An AH must last until its requests have completed: ibv_post_send(3), NOTES. Programs
 * do get by with knowing in other ways, such as a reply or a long pause.
 */
void check_freed_address(struct rules *rules, const struct step *step)
{
	const struct address_handle *ah = (const struct address_handle *)step->subject;
	struct qp *qp = ah ? process_object(step->process, KIND_QP, ah->last_user) : NULL;
	struct request *last = NULL;
	uint64_t count = 0;

	if (!qp || !qp_runs(qp) || qp->stopped.time || qp->failed_at ||
	    !queue_is_known(qp, &qp->send))
		return;
	queue_for_each(request, &qp->send) {
		if (request->ah == ah->object.serial && !request->finding) {
			last = request;
			count++;
		}
	}

	const struct queue *receives = qp_receive_queue(qp);
	uint64_t age = last ? time_between(last->posted.time, step->record->time) : 0;

	if (!last || age > SECOND || (receives && receives->last_completion > last->posted.time))
		return;

	struct finding *finding = about_request(rules, RULE_FREED_IN_FLIGHT, &qp->object, last);

	set_severity(finding, SEVERITY_WARNING);
	set_message(finding, "an address handle was destroyed with %s still posted through it",
		    counted(count, "send"));
	add_detail(finding, "handle", "%s, created %s", the_object(&ah->object),
		   the_caller(&ah->object, ah->object.created, step->process));
	add_detail(finding, "freed", "%s after the last post, %s", the_duration(age),
		   the_caller(&ah->object, mark_of(step->record), step->process));
	add_detail(finding, "risk",
		   "those that had not left yet are lost, and their receiver may wait for ever");
	set_fix(finding,
		"signal the last send, and poll for its completion before ibv_destroy_ah()");
	queue_for_each(request, &qp->send) {
		if (request->ah == ah->object.serial && !request->finding)
			request->finding = finding;
	}
}

static bool is_group_address(const struct net_address *address)
{
	static const uint8_t any[sizeof(address->bytes)];

	/*
	 * The unspecified address asks the subnet manager to make a group up;
	 * rdma_join_multicast(3).
	 */
	if (!memcmp(address->bytes, any, sizeof(any)))
		return true;
	return address->family == AF_INET ? (address->bytes[0] & 0xf0) == 0xe0 :
					    address->bytes[0] == 0xff;
}

/* These are the checks of ib_attach_mcast() in Linux's core/verbs.c. */
static struct finding *explain_attachment(struct rules *rules, const struct step *step)
{
	const ibv_attach_mcast_event *event = (const void *)step->record;
	const char *group = the_gid(&event->gid);
	struct finding *finding = NULL;

	if (!is_multicast(&event->gid) && step->record->depth)
		return NULL;
	if (!is_multicast(&event->gid)) {
		finding = about_call(rules, RULE_MCAST_BAD_GROUP, step);
		set_message(finding, "%s is not a multicast GID, which starts with ff", group);
	} else if (step->qp && step->qp->object.origin && step->qp->type != IBV_QPT_UD &&
		   step->qp->type != IBV_QPT_RAW_PACKET) {
		finding = about_call(rules, RULE_MCAST_BAD_GROUP, step);
		set_message(finding, "only a UD QP can join a group, and this one is %s",
			    the_enum(qp_type_constants, step->qp->type));
		set_fix(finding, "use a UD QP");
	} else if (step->info->like == EVENT_ibv_detach_mcast && !step->process->history_lost &&
		   !has_attached(step->model, step->process, &event->gid)) {
		finding = about_call(rules, RULE_MCAST_BAD_GROUP, step);
		set_message(finding, "the QP is not attached to group %s", group);
		set_fix(finding, "detach once, with the GID and LID that were attached");
	}
	return finding;
}

/* InfiniBand makes a group of any IP address: cma_set_mgid() in Linux's core/cma.c. */
static bool maps_any_address(const struct cm_id *id)
{
	const struct port *port = context_port(object_context(&id->object), 1);

	return !port || port->attributes.link_layer != IBV_LINK_LAYER_ETHERNET;
}

struct finding *explain_group(struct rules *rules, const struct step *step)
{
	enum event_id like = step->info->like;
	const struct cm_id *id = NULL;

	if (like == EVENT_ibv_attach_mcast || like == EVENT_ibv_detach_mcast)
		return explain_attachment(rules, step);
	if (like == EVENT_rdma_join_multicast)
		id = (const struct cm_id *)step->subject;
	if (like == EVENT_rdma_get_cm_event)
		id = process_object(step->process, KIND_CM_ID,
				    ((const rdma_get_cm_event_event *)step->record)->cm_id);

	const rdma_get_cm_event_event *event = (const void *)step->record;
	bool joined = like == EVENT_rdma_get_cm_event &&
		      event->event_type == RDMA_CM_EVENT_MULTICAST_JOIN;

	if (!id || is_group_address(&id->group) || (joined && maps_any_address(id)))
		return NULL;

	struct finding *finding = about_call(rules, RULE_MCAST_BAD_GROUP, step);

	set_message(finding, "the address joined, %s, is not a multicast group",
		    the_address(&id->group));
	return finding;
}
