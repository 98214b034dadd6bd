// SPDX-License-Identifier: MIT
/* Follows the PSNs of InfiniBand's transport: IBA volume 1, 9.7. */
#include <sys/param.h>

#include "table.h"

#define SMALLEST_MTU 256U
#define LARGEST_MTU 4096U

/* A PSN further off than this is taken for a new connection on the same QP number. */
#define FURTHEST_BACK (1 << 16)
#define FURTHEST_AHEAD (1 << 18)

/* The PSNs that a request takes: one, but for a read one for each response. */
static uint32_t psns_taken(uint32_t read_length, uint32_t mtu)
{
	return read_length ? (read_length - 1) / mtu + 1 : 1;
}

/*
 * How many PSNs were skipped before this one; negative if it is behind the next expected. After a
 * read whose MTU is not known yet, any MTU's PSN may be the next.
 */
static int32_t psns_skipped(const struct sequence *requests, uint32_t psn, uint32_t mtu)
{
	int32_t ahead = psn_distance(psn, requests->highest);

	if (!mtu) {
		mtu = SMALLEST_MTU;
		while (mtu < LARGEST_MTU && (int32_t)psns_taken(requests->read_length, mtu) > ahead)
			mtu *= 2;
	}
	return ahead - (int32_t)psns_taken(requests->read_length, mtu);
}

static bool is_request(const struct packet *packet)
{
	enum operation operation = packet->opcode.operation;

	return operation != OPERATION_NONE && operation != OPERATION_CNP &&
	       !operation_is_response(operation);
}

static struct place other_end(struct place place)
{
	return place.tracked->connection.looped ? place : opposite(place);
}

static void mark_gap(struct analysis *analysis, int32_t missing)
{
	if (missing <= 0)
		return;
	analysis->marks |= MARK_GAP;
	analysis->missing = missing;
}

static void count_payload(struct place place, const struct packet *packet)
{
	struct flow_counts *sent = &end_at(place)->sent;

	count_bytes(sent, packet);
	sent->messages += packet->opcode.last && is_request(packet);
}

/* Marks a packet that is behind its sequence. Returns whether its sender really sent it anew. */
static bool go_back(struct place place, struct sequence *sequence, const struct packet *packet,
		    bool fresh, struct analysis *analysis)
{
	if (fresh)
		count_payload(place, packet);
	if (!fresh && capture_point_of(packet) != sender_at(place)->capture_point) {
		analysis->marks |= MARK_DUPLICATE;
		return false;
	}
	/* UC never sends anything again: the network has repeated or delayed this. */
	if (place.tracked->connection.service != SERVICE_UC)
		mark_late(place, &sequence->lateness, packet, fresh, analysis);
	else
		analysis->marks |= fresh ? MARK_REORDERED : MARK_DUPLICATE;
	return true;
}

static void follow_request(struct flows *flows, struct place place, const struct packet *packet,
			   struct analysis *analysis)
{
	struct sender *sender = sender_at(place);
	struct sequence *requests = &sender->requests;
	uint32_t mtu = place.tracked->mtu;
	uint32_t psn = packet->bth.psn;
	bool is_read = packet->opcode.operation == OPERATION_READ_REQUEST;
	uint32_t read_length = is_read ? packet->ext.dma_length : 0;
	int32_t skipped = requests->started ? psns_skipped(requests, psn, mtu) : 0;

	if (skipped >= 0) {
		/* Without its length, there is no telling where a read's PSNs end. */
		if (requests->open_ended)
			skipped = 0;
		mark_gap(analysis, skipped);
		note_advance(&requests->lateness, packet, skipped);
		sequence_advance(requests, psn, skipped, &flows->history);
		requests->read_length = read_length;
		requests->open_ended = is_read && !(packet->headers & HEADER_RETH);
		sender->capture_point = capture_point_of(packet);
		count_payload(place, packet);
	} else {
		uint32_t count = psns_taken(read_length, mtu ? mtu : LARGEST_MTU);
		bool fresh = sequence_revisit(requests, psn, count, &flows->history);

		if (!go_back(place, requests, packet, fresh, analysis))
			return;
		if (is_read && (analysis->marks & MARK_RETRANSMISSION))
			sender_at(other_end(place))->responses.lateness.recovery = RECOVERY_ASKED;
		if (!fresh && !is_read && sender->has_acknowledged &&
		    psn_distance(psn, sender->acknowledged) <= 0)
			analysis->marks |= MARK_DUPLICATE;
	}

	if (place.tracked->connection.service == SERVICE_UC)
		return;
	if (packet->opcode.last || packet->bth.ack_request)
		await_ack(flows, sender, (struct request){ packet->frame->time, psn, is_read });
	sender->source_port = packet->source_port;
	if (!place.tracked->paired && !place.tracked->links[place.side][LINK_FOR_PAIRING].tracked)
		table_link(flows, place, LINK_FOR_PAIRING, key_id(KEY_UNPAIRED, 0));
}

