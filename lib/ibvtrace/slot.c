// SPDX-License-Identifier: MIT
#include "slot.h"

static size_t fill_send(ibv_post_send_event *event, const struct live_state *live,
			const struct slot *slot)
{
	const uint32_t held = HAS_RKEY | HAS_REMOTE_ADDR | HAS_DATAGRAM;
	uint32_t parts = wr_parts(slot->opcode, live->qp_type) & held;

	if (parts & HAS_RKEY && !slot_is_direct(slot))
		parts &= ~HAS_DATAGRAM;
	if (parts & HAS_DATAGRAM && live->qp_type == VENDOR_QPT_DCI)
		parts |= LACKS_QKEY;
	*event = (ibv_post_send_event){
		.head = { .event = EVENT_ibv_post_send, .present = parts },
		.qp = live->serial,
		.number = slot->number,
		.num_sge = slot->num_sge,
		.opcode = slot->opcode,
		.wr_id = slot->wr_id,
		.length = slot->length,
		.send_flags = slot->send_flags,
	};
	if (parts & HAS_DATAGRAM) {
		uint64_t destination = slot_is_direct(slot) ? slot->caller : slot->remote;

		event->ah = destination >> 32;
		event->remote_qpn = (uint32_t)destination;
		event->remote_qkey = parts & HAS_RKEY ? 0 : slot->rkey;
	}
	if (parts & HAS_RKEY) {
		event->remote_addr = slot->remote;
		event->rkey = slot->rkey;
	}
	return sizeof(*event);
}

static size_t fill_receive(receive_event *event, const struct live_state *live,
			   const struct slot *slot)
{
	*event = (receive_event){
		.head.event = EVENT_ibv_post_recv,
		.qp = live->serial,
		.number = slot->number,
		.num_sge = slot->num_sge,
		.wr_id = slot->wr_id,
		.length = slot->length,
	};
	if (live->kind == KIND_SRQ)
		event->head.event = EVENT_ibv_post_srq_recv;
	if (live->kind == KIND_WQ)
		event->head.event = EVENT_ibv_post_wq_recv;
	return sizeof(*event);
}

void slot_record(union record_buffer *out, const struct live_state *live, enum queue_side side,
		 const struct slot *slot, uint32_t pid)
{
	bool send = side == QUEUE_SEND;
	const struct work_queue *queue = send ? &live->send : &live->recv;
	size_t size =
		send ? fill_send((void *)out, live, slot) : fill_receive((void *)out, live, slot);
	struct record *record = &out->record;

	record->pid = pid;
	record->tid = queue->poster == MANY_THREADS ? 0 : queue->poster;
	record->time = slot->time;
	record->caller = slot_is_direct(slot) ? 0 : slot->caller;
	record->caller_up = slot_is_direct(slot) ? 0 : slot->caller_up;
	record->present |= HAS_NUMBER | (slot_is_direct(slot) ? IS_DIRECT : 0) |
			   (slot->length == UINT32_MAX ? 0 : HAS_LENGTH);
	if (slot->num_sge == 1 && slot->length != UINT32_MAX) {
		struct sge sge = { slot->addr, slot->length, slot->lkey };

		memcpy(out->bytes + size, &sge, sizeof(sge));
		record->tail = sizeof(sge);
	}
	record->size = size + record->tail;
}
