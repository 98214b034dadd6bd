// SPDX-License-Identifier: MIT
#include "direct.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/memory.h"
#include "ibvtrace/direct_ring.h"
#include "ibvtrace/mlx5_ring.h"
#include "ibvtrace/schema.h"

/* These keep a damaged segment, which can describe any rings, from taking long. */
#define MOST_BYTES (256UL << 20)
#define MOST_CQES 16384

struct queue {
	direct_queue_event event;
	uint8_t *bytes; /* a copy of its ring, or NULL */
	bool was_read;
};

struct sampling {
	struct process_memory memory;
	struct map queues;
	struct queue **all;
	size_t count;
	size_t bytes;
};

static struct queue *queue_of(const struct sampling *sampling, enum kind kind, uint32_t serial)
{
	return map_get(&sampling->queues, (uint64_t)kind << 32 | serial);
}

static void learn(struct sampling *sampling, const direct_queue_event *event)
{
	enum kind kind = event->qp ? KIND_QP : KIND_CQ;
	struct queue *queue = queue_of(sampling, kind, event->qp ?: event->cq);

	if (!queue) {
		queue = *APPEND(sampling->all, sampling->count) = allocate(sizeof(*queue));
		map_put(&sampling->queues, (uint64_t)kind << 32 | (event->qp ?: event->cq), queue);
	}
	if (event->head.time >= queue->event.head.time)
		queue->event = *event;
}

static void find_queues(struct sampling *sampling, const struct segment_view *segment)
{
	struct block_walk walk = segment_walk(segment, BLOCK_KEPT);
	union record_buffer full;

	for (const struct kept *kept; (kept = segment_next(&walk, sizeof(*kept)));) {
		if (kept->block.generation & 1 && kept->record.event == EVENT_direct_queue &&
		    record_expand(&full, &kept->record, walk.size - offsetof(struct kept, record)))
			learn(sampling, (const direct_queue_event *)&full);
	}
}

static struct ring_view view_of(struct sampling *sampling, enum kind kind, uint32_t serial)
{
	struct queue *queue = serial ? queue_of(sampling, kind, serial) : NULL;

	if (!queue)
		return (struct ring_view){ .serial = serial };

	struct direct_ring ring = GROUP_GET(struct direct_ring, &queue->event, ring_addr);

	if (!queue->was_read && ring_is_plausible(&ring) &&
	    (kind == KIND_QP) == (ring.ring_format == RING_MLX5_SEND) &&
	    sampling->bytes + ring_bytes(&ring) <= MOST_BYTES) {
		sampling->bytes += ring_bytes(&ring);
		queue->bytes = allocate(ring_bytes(&ring));
		if (!sampling->memory.read(sampling->memory.context, ring.ring_addr, queue->bytes,
					   ring_bytes(&ring))) {
			free(queue->bytes);
			queue->bytes = NULL;
		}
	}
	queue->was_read = true;
	return (struct ring_view){ ring, queue->bytes, serial };
}

/* A running process goes on meanwhile, so each thing is read before what leads up to it. */
static void sample_one(struct sampling *sampling, const struct live_state *live,
		       const direct_queue_event *event, struct qp_sample sample)
{
	uint32_t doorbell = 0;

	sample.qp_num = live->number;
	sample.qp_type = live->qp_type;
	sample.send_cq = view_of(sampling, KIND_CQ, event->send_cq);
	sample.recv_cq = view_of(sampling, KIND_CQ, event->recv_cq);
	sample.send.serial = live->serial;
	if (event->ring_format && mlx5_can_read(live->qp_type) &&
	    sampling->memory.read(sampling->memory.context, event->doorbell_addr, &doorbell,
				  sizeof(doorbell)) &&
	    doorbell)
		sample.send = view_of(sampling, KIND_QP, live->serial);
	else if (event->ring_format)
		sample.send_cq.bytes = NULL;
	sample.posted = be32toh(doorbell);
	sample.unread = live->send.posted ? sample.posted - live->send.direct_index : UINT16_MAX;
	sample.with_failures = !live->send.errors && !live->recv.errors;
	sample.with_outstanding = !live->send.errors;
	sample.with_indexes = event->visibility != VISIBILITY_FOLLOWED;
	sample_qp(&sample);
}

void sample_direct_queues(const struct segment_view *segment, struct process_memory memory,
			  record_taker *take, void *context)
{
	struct block_walk walk = segment_walk(segment, BLOCK_LIVE_STATE);
	struct sampling sampling = { memory };
	struct live_state live;

	find_queues(&sampling, segment);
	while (sampling.count && segment_next_live_state(&walk, &live)) {
		const struct queue *qp =
			live.kind == KIND_QP ? queue_of(&sampling, KIND_QP, live.serial) : NULL;
		/*
		 * A program may take a QP's rings only to learn its numbers, and still use the
		 * verbs.
		 */
		bool uses_verbs = live.send.bypassed && live.send.posted && !live.send.direct_index;

		if (qp && !qp->was_read && !uses_verbs)
			sample_one(&sampling, &live, &qp->event,
				   (struct qp_sample){ .most_cqes = MOST_CQES,
						       .emit = take,
						       .context = context });
	}
	for (size_t i = 0; i < sampling.count; i++) {
		free(sampling.all[i]->bytes);
		free(sampling.all[i]);
	}
	free(sampling.all);
	map_free(&sampling.queues);
}