/* Responses share their PSNs with other requests, so a step in them is not always a gap. */
static int32_t responses_missing(struct place place, const struct packet *packet)
{
	const struct sender *responder = sender_at(place);
	uint32_t psn = packet->bth.psn;

	if (responder->inside_response)
		return psn_distance(psn, responder->responses.highest) - 1;

	const struct request *read =
		pending_read_before(&sender_at(other_end(place))->pending, psn);

	if (read && (!responder->responses.started ||
		     psn_distance(read->psn, responder->responses.highest) > 0))
		return psn_distance(psn, read->psn);
	return 0;
}

static void follow_read_response(struct flows *flows, struct place place,
				 const struct packet *packet, struct analysis *analysis)
{
	struct sender *responder = sender_at(place);
	struct sequence *responses = &responder->responses;
	uint32_t psn = packet->bth.psn;
	int32_t ahead = responses->started ? psn_distance(psn, responses->highest) : 1;

	if (ahead <= 0 && ahead >= -FURTHEST_BACK) {
		go_back(place, responses, packet,
			sequence_revisit(responses, psn, 1, &flows->history), analysis);
		return;
	}
	/* Other requests may have taken the PSNs most of the way round since the last read. */
	if (ahead <= 0) {
		sequence_free(responses, &flows->history);
		*responses = (struct sequence){ 0 };
		ahead = 1;
	}
	mark_gap(analysis, responses_missing(place, packet));
	note_advance(&responses->lateness, packet, analysis->marks & MARK_GAP);
	sequence_advance(responses, psn, ahead - 1, &flows->history);
	responder->inside_response = !packet->opcode.last;
	responder->capture_point = capture_point_of(packet);
	count_payload(place, packet);
}

static void follow_response(struct flows *flows, struct place place, const struct packet *packet,
			    struct analysis *analysis)
{
	struct place requester = other_end(place);
	struct sender *waiting = sender_at(requester);
	struct flow_counts *sent = &end_at(place)->sent;
	bool nak = packet_has_ack(packet, ACK_NAK);
	bool rnr = packet_has_ack(packet, ACK_RNR);
	/* A refusal acknowledges what came before the PSN that it names. */
	uint32_t acknowledged = packet->bth.psn - (nak || rnr);

	if (packet->opcode.operation == OPERATION_READ_RESPONSE)
		follow_read_response(flows, place, packet, analysis);
	if (packet->opcode.operation == OPERATION_ACKNOWLEDGE && !(packet->headers & HEADER_AETH))
		return; /* cut off, so it may be a refusal */
	sent->naks += nak;
	sent->rnrs += rnr;
	if (nak || rnr)
		waiting->requests.lateness.recovery = RECOVERY_ASKED;
	else
		measure_latency(requester, acknowledged, packet->frame->time, analysis);
	/* A request that is refused for good has had its answer, and those after it get none. */
	if (nak && packet->ext.ack_code != NAK_SEQUENCE_ERROR)
		waiting->pending.count = 0;
	else if (nak || rnr)
		take_ack(waiting, acknowledged, &(uint64_t){ 0 });
	if (!waiting->has_acknowledged || psn_distance(acknowledged, waiting->acknowledged) > 0)
		waiting->acknowledged = acknowledged;
	waiting->has_acknowledged = true;
}

/* Every packet of a message but the last is as long as the path allows. */
static void learn_mtu(struct tracked *tracked, const struct packet *packet)
{
	size_t length = packet->payload.length;

	if (!packet->opcode.last && length >= SMALLEST_MTU && length <= LARGEST_MTU &&
	    powerof2(length))
		tracked->mtu = length;
}

static bool is_restart(struct place place, const struct packet *packet)
{
	const struct sequence *requests = &sender_at(place)->requests;
	uint32_t psn = packet->bth.psn;

	if (!is_request(packet) || !requests->started)
		return false;
	/* A retry may go back as far as the oldest read, however long that is. */
	if (psn_distance(psn, requests->highest) < -FURTHEST_BACK)
		return !sender_at(place)->has_acknowledged ||
		       psn_distance(psn, sender_at(place)->acknowledged) < -FURTHEST_BACK ||
		       psn_distance(sender_at(place)->acknowledged, requests->highest) > 0;
	return psns_skipped(requests, psn, place.tracked->mtu) > FURTHEST_AHEAD;
}

static uint64_t identity_of(const struct packet *packet)
{
	uint32_t icrc = 0;

	if (packet->icrc)
		memcpy(&icrc, packet->icrc, sizeof(icrc));
	/* The ICRC covers IPv4's identification. The opcode is offset so that this is never 0. */
	return (uint64_t)icrc << 32 | (uint32_t)(packet->bth.opcode + 1) << 24 | packet->bth.psn;
}

