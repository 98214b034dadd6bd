// SPDX-License-Identifier: MIT
/*
 * A packet names only the QP that it goes to. Which two QPs are connected is learnt from the CM's
 * messages or, failing those, from a response that fits the requests of one QP and no other.
 */
#include <sys/param.h>

#include "table.h"

/* How far before the first request seen a NAK may point, since it names what was lost. */
#define NAK_REACH 256
#define WIDEST_WINDOW 65536U
#define SMALLEST_MTU 256
/* Thousands of QPs in step could make pairing quadratic, so it is rationed, in candidates. */
#define PAIRING_ALLOWANCE 32
#define MOST_PAIRING_DEBT 20000000

enum fit {
	FIT_NONE,
	FIT_ITSELF, /* a QP may be connected to itself, but seldom is */
	FIT_NEARLY,
	FIT_PSN,
	FIT_PSN_AND_PORT, /* adapters derive the UDP source port from both QP numbers */
};

static enum fit fit_of(struct place requester, struct place responder, const struct packet *packet)
{
	const struct sender *sender = sender_at(requester);
	const struct sequence *requests = &sender->requests;
	int32_t behind = psn_distance(requests->highest, packet->bth.psn);
	int32_t window = (int32_t)MIN(requests->span, WIDEST_WINDOW);
	uint32_t own_qp = end_at(requester)->qp;
	uint32_t responder_qp = end_at(responder)->qp;
	bool nak = packet_has_ack(packet, ACK_NAK) && packet->ext.ack_code == NAK_SEQUENCE_ERROR;
	bool within =
		behind <= window && -behind <= (int32_t)(requests->read_length / SMALLEST_MTU);

	if (!within && !(nak && behind >= -1 && behind <= window + NAK_REACH))
		return FIT_NONE;
	if ((own_qp != QP_UNKNOWN && own_qp != packet->bth.dest_qp) ||
	    (responder_qp != QP_UNKNOWN && responder_qp != end_at(opposite(requester))->qp))
		return FIT_NONE;
	if (requester.tracked == responder.tracked && requester.side == responder.side)
		return FIT_ITSELF;
	if (!within)
		return FIT_NEARLY;
	return sender->source_port == packet->source_port ? FIT_PSN_AND_PORT : FIT_PSN;
}

static struct place find_requester(struct flows *flows, struct place responder,
				   const struct packet *packet)
{
	struct key key = key_at(opposite(responder), key_id(KEY_UNPAIRED, 0));
	struct place best = { 0 };
	enum fit best_fit = FIT_NONE;

	for (struct link *link = table_first(flows, &key); link; link = table_next(link, &key)) {
		struct place candidate = { link->tracked, link->side };
		enum fit fit = fit_of(candidate, responder, packet);

		flows->pairing_debt++;
		if (fit > best_fit)
			best = candidate;
		else if (fit == best_fit)
			best.tracked = NULL;
		best_fit = MAX(best_fit, fit);
		if (best_fit == FIT_PSN_AND_PORT && !best.tracked)
			break;
	}
	return best;
}

static void set_paired(struct tracked *tracked)
{
	tracked->paired = true;
	for (unsigned int side = 0; side < 2; side++)
		table_unlink((struct place){ tracked, side }, LINK_FOR_PAIRING);
}

static void merge_ports(struct place to, struct place from)
{
	struct connection *kept = &to.tracked->connection;
	const struct connection *dropped = &from.tracked->connection;

	for (unsigned int side = 0; side < 2; side++) {
		struct flow_end *end = &kept->ends[side ^ to.side];

		end->port = end->port ?: dropped->ends[side ^ from.side].port;
	}
}

/* Moves an end that has sent into the place of one that has not, and drops what it came from. */
static void move_end(struct flows *flows, struct place to, struct place from)
{
	struct connection *kept = &to.tracked->connection;
	const struct connection *dropped = &from.tracked->connection;
	struct sender unused = *sender_at(to);

	*sender_at(to) = *sender_at(from);
	*sender_at(from) = unused;
	end_at(to)->sent = end_at(from)->sent;
	table_link(flows, to, LINK_FOR_DATA, from.tracked->links[from.side][LINK_FOR_DATA].id);

	to.tracked->mtu = MAX(to.tracked->mtu, from.tracked->mtu);
	kept->state = MAX(kept->state, dropped->state);
	kept->selected |= dropped->selected;
	merge_storage(flows, to, from);
	merge_ports(to, from);
	if (dropped->first_frame < kept->first_frame) {
		kept->first_frame = dropped->first_frame;
		kept->first_time = dropped->first_time;
	}
	table_touch(flows, to.tracked, dropped->last_time);
	table_remove(flows, from.tracked);
}

