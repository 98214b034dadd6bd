// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/param.h>

#include "table.h"

#define HISTORY_BUDGET ((size_t)3 * 1024 * 1024)
#define COMMAND_BUDGET ((size_t)4 * 1024 * 1024)
#define HELD_BUDGET ((size_t)4 * 1024 * 1024)

/* No sender gives up on an answer this soon, so a repeat within it is the capture's doing. */
#define COPY_WINDOW_NS 20000
/* Longer than any path delays one packet behind another, and shorter than usual ACK timeouts. */
#define LONGEST_REORDERING_NS (10 * MILLISECOND)

struct flows *flows_new(const struct flows_client *client)
{
	struct flows *flows = allocate(sizeof(*flows));

	flows->client = *client;
	flows->history.left = HISTORY_BUDGET;
	flows->held.left = HELD_BUDGET;
	flows->commands.left = COMMAND_BUDGET;
	TAILQ_INIT(&flows->by_use);
	return flows;
}

void account(struct place place, struct analysis *analysis)
{
	struct flow_counts *sent = &end_at(place)->sent;

	analysis->connection = &place.tracked->connection;
	analysis->sender = place.side;
	sent->gaps += !!(analysis->marks & MARK_GAP);
	sent->retransmissions += !!(analysis->marks & MARK_RETRANSMISSION);
	sent->duplicates += !!(analysis->marks & MARK_DUPLICATE);
	sent->reordered += !!(analysis->marks & MARK_REORDERED);
}

void note_advance(struct lateness *lateness, const struct packet *packet, bool after_gap)
{
	if (after_gap || !lateness->gap_time)
		lateness->gap_time = packet->frame->time;
	if (lateness->recovery == RECOVERY_RESENDING)
		lateness->recovery = RECOVERY_NONE;
	lateness->last_time = packet->frame->time;
	lateness->reordered = 0;
}

/* A sender makes no progress from the loss, or from its last packet, until it has caught up. */
static void count_resending(struct place place, struct lateness *lateness, uint64_t now,
			    bool fills_gap)
{
	uint64_t *counted_until = &place.tracked->resending_until;
	uint64_t start = fills_gap && lateness->recovery != RECOVERY_RESENDING ?
				 lateness->gap_time :
				 lateness->last_time;

	start = MAX(start, *counted_until);
	if (now - start < LONGEST_LATENCY_NS) {
		end_at(place)->sent.resending_ns += now - start;
		*counted_until = now;
	}
	lateness->last_time = now;
}

void mark_late(struct place place, struct lateness *lateness, const struct packet *packet,
	       bool is_new, struct analysis *analysis)
{
	struct flow_counts *sent = &end_at(place)->sent;
	bool timed_out = packet->frame->time > lateness->gap_time + LONGEST_REORDERING_NS;

	if (is_new && !lateness->recovery && !timed_out) {
		analysis->marks |= MARK_REORDERED;
		lateness->reordered++;
		return;
	}
	analysis->marks |= MARK_RETRANSMISSION;
	count_resending(place, lateness, packet->frame->time, is_new || lateness->reordered);
	lateness->recovery = RECOVERY_RESENDING;

	/* A repeat shows that the late packets just before it began the same resend. */
	if (!is_new) {
		sent->reordered -= lateness->reordered;
		sent->retransmissions += lateness->reordered;
	}
	lateness->reordered = 0;
}

void count_bytes(struct flow_counts *sent, const struct packet *packet)
{
	if (!packet->payload.length)
		return;
	if (!sent->bytes)
		sent->first_time = packet->frame->time;
	sent->last_time = packet->frame->time;
	sent->bytes += packet->payload.length;
}

void latency_add(struct latency *latency, uint64_t sample)
{
	if (sample > LONGEST_LATENCY_NS) {
		latency->clocks_differ = true;
		return;
	}
	if (!latency->samples++ || sample < latency->least)
		latency->least = sample;
	if (sample > latency->most)
		latency->most = sample;
	latency->total += sample;
}

void await_ack(struct flows *flows, struct sender *sender, struct request request)
{
	if (!sender->pending.count)
		sender->waiting_since = request.time;
	pending_add(&sender->pending, request, &flows->history);
}

bool take_ack(struct sender *sender, uint32_t psn, uint64_t *sent)
{
	unsigned int before = sender->pending.count;
	bool is_exact = pending_answer(&sender->pending, psn, sent);

	if (sender->pending.count && sender->pending.count < before)
		sender->waiting_since = pending_oldest(&sender->pending)->time;
	return is_exact;
}

void measure_latency(struct place requester, uint32_t psn, uint64_t time, struct analysis *analysis)
{
	uint64_t sent;

	if (!take_ack(sender_at(requester), psn, &sent))
		return;
	latency_add(&end_at(requester)->sent.latency, time - sent);
	analysis->has_latency = time - sent <= LONGEST_LATENCY_NS;
	analysis->latency = time - sent;
}

uint64_t capture_point_of(const struct packet *packet)
{
	return (uint64_t)packet->frame->interface << 32 | packet->tap;
}

bool is_second_copy(struct place place, const struct packet *packet, uint64_t identity)
{
	struct sender *sender = sender_at(place);
	bool copy = identity == sender->last_identity &&
		    (packet->frame->time - sender->last_time < COPY_WINDOW_NS ||
		     capture_point_of(packet) != sender->capture_point);

	sender->last_identity = identity;
	sender->last_time = packet->frame->time;
	return copy;
}

void flows_add(struct flows *flows, const struct frame *frame)
{
	struct analysis analysis = { .source_qp = QP_UNKNOWN };
	struct packet packet;

	flows->now = frame->time;
	packet_parse(&packet, frame);
	if (packet.protocol == PROTOCOL_OTHER)
		return;
	if (packet.protocol == PROTOCOL_TCP) {
		follow_tcp(flows, &packet);
		return;
	}

	struct key key = transport_key(&packet);

	/* The bucket comes from memory while the ICRC is computed. */
	table_prefetch(flows, &key);
	if (!flows->client.skip_crcs)
		packet.crc = packet_check_icrc(&packet);
	flows->seen_good_crc |= packet.crc == CHECK_OK;
	if (packet.headers & HEADER_BTH)
		follow_transport(flows, &key, &packet, &analysis);
	flows->client.packet(flows->client.context, &packet, &analysis);
}

uint64_t flows_evicted(const struct flows *flows)
{
	return flows->evicted;
}

static int by_first_frame(const void *a, const void *b)
{
	uint64_t first = (*(struct tracked *const *)a)->connection.first_frame;
	uint64_t second = (*(struct tracked *const *)b)->connection.first_frame;

	return (first > second) - (first < second);
}

void flows_finish(struct flows *flows)
{
	struct tracked **all = allocate((flows->count + 1) * sizeof(struct tracked *));
	size_t count = 0;

	for (struct tracked *at = TAILQ_FIRST(&flows->by_use); at; at = TAILQ_NEXT(at, by_use))
		all[count++] = at;
	qsort(all, count, sizeof(struct tracked *), by_first_frame);

	/* The last packets come before the first summary. */
	for (size_t i = 0; i < count; i++) {
		if (all[i]->connection.protocol == PROTOCOL_IWARP)
			flush_tcp(flows, all[i]);
	}
	for (size_t i = 0; i < count; i++)
		table_finish(flows, all[i]);
	free(all);
	free(flows->spare);
	free(flows);
}
