#include <stdlib.h>

#include "table.h"

#define HISTORY_BUDGET ((size_t)3 * 1024 * 1024)
#define HELD_BUDGET ((size_t)4 * 1024 * 1024)

/* No sender gives up on an answer this soon, so a repeat within it is the capture's doing. */
#define COPY_WINDOW_NS 20000
/* Longer than any path delays one packet behind another, and shorter than usual ACK timeouts. */
#define LONGEST_REORDERING_NS (10 * MILLISECOND)
/* Longer than any retry lasts: the two times must be from different clocks. */
#define LONGEST_LATENCY_NS (3600 * SECOND)

struct flows *flows_new(const struct flows_client *client)
{
	struct flows *flows = allocate(sizeof(*flows));

	flows->client = *client;
	flows->history.left = HISTORY_BUDGET;
	flows->held.left = HELD_BUDGET;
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
	lateness->reordered = 0;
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
	lateness->recovery = RECOVERY_RESENDING;

	/* A repeat shows that the late packets just before it began the same resend. */
	if (!is_new) {
		sent->reordered -= lateness->reordered;
		sent->retransmissions += lateness->reordered;
	}
	lateness->reordered = 0;
}

void measure_latency(struct place requester, uint32_t psn, uint64_t time, struct analysis *analysis)
{
	struct latency *latency = &end_at(requester)->sent.latency;
	uint64_t sent;

	if (!pending_answer(&sender_at(requester)->pending, psn, &sent))
		return;
	if (time - sent > LONGEST_LATENCY_NS) {
		latency->clocks_differ = true;
		return;
	}
	analysis->has_latency = true;
	analysis->latency = time - sent;
	if (!latency->samples++ || analysis->latency < latency->least)
		latency->least = analysis->latency;
	if (analysis->latency > latency->most)
		latency->most = analysis->latency;
	latency->total += analysis->latency;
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

	packet_parse(&packet, frame);
	if (packet.protocol == PROTOCOL_OTHER)
		return;
	if (packet.protocol == PROTOCOL_TCP) {
		follow_tcp(flows, &packet);
		return;
	}
	if (!flows->client.skip_crcs)
		packet.crc = packet_check_icrc(&packet);
	flows->seen_good_crc |= packet.crc == CHECK_OK;
	if (packet.headers & HEADER_BTH)
		follow_transport(flows, &packet, &analysis);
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
	free(flows);
}