/* Inlined, this would be taken for a rare path, and its copies compiled for size. */
__attribute__((noinline)) struct place pair(struct flows *flows, struct place responder,
					    const struct packet *packet)
{
	uint32_t attempts = ++sender_at(responder)->pairing_attempts;

	/*
	 * The search is long where many QPs are unpaired, so a hopeless one tries ever less often.
	 */
	if (attempts > 16 && !powerof2(attempts) && attempts % 251)
		return responder;
	flows->pairing_debt = MAX(flows->pairing_debt - PAIRING_ALLOWANCE, 0);
	if (flows->pairing_debt > MOST_PAIRING_DEBT)
		return responder;

	struct place requester = find_requester(flows, responder, packet);

	if (!requester.tracked)
		return responder;
	end_at(requester)->qp = packet->bth.dest_qp;
	set_paired(requester.tracked);
	if (requester.tracked == responder.tracked) {
		requester.tracked->connection.looped = requester.side == responder.side;
		return responder;
	}
	move_end(flows, opposite(requester), responder);
	return opposite(requester);
}

/* A REQ or a REP gives its sender's QP. Whatever had that number before is over. */
static void claim_qp(struct flows *flows, struct place place, const struct key *sent_with,
		     const struct cm *cm)
{
	struct key key = key_reversed(sent_with, KEY_QP, cm->qp);
	struct place old = table_find(flows, &key);

	if (old.tracked && old.tracked != place.tracked)
		table_finish(flows, old.tracked);
	end_at(place)->qp = cm->qp;
	table_link(flows, opposite(place), LINK_FOR_DATA, key.id);
	table_link(flows, place, LINK_FOR_CM, sent_with->id);
}

static struct place find_by_ids(struct flows *flows, const struct key *key, const struct cm *cm)
{
	struct key reversed = key_reversed(key, KEY_CM, cm->remote_id);
	struct place place = table_find(flows, &reversed);

	return place.tracked ? opposite(place) : table_find(flows, key);
}

static struct place follow_request(struct flows *flows, const struct key *key,
				   const struct packet *packet)
{
	const struct cm *cm = &packet->mad.cm;
	struct place place = table_find(flows, key);

	if (place.tracked && end_at(place)->qp == cm->qp &&
	    place.tracked->connection.state < CONNECTION_REJECTED)
		return place; /* sent again */
	if (place.tracked)
		table_finish(flows, place.tracked);
	place = table_add(flows, key, packet);
	place.tracked->connection.service = cm->service;
	place.tracked->connection.state = CONNECTION_REQUESTED;
	place.tracked->mtu = cm->mtu;
	if (cm->has_addresses) {
		struct connection *connection = &place.tracked->connection;

		connection->ends[0].port = cm->source_port;
		connection->ends[1].port = cm->destination_port;
		connection->application = parse_storage_request(
			cm->private_data, cm->destination_port, &connection->queue);
	}
	claim_qp(flows, place, key, cm);
	return place;
}

void follow_cm(struct flows *flows, const struct packet *packet, struct analysis *analysis)
{
	const struct cm *cm = &packet->mad.cm;
	enum cm_message message = packet->mad.attribute;
	struct key key = key_for(packet, KEY_CM, cm->local_id);

	if (message == CM_SIDR_REQ || message == CM_SIDR_REP)
		return;

	struct place place = message == CM_REQ ? follow_request(flows, &key, packet) :
						 find_by_ids(flows, &key, cm);

	if (!place.tracked)
		return;

	struct connection *connection = &place.tracked->connection;

	if (message == CM_REP && !place.tracked->paired) {
		claim_qp(flows, place, &key, cm);
		set_paired(place.tracked);
	}
	if (message == CM_REP || message == CM_RTU)
		connection->state = MAX(connection->state, CONNECTION_ESTABLISHED);
	else if (message == CM_REJ)
		connection->state = CONNECTION_REJECTED;
	else if (message == CM_DREQ || message == CM_DREP)
		connection->state = CONNECTION_CLOSED;
	table_touch(flows, place.tracked, packet->frame->time);
	account(place, analysis);
}
