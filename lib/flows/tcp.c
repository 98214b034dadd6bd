// SPDX-License-Identifier: MIT
/* Puts the TCP segments of an iWARP connection in order, and hands their bytes to MPA. */
#include <stdlib.h>

#include "table.h"
#include "wire/mpa.h"

/* So many acknowledgements that stop at a gap ask for a retransmission: RFC 5681, 3.2. */
#define DUPLICATE_ACK_THRESHOLD 3

/* A frame that came before its turn. */
struct held {
	struct held *next;
	uint32_t sequence;
	uint32_t end;
	struct frame frame;
	uint8_t data[];
};

struct tcp_sender {
	bool started;
	uint32_t next;	   /* the first byte that MPA has not had */
	uint32_t highest;  /* the end of the furthest segment seen */
	struct held *held; /* in order */
	struct held *last_held;
	unsigned int duplicate_acks;
	struct lateness lateness;
	struct mpa_stream stream;
};

static int32_t distance(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b);
}

static void give(struct flows *flows, struct place place, const struct packet *packet,
		 struct analysis *analysis)
{
	account(place, analysis);
	flows->client.packet(flows->client.context, packet, analysis);
	*analysis = (struct analysis){ .source_qp = QP_UNKNOWN };
}

static void follow_setup(struct flows *flows, struct place place, const struct packet *packet)
{
	const struct mpa *mpa = &packet->mpa;
	struct connection *connection = &place.tracked->connection;
	struct mpa_stream *own = &sender_at(place)->tcp->stream;
	struct mpa_stream *other = &sender_at(opposite(place))->tcp->stream;

	other->markers = mpa->markers;
	if (mpa->crc && !flows->client.skip_crcs) {
		own->checksummed = true;
		other->checksummed = true;
	}
	if (!mpa->reply)
		connection->application = parse_storage_request(
			packet->payload, packet->destination_port, &connection->queue);
	if (!mpa->reply)
		connection->state = CONNECTION_REQUESTED;
	else
		connection->state = mpa->rejected ? CONNECTION_REJECTED : CONNECTION_ESTABLISHED;
}

static void count_segment(struct flow_counts *sent, const struct packet *segment)
{
	sent->packets++;
	count_bytes(sent, segment);
	sent->messages += segment->opcode.last && !operation_is_response(segment->opcode.operation);
	sent->bad_crcs += segment->crc == CHECK_BAD;
}

/* Hands over the stream's next bytes. Returns whether they ended with the end of a frame. */
static bool consume(struct flows *flows, struct place place, const struct packet *carrier,
		    struct cursor bytes, struct analysis *analysis)
{
	struct tcp_sender *tcp = sender_at(place)->tcp;
	struct packet packet = *carrier;

	tcp->next += bytes.length;
	while (mpa_take(&tcp->stream, &bytes, &packet)) {
		place.tracked->tentative = false;
		if (packet.headers & HEADER_MPA)
			follow_setup(flows, place, &packet);
		else
			count_segment(&end_at(place)->sent, &packet);
		if (packet.opcode.operation == OPERATION_SEND && !packet.ddp.message_offset &&
		    packet.crc != CHECK_BAD)
			follow_storage(flows, place, &packet, true, analysis);
		else if (packet.opcode.operation == OPERATION_WRITE)
			follow_storage_write(place, &packet);
		give(flows, place, &packet, analysis);
		if (!bytes.length)
			return true;
		packet = *carrier;
	}
	return false;
}

/* Hands over whatever is new in a segment, and as missing any bytes before it. */
static bool consume_segment(struct flows *flows, struct place place, const struct packet *packet,
			    struct analysis *analysis)
{
	struct cursor bytes = packet->payload;
	int32_t ahead = distance(packet->tcp.sequence, sender_at(place)->tcp->next);

	if (ahead > 0)
		consume(flows, place, packet, cursor_over(NULL, 0, ahead), analysis);
	else
		cursor_advance(&bytes, -(int64_t)ahead);
	return consume(flows, place, packet, bytes, analysis);
}

