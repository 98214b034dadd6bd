// SPDX-License-Identifier: MIT
#include "kept_records.h"

#include <stdlib.h>
#include <sys/param.h>

#include "ibvtrace/schema.h"
#include "rdmares/constants.h"

static struct kept_qp *qp_of(struct kept_records *kept, uint32_t serial)
{
	struct kept_qp *qp = map_get(&kept->qps, serial);

	if (!qp) {
		qp = allocate(sizeof(*qp));
		qp->rqpn = RDMARES_NONE;
		qp->state = RDMARES_QP_STATE_UNKNOWN;
		map_put(&kept->qps, serial, qp);
	}
	return qp;
}

/* The records come in no order. */
static void take_modify(struct kept_records *kept, const struct record *record)
{
	const ibv_modify_qp_event *event = (const void *)record;
	struct kept_qp *qp = qp_of(kept, event->qp);

	if (record_has(record, IBV_QP_STATE) && record->time >= qp->state_time) {
		qp->state = event->qp_state;
		qp->state_time = record->time;
	}
	if (record_has(record, IBV_QP_PORT))
		qp->port = event->port_num;
	if (record_has(record, IBV_QP_DEST_QPN) && record->time >= qp->peer_time) {
		qp->rqpn = event->dest_qp_num;
		qp->peer_time = record->time;
	}
}

static bool is_address_handle(const struct field *field)
{
	return field && field->type->kind == KIND_AH;
}

/* Returns the change in the number of address handles. */
static int take(struct kept_records *kept, const struct record *record)
{
	const struct event_info *info = event_info(record->event);
	const completion_event *completion = (const void *)record;

	if (record_failed(record))
		return 0;
	if (info->like == EVENT_ibv_modify_qp)
		take_modify(kept, record);
	if (info->like == EVENT_completion && completion->status)
		qp_of(kept, completion->qp)->failure_time = record->time;
	return is_address_handle(info->made) - is_address_handle(info->gone);
}

struct kept_records kept_records_read(const struct segment_view *segment)
{
	struct block_walk walk = segment_walk(segment, BLOCK_KEPT);
	struct kept_records kept = { 0 };
	int64_t handles = 0;

	for (const struct kept *block; (block = segment_next(&walk, sizeof(*block)));) {
		size_t size =
			MIN(walk.size - offsetof(struct kept, record), sizeof(union record_buffer));
		uint32_t generation = load_acquire(block->block.generation);
		union record_buffer stored, full;

		if (!(generation & 1))
			continue;
		memcpy(&stored, &block->record, size);
		/* The copy must be complete before the generation is read again. */
		atomic_thread_fence(memory_order_acquire);
		if (generation == load_relaxed(block->block.generation) &&
		    record_expand(&full, &stored, size))
			handles += take(&kept, &full.record);
	}

	kept.is_whole = !walk.broken && load_relaxed(segment->header->forgotten) != UINT64_MAX;
	kept.address_handles = kept.is_whole ? (uint64_t)MAX(handles, 0) : RDMARES_UNKNOWN;
	return kept;
}

void kept_records_free(struct kept_records *kept)
{
	map_for_each(struct kept_qp, qp, &kept->qps)
		free(qp);
	map_free(&kept->qps);
}
