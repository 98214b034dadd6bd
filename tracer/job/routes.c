// SPDX-License-Identifier: MIT
/*
 * Who sends how much to whom, and when. This works on records alone, which a wrapped ring has too.
 */
#include <stdlib.h>

#include "parts.h"

#define MOST_ADDRESSED 65536
#define MOST_UNRANKED 1024
#define SHORTEST_PAUSE (500 * MICROSECOND)

static struct route *add_route(struct member *from, struct member *to)
{
	struct route *route = allocate(sizeof(*route));

	*route = (struct route){ from, to };
	list_append(&from->routes, &route->link);
	map_put(&from->route_index, to ? to->id : 0, route);
	return route;
}

static struct route *route_to(struct member *from, const struct qp *target)
{
	struct member *to = target ? member_of(target->object.process) : NULL;
	struct route *route = map_get(&from->route_index, to ? to->id : 0);

	if (route)
		return route;
	route = add_route(from, to);
	if (to) {
		route->back = to == from ? route : add_route(to, from);
		route->back->back = route;
	}
	return route;
}

static void connect_route(struct member *member, const struct qp *qp, struct qp_use *use)
{
	use->route = route_to(member, qp_target(qp->object.process->model, qp));
	use->addressed = qp->addressed.time;
	use->peer = qp->peer;
	if (qp->peer && qp_port(qp->peer))
		use->peer_mtu = mtu_bytes(qp_port(qp->peer)->attributes.active_mtu);
}

static inline struct route *connected_route(struct member *member, const struct qp *qp,
					    struct qp_use *use)
{
	/* A peer that has gone leaves the route as it was. */
	if (!use->route || use->addressed != qp->addressed.time ||
	    (qp->peer && qp->peer != use->peer))
		connect_route(member, qp, use);
	return use->route;
}

static struct route *addressed_route(struct member *member, const struct qp *qp,
				     const ibv_post_send_event *send)
{
	uint64_t key = (uint64_t)send->ah << 32 | send->remote_qpn;
	struct route *route = map_get(&member->addressed, key);

	if (route)
		return route;
	route = route_to(member, request_target(qp, &(struct request){
							    .ah = send->ah,
							    .remote_qpn = send->remote_qpn,
						    }));
	if (member->addressed.count == MOST_ADDRESSED)
		map_free(&member->addressed);
	map_put(&member->addressed, key, route);
	return route;
}

struct member *peer_member(struct member *member, const struct qp *qp)
{
	return qp_is_connected_type(qp) ? connected_route(member, qp, use_of(qp))->to : NULL;
}

void free_routes(struct member *member)
{
	list_for_each(struct route, route, &member->routes, link)
		free(route);
	map_free(&member->route_index);
	map_free(&member->addressed);
	free(member->log.ring);
}

static bool joins_members(const struct route *route)
{
	return route->to && route->to != route->from && route->to->job == route->from->job;
}

static void add_to_route(struct route *route, uint64_t requests, uint64_t messages)
{
	struct route *back = route->back;

	route->from->leads -= route_leads(route);
	route->to->leads -= route_leads(back);
	route->requests += requests;
	route->messages += messages;
	route->from->leads += route_leads(route);
	route->to->leads += route_leads(back);
	route->from->surplus -= (int64_t)messages;
	route->to->surplus += (int64_t)messages;
}

/* Each write stood for a message until now, which would leave the counts uneven for good. */
static void begin_messages(struct job *job)
{
	job->has_messages = true;
	list_for_each(struct member, member, &job->members, link) {
		member->surplus = member->leads = 0;
		member->log.count = 0;
		list_for_each(struct route, route, &member->routes, link)
			route->messages = 0;
	}
}

static void remember(struct member *member, struct message message)
{
	/* Each log takes room, and a server's thousands of clients are no job. */
	if (member->job->ranked || member->job->members.count <= MOST_UNRANKED)
		log_message(&member->log, message);
}

static void remember_send(struct member *member, const struct route *route,
			  const ibv_post_send_event *send)
{
	uint64_t busy = member->last_message > member->last_receive ? member->last_message :
								      member->last_receive;
	uint64_t pause = send->head.time - busy;
	/* The last send before a pause is read from a direct queue only after it. */
	bool after_pause =
		pause >= SHORTEST_PAUSE && (!record_has(&send->head, IS_DIRECT) ||
					    (route->unread >= 0 && route->last_received < busy));

	if (after_pause)
		member->last_pause = busy + pause / 2;
	remember(member, (struct message){ route->to->id, send->length, true, after_pause });
}

/* Requests are numbered from their queue's start, which tells how many went before the records. */
static uint32_t advance(uint32_t *last, uint32_t number, bool numbered)
{
	int32_t step = numbered ? (int32_t)(number - *last) : 1;

	if (step <= 0)
		return 0;
	*last += step;
	return step;
}

static void count_bytes(struct jobs *jobs, struct member *member, const struct qp *qp,
			struct qp_use *use, const ibv_post_send_event *send)
{
	uint64_t now = send->head.time;