static struct place follow_connected(struct flows *flows, struct place place,
				     const struct packet *packet, struct analysis *analysis)
{
	struct connection *connection = &place.tracked->connection;

	if (packet->opcode.operation == OPERATION_CNP) {
		end_at(place)->sent.cnps++;
		return place;
	}
	if (!packet->opcode.name)
		return place;
	connection->service = opcode_service(packet->bth.opcode);
	if (is_second_copy(place, packet, identity_of(packet))) {
		analysis->marks |= MARK_DUPLICATE;
		return place;
	}
	if (!is_request(packet) && !place.tracked->paired)
		place = pair(flows, place, packet);
	/* What the other end sends next may be in answer to this, however soon it comes. */
	sender_at(opposite(place))->last_identity = 0;
	learn_mtu(place.tracked, packet);
	if (!is_request(packet)) {
		follow_response(flows, place, packet, analysis);
		return place;
	}

	uint64_t counted = end_at(place)->sent.bytes;

	follow_request(flows, place, packet, analysis);
	if (packet->opcode.operation == OPERATION_SEND && packet->opcode.first)
		follow_storage(flows, place, packet, end_at(place)->sent.bytes != counted,
			       analysis);
	else if (packet->opcode.operation == OPERATION_WRITE && packet->opcode.first)
		follow_storage_write(place, packet);
	return place;
}

/*
 * The receiver throws a damaged packet away, and any of its fields may be wrong. But if no ICRC has
 * been right, the capture was more likely edited or made up, and its headers are all there is.
 */
static bool is_damaged(const struct flows *flows, const struct packet *packet)
{
	return packet->malformed || (packet->crc == CHECK_BAD && flows->seen_good_crc);
}

/* A damaged packet with just the expected PSN leaves no gap, but only its good copy is counted. */
static void follow_damaged(struct flows *flows, struct place place, const struct packet *packet)
{
	struct sequence *requests = &sender_at(place)->requests;

	if (is_request(packet))
		requests->lateness.recovery = RECOVERY_ASKED;
	if (!is_request(packet) || packet->opcode.operation == OPERATION_READ_REQUEST ||
	    !requests->started || psns_skipped(requests, packet->bth.psn, place.tracked->mtu))
		return;
	sequence_advance(requests, packet->bth.psn, 0, &flows->history);
	sequence_discount(requests, &flows->history);
}

static struct place start(struct flows *flows, const struct key *key, const struct packet *packet)
{
	struct place place = table_add(flows, key, packet);

	end_at(opposite(place))->qp = packet->bth.dest_qp;
	if (packet->headers & HEADER_DETH)
		end_at(place)->qp = packet->ext.src_qp;
	table_link(flows, place, LINK_FOR_DATA, key->id);
	return place;
}

static bool is_datagram(const struct packet *packet)
{
	enum service service = opcode_service(packet->bth.opcode);

	return service == SERVICE_UD || service == SERVICE_RD;
}

/* A key that comes back through memory is read just after it was stored, which stalls. */
__attribute__((flatten)) struct key transport_key(const struct packet *packet)
{
	uint64_t qp = packet->bth.dest_qp;

	if (is_datagram(packet))
		return key_for(packet, KEY_DATAGRAM, qp << 24 | packet->ext.src_qp);
	return key_for(packet, KEY_QP, qp);
}

void follow_transport(struct flows *flows, const struct key *key, const struct packet *packet,
		      struct analysis *analysis)
{
	bool datagram = is_datagram(packet);
	bool damaged = is_damaged(flows, packet);

	if (packet->headers & HEADER_DETH)
		analysis->source_qp = packet->ext.src_qp;
	if (opcode_service(packet->bth.opcode) == SERVICE_UD && packet->bth.dest_qp <= QP_GSI) {
		if ((packet->headers & HEADER_MAD) && packet->mad.cm.complete && !damaged)
			follow_cm(flows, packet, analysis);
		return;
	}

	struct place place = table_find(flows, key);

	if (place.tracked && !datagram && !damaged && is_restart(place, packet)) {
		table_finish(flows, place.tracked);
		place.tracked = NULL;
		analysis->marks |= MARK_RESTART;
	}
	if (!place.tracked && (damaged || !packet->opcode.name))
		return;
	if (!place.tracked)
		place = start(flows, key, packet);
	table_touch(flows, place.tracked, packet->frame->time);
	if (!end_at(place)->sent.packets++)
		sender_at(place)->capture_point = capture_point_of(packet);
	end_at(place)->sent.bad_crcs += packet->crc == CHECK_BAD;
	end_at(place)->sent.congested += packet_met_congestion(packet);

	if (damaged)
		follow_damaged(flows, place, packet);
	else if (datagram)
		count_payload(place, packet);
	else
		place = follow_connected(flows, place, packet, analysis);
	analysis->source_qp = end_at(place)->qp;
	account(place, analysis);
}