/* Hands over the held segments that begin no later than `limit`, or that follow on from those. */
static void release(struct flows *flows, struct place place, uint32_t limit)
{
	struct tcp_sender *tcp = sender_at(place)->tcp;

	while (tcp->held && (distance(tcp->held->sequence, limit) <= 0 ||
			     distance(tcp->held->sequence, tcp->next) <= 0)) {
		struct held *held = tcp->held;
		struct analysis analysis = { .source_qp = QP_UNKNOWN };
		struct packet packet;

		tcp->held = held->next;
		packet_parse(&packet, &held->frame);
		consume_segment(flows, place, &packet, &analysis);
		budget_free(&flows->held, held, sizeof(*held) + held->frame.captured);
	}
}

static void release_all(struct flows *flows, struct place place)
{
	struct tcp_sender *tcp = sender_at(place)->tcp;

	while (tcp->held)
		release(flows, place, tcp->held->sequence);
}

static bool hold(struct flows *flows, struct tcp_sender *tcp, const struct packet *packet)
{
	const struct frame *frame = packet->frame;
	struct held *held = budget_allocate(&flows->held, sizeof(*held) + frame->captured);

	if (!held)
		return false;
	held->sequence = packet->tcp.sequence;
	held->end = held->sequence + packet->payload.length;
	held->frame = *frame;
	held->frame.data = memcpy(held->data, frame->data, frame->captured);
	held->frame.comment_length = 0;

	struct held **slot = &tcp->held;

	if (tcp->held && distance(held->sequence, tcp->last_held->sequence) >= 0)
		slot = &tcp->last_held->next;
	while (*slot && distance((*slot)->sequence, held->sequence) <= 0)
		slot = &(*slot)->next;
	held->next = *slot;
	*slot = held;
	if (!held->next)
		tcp->last_held = held;
	return true;
}

void flush_tcp(struct flows *flows, struct tracked *tracked)
{
	for (unsigned int side = 0; side < 2; side++)
		release_all(flows, (struct place){ tracked, side });
}

/* Whether a segment that is behind the furthest begins with a byte that was not seen before. */
static bool fills_gap(const struct tcp_sender *tcp, uint32_t sequence)
{
	for (const struct held *held = tcp->held; held; held = held->next) {
		if (distance(sequence, held->sequence) < 0)
			break;
		if (distance(sequence, held->end) < 0)
			return false;
	}
	return distance(sequence, tcp->next) >= 0;
}

static void follow_ack(struct tcp_sender *tcp, const struct packet *packet)
{
	if (!tcp->held || packet->tcp.acknowledged != tcp->next)
		tcp->duplicate_acks = 0;
	else if (!packet->payload.length && ++tcp->duplicate_acks >= DUPLICATE_ACK_THRESHOLD)
		tcp->lateness.recovery = RECOVERY_ASKED;
}

static void mark_segment(struct flows *flows, struct place place, const struct packet *packet,
			 struct analysis *analysis)
{
	struct sender *sender = sender_at(place);
	struct tcp_sender *tcp = sender->tcp;
	uint32_t end = packet->tcp.sequence + packet->payload.length;
	int32_t skipped = distance(packet->tcp.sequence, tcp->highest);
	bool copy = is_second_copy(place, packet, (uint64_t)packet->tcp.sequence << 32 | end);

	if (skipped > 0) {
		analysis->marks |= MARK_GAP;
		analysis->missing = skipped;
	} else if (skipped < 0 && (copy || capture_point_of(packet) != sender->capture_point)) {
		analysis->marks |= MARK_DUPLICATE;
		return;
	} else if (skipped == -1 && packet->payload.length == 1) {
		return; /* a keepalive */
	} else if (skipped < 0) {
		mark_late(place, &tcp->lateness, packet, fills_gap(tcp, packet->tcp.sequence),
			  analysis);
	}
	if (distance(end, tcp->highest) > 0) {
		note_advance(&tcp->lateness, packet, skipped > 0);
		tcp->highest = end;
		sender->capture_point = capture_point_of(packet);
	}
	await_ack(flows, sender, (struct request){ packet->frame->time, end & PSN_MASK });
}

