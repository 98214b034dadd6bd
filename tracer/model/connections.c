// SPDX-License-Identifier: MIT
/* rdma_cm's ids, and multicast groups. */
#include <rdma/rdma_cma.h>
#include <stdlib.h>

#include "apply.h"
#include "base/memory.h"

#define MOST_MEMBERSHIPS 65536

static void leave(struct model *model, const struct object *member, const struct gid *group)
{
	list_for_each(struct membership, each, &model->groups, link) {
		if (each->member == member &&
		    (!group || !memcmp(&each->group, group, sizeof(*group)))) {
			list_remove(&model->groups, &each->link);
			free(each);
		}
	}
}

void leave_groups(struct model *model, const struct object *member)
{
	if (member->kind == KIND_QP || member->kind == KIND_CM_ID)
		leave(model, member, NULL);
}

static void join(struct step *step, struct object *member, const struct gid *group, uint32_t qkey)
{
	if (!is_alive(member) || step->model->groups.count == MOST_MEMBERSHIPS)
		return;
	leave(step->model, member, group);

	struct membership *membership = allocate(sizeof(*membership));

	*membership = (struct membership){ .member = member, *group, mark_of(step->record), qkey };
	list_append(&step->model->groups, &membership->link);
}

static uint64_t endpoints_key(const struct net_address *local, const struct net_address *remote)
{
	uint64_t key = hash_mix(local->port, (uint64_t)remote->port << 16);

	for (size_t i = 0; i < sizeof(local->bytes); i++)
		key = hash_mix(key, local->bytes[i] << 8 | remote->bytes[i]);
	return key | 1;
}

void forget_connection(struct model *model, const struct cm_id *id)
{
	map_remove(&model->connections, id->endpoints, id);
}

/* An iWARP QP is never told its peer's number, so the ends are paired by their TCP addresses. */
static void pair_by_addresses(struct step *step, struct cm_id *id)
{
	const struct cm_id *other =
		map_get(&step->model->connections, endpoints_key(&id->destination, &id->source));
	struct qp *peer = other ? process_object(other->object.process, KIND_QP, other->qp) : NULL;
	struct qp *qp = step->qp;

	forget_connection(step->model, id);
	id->endpoints = endpoints_key(&id->source, &id->destination);
	map_put(&step->model->connections, id->endpoints, id);
	if (!qp || !peer || qp->peer == peer || !qp_runs(peer) || other->disconnected)
		return;
	qp->addressed = id->connecting;
	peer->addressed = other->connecting;
	/* A send completes once TCP has it, so completions do not count what has arrived. */
	link_peers(qp, peer, false);
}

static void apply_cm_event(struct step *step)
{
	const rdma_get_cm_event_event *event = (const void *)step->record;
	struct cm_id *id = process_object(step->process, KIND_CM_ID, event->cm_id);
	struct object *listener = process_object(step->process, KIND_CM_ID, event->listen_id);

	if (!id)
		return;
	(listener ?: &id->object)->last_event = mark_of(step->record);
	id->object.context = event->context ?: id->object.context;
	if (record_has(step->record, HAS_ADDR)) {
		id->source = event->src_addr;
		id->destination = event->dst_addr;
	}
	if (event->event_type == RDMA_CM_EVENT_CONNECT_REQUEST && !id->object.origin) {
		id->object.origin = duplicate(step->record, step->record->size);
		id->object.created = mark_of(step->record);
	}
	if (event->event_type == RDMA_CM_EVENT_ESTABLISHED)
		id->established = step->record->time;
	if (event->event_type == RDMA_CM_EVENT_DISCONNECTED)
		id->disconnected = step->record->time;
	if (event->event_type == RDMA_CM_EVENT_MULTICAST_JOIN && !id->send_only)
		join(step, &id->object, &event->ah_dgid, event->qkey);

	bool established = event->event_type == RDMA_CM_EVENT_ESTABLISHED;

	if (!is_on_iwarp(step->qp ? &step->qp->object : &id->object))
		return;
	/* On iWARP it is the kernel that moves the QP. */
	if (step->qp && established)
		step->qp->state = IBV_QPS_RTS;
	if (id->source.family &&
	    (established || event->event_type == RDMA_CM_EVENT_CONNECT_REQUEST))
		pair_by_addresses(step, id);
}

static void bind_qp(struct step *step, struct cm_id *id, struct qp *qp)
{
	if (!qp)
		return;
	id->qp = qp->object.serial;
	qp->cm_id = id->object.serial;
	step->qp = qp;
}

/* A program that creates its own QP tells the library only its number. */
static void connect_id(struct step *step, struct cm_id *id)
{
	const rdma_connect_event *event = (const void *)step->record;
	const struct list *same_number = map_get(&step->model->qp_numbers, event->qp_num);

	id->connecting = mark_of(step->record);
	if (same_number && event->qp_num) {
		list_for_each(struct qp, qp, same_number, numbered) {
			if (qp->object.process == step->process && is_alive(&qp->object) &&
			    !strcmp(object_device(&qp->object), object_device(&id->object)))
				bind_qp(step, id, qp);
		}
	}
	if (step->qp && is_on_iwarp(&step->qp->object) && step->qp->state != IBV_QPS_RTS)
		step->qp->state = IBV_QPS_UNKNOWN;
}

static void apply_id_call(struct step *step, struct cm_id *id)
{
	const void *event = step->record;
	bool succeeded = step_succeeded(step);

	switch (step->info->like) {
	case EVENT_rdma_create_id:
		id->port_space = ((const rdma_create_id_event *)event)->ps;
		break;
	case EVENT_rdma_bind_addr:
		if (succeeded)
			id->source = ((const rdma_bind_addr_event *)event)->bound;
		id->object.context = ((const rdma_bind_addr_event *)event)->context;
		break;
	case EVENT_rdma_resolve_addr:
		id->destination = ((const rdma_resolve_addr_event *)event)->dst_addr;
		break;
	case EVENT_rdma_listen:
		if (succeeded) {
			id->listening = mark_of(event);
			id->source = ((const rdma_listen_event *)event)->bound;
		}
		break;
	case EVENT_rdma_create_qp:
		if (succeeded)
			bind_qp(step, id,
				process_object(step->process, KIND_QP,
					       ((const rdma_create_qp_event *)event)->qp));
		break;
	case EVENT_rdma_connect:
		connect_id(step, id);
		break;
	case EVENT_rdma_disconnect:
		if (step->qp)
			stop_qp(step->qp, IBV_QPS_ERR, event);
		break;
	case EVENT_rdma_join_multicast:
		id->group = ((const rdma_join_multicast_event *)event)->addr;
		id->send_only = ((const rdma_join_multicast_event *)event)->join_flags;
		break;
	case EVENT_rdma_leave_multicast:
		leave_groups(step->model, &id->object);
		break;
	case EVENT_rdma_ack_cm_event:
		id->object.acknowledged += step->record->phase == PHASE_ENTER;
		break;
	default:
		break;
	}
}

void apply_connection(struct step *step)
{
	const ibv_attach_mcast_event *group = (const void *)step->record;
	enum event_id like = step->info->like;

	if (step->subject && step->subject->kind == KIND_CM_ID)
		apply_id_call(step, (struct cm_id *)step->subject);
	if (!step_succeeded(step))
		return;
	if (like == EVENT_rdma_get_cm_event)
		apply_cm_event(step);
	if (like == EVENT_ibv_attach_mcast)
		join(step, step->subject, &group->gid, 0);
	if (like == EVENT_ibv_detach_mcast)
		leave(step->model, step->subject, &group->gid);
}