	if (!use->first_use) {
		use->first_use = now;
		use->device = device_load(jobs, object_context(&qp->object));
	}
	if (use->device) {
		use->device->bytes += send->length;
		use->device->first_use = use->device->first_use ?: now;
		use->device->last_use = now;
	}
	if (send->length > mtu_bytes(qp->attributes.path_mtu)) {
		use->long_bytes += send->length;
		use->long_requests++;
	}
	member->sends++;
	member->first_send = member->first_send ?: now;
}

/* A read's bytes come from the peer. */
static void move_bytes(struct route *route, const ibv_post_send_event *send)
{
	bool is_read = wr_is_read(send->opcode);
	struct member *source = is_read ? route->to : route->from;
	struct member *sink = is_read ? route->from : route->to;

	(is_read && route->back ? route->back : route)->bytes += send->length;
	if (source)
		source->bytes += send->length;
	if (sink)
		sink->received_bytes += send->length;
}

static void enter_window(struct member *member, const struct record *record)
{
	if (member->in_window || record->replay & REPLAY_OUT_OF_TURN)
		return;
	member->in_window = true;
	if (member->wrapped || !member->job->window_start)
		restart_window(member->job, record->time);
}

/*
 * UCX goes on sending in a job that hangs: empty writes to keep connections alive, and datagrams
 * that a rank which does not poll has not acknowledged.
 */
static bool is_housekeeping(const struct member *member, const struct qp *qp, bool empty)
{
	return empty || (member->uses_connections && !qp_type_is(qp->type, QP_RELIABLE) &&
			 qp_type_is(qp->type, QP_DATAGRAM));
}

static void take_send(struct jobs *jobs, struct member *member, const struct qp *restrict qp,
		      const ibv_post_send_event *restrict send)
{
	struct qp_use *use = use_of(qp);
	bool addressed = qp_type_is(qp->type, QP_ADDRESSED);
	bool takes_receive = wr_is(send->opcode, WR_TAKES_RECEIVE);
	uint32_t requests = advance(&use->last_send, send->number,
				    !addressed && record_has(&send->head, HAS_NUMBER));
	struct job *job = member->job;
	uint64_t now = send->head.time;

	if (wr_is(send->opcode, WR_LOCAL))
		return;

	struct route *route =
		addressed ? addressed_route(member, qp, send) : connected_route(member, qp, use);

	count_bytes(jobs, member, qp, use, send);
	move_bytes(route, send);
	if (is_housekeeping(member, qp, !send->length && !takes_receive))
		return;
	member->uses_connections |= qp_type_is(qp->type, QP_RELIABLE);
	member->last_place = place_of(&send->head);
	member->sending_thread = send->head.tid;
	if (takes_receive && !job->has_messages)
		begin_messages(job);

	/* In a job that sends no messages, each write stands for one. */
	bool is_message = takes_receive || !job->has_messages;

	if (joins_members(route)) {
		enter_window(member, &send->head);
		watch_send(member, route, takes_receive, now);
		add_to_route(route, requests, is_message);
		if (is_message && !(send->head.replay & REPLAY_OUT_OF_TURN))
			remember_send(member, route, send);
		route->unread += takes_receive && !addressed;
		/* A write arrives without a completion. */
		if (!takes_receive && !wr_is(send->opcode, WR_FETCHES) && !job->has_messages)
			remember(route->to, (struct message){ member->id, send->length });
	}
	if (is_message)
		route->last_message = member->last_message = now;
	route->last_post = member->last_send = now;
	/* A datagram that nobody takes is no progress. */
	if (qp_type_is(qp->type, QP_RELIABLE) || !route->to || !member->last_receive)
		job->last_progress = member->last_progress = now;
}

void jobs_take_send(struct jobs *jobs, struct qp *qp, const struct record *record)
{
	struct member *member = member_of(qp->object.process);

	if (member && member->process)
		take_send(jobs, member, qp, (const void *)record);
}

void take_receive(struct member *member, const struct step *step)
{
	const completion_event *completion = (const void *)step->record;
	const struct qp *qp = step->qp;
	struct qp_use *use = use_of(qp);
	struct route *out = qp_is_connected_type(qp) ? connected_route(member, qp, use) : NULL;
	uint64_t now = step->record->time;

	if (out ? !out->to : !member->last_in)
		member->received_bytes += completion->byte_len;
	if (is_housekeeping(member, qp, false))
		return;
	if (out && joins_members(out)) {
		struct route *in = out->back;

		if (!member->job->has_messages)
			begin_messages(member->job);
		in->last_received = now;
		if (in->unread > 0 || ((in->from->in_window || !in->from->wrapped) &&
				       record_has(step->record, IS_DIRECT)))
			in->unread--;
		in->delivered += advance(&use->last_receive, completion->number,
					 !qp->srq && record_has(step->record, HAS_NUMBER));
		if (!qp->srq && in->from->wrapped && in->delivered > in->messages)
			add_to_route(in, 0, in->delivered - in->messages);
	}
	if (!out || joins_members(out))
		remember(member, (struct message){ out ? out->to->id : 0, completion->byte_len });
	if (member->last_in)
		watch_receive(member, now);
	member->job->last_progress = member->last_progress = member->last_receive = now;
}