/* Returns whether the client has now had all of it. */
static bool follow_data(struct flows *flows, struct place place, const struct packet *packet,
			struct analysis *analysis)
{
	struct tcp_sender *tcp = sender_at(place)->tcp;
	uint32_t sequence = packet->tcp.sequence;

	if (!tcp->started) {
		tcp->started = true;
		tcp->next = sequence;
		tcp->highest = sequence;
	}
	mark_segment(flows, place, packet, analysis);
	if (distance(sequence + packet->payload.length, tcp->next) <= 0)
		return false;

	bool early = distance(sequence, tcp->next) > 0;

	if (early && !hold(flows, tcp, packet)) {
		release(flows, place, sequence);
		early = false;
	}
	if (!early && consume_segment(flows, place, packet, analysis))
		return true;
	analysis->unfinished = true;
	return false;
}

static uint64_t ports(uint16_t source, uint16_t destination)
{
	return (uint64_t)source << 16 | destination;
}

static struct place recognise(struct flows *flows, const struct key *key,
			      const struct packet *packet)
{
	bool from_setup = mpa_begins_setup(packet->payload);
	bool checksummed = false;

	if (!from_setup && !mpa_recognise(packet->payload, &checksummed))
		return (struct place){ 0 };

	struct place place = table_add(flows, key, packet);
	struct tracked *tracked = place.tracked;

	tracked->connection.protocol = PROTOCOL_IWARP;
	tracked->connection.ends[0].qp = packet->source_port;
	tracked->connection.ends[1].qp = packet->destination_port;
	tracked->tentative = from_setup;
	for (unsigned int side = 0; side < 2; side++) {
		struct tcp_sender *tcp = allocate(sizeof(*tcp));

		tcp->stream.phase = from_setup ? MPA_SETUP : MPA_LOST;
		tcp->stream.checksummed = checksummed && !flows->client.skip_crcs;
		tracked->senders[side].tcp = tcp;
	}
	table_link(flows, place, LINK_FOR_DATA, key->id);
	table_link(flows, opposite(place), LINK_FOR_DATA,
		   key_id(KEY_TCP, ports(packet->destination_port, packet->source_port)));
	return place;
}

void follow_tcp(struct flows *flows, const struct packet *packet)
{
	struct key key =
		key_for(packet, KEY_TCP, ports(packet->source_port, packet->destination_port));
	struct place place = table_find(flows, &key);
	struct analysis analysis = { .source_qp = QP_UNKNOWN };
	uint8_t flags = packet->tcp.flags;

	if (place.tracked && (flags & TCP_FLAG_SYN)) {
		table_finish(flows, place.tracked);
		return;
	}
	if (!place.tracked)
		place = recognise(flows, &key, packet);
	if (!place.tracked)
		return;

	struct tracked *tracked = place.tracked;

	table_touch(flows, tracked, packet->frame->time);
	end_at(place)->sent.congested += packet_met_congestion(packet);
	if (flags & TCP_FLAG_ACK) {
		/* Bytes that the receiver has, and the capture has not, will never come. */
		release(flows, opposite(place), packet->tcp.acknowledged);
		follow_ack(sender_at(opposite(place))->tcp, packet);
		measure_latency(opposite(place), packet->tcp.acknowledged & PSN_MASK,
				packet->frame->time, &analysis);
	}

	bool given = packet->payload.length && follow_data(flows, place, packet, &analysis);

	if (tracked->tentative && sender_at(place)->tcp->stream.phase == MPA_LOST) {
		table_finish(flows, tracked);
		return;
	}
	if (!given)
		give(flows, place, packet, &analysis);
	release(flows, place, sender_at(place)->tcp->next);
	if ((flags & (TCP_FLAG_FIN | TCP_FLAG_RST)) &&
	    tracked->connection.state != CONNECTION_REJECTED)
		tracked->connection.state = CONNECTION_CLOSED;
}
