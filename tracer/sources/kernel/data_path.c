// SPDX-License-Identifier: MIT
/* Posts, completions, asynchronous events and drops. */
#include <endian.h>
#include <stdio.h>

#include "ibvtrace/semantics.h"
#include "translator.h"

#define TRANSPORT_UD 3
#define IB_WR_RDMA_READ_WITH_INV 11

/* The kernel's number for this one means another thing in verbs. */
static int32_t opcode_of(const struct probe_post *post)
{
	return post->opcode == IB_WR_RDMA_READ_WITH_INV ? KERNEL_RDMA_READ_WITH_INV :
							  (int32_t)post->opcode;
}

static void describe_send(ib_post_send_event *send, const struct probe_post *post)
{
	send->opcode = opcode_of(post);
	/* The probes do not read an XRC request's SRQ. */
	send->head.present |= wr_parts(send->opcode, post->qp.type) & ~HAS_XRC;
	send->send_flags = post->flags;
	send->rkey = post->rkey;
	send->remote_addr = post->remote_addr;
	send->imm_data = record_has(&send->head, HAS_IMM) ? be32toh(post->immediate) : 0;
	send->invalidate_rkey = record_has(&send->head, HAS_INVALIDATE) ? post->immediate : 0;
	send->compare_add = post->compare_add;
	send->swap = post->swap;
	send->remote_qpn = post->remote_qpn;
	send->remote_qkey = post->remote_qkey;
}

static enum event_id id_of_post(uint32_t type)
{
	return type == PROBE_POST_SEND ? EVENT_ib_post_send :
	       type == PROBE_POST_RECV ? EVENT_ib_post_recv :
					 EVENT_ib_post_srq_recv;
}

void translate_post(const struct draft *draft)
{
	const struct probe_post *post = (const void *)draft->event;
	uint32_t type = post->head.type;
	receive_event *receive = draft_start(draft, id_of_post(type));
	ib_post_send_event *send = (void *)receive;
	/* A local request has no list, and leaves its length unset. */
	bool is_local = type == PROBE_POST_SEND && wr_is(opcode_of(post), WR_LOCAL);
	int sge_count = is_local || post->num_sge < 0 ? 0 : post->num_sge;
	int kept = sge_count < PROBE_MAX_SGES ? sge_count : PROBE_MAX_SGES;
	uint64_t length = post->region_length;

	for (int i = 0; i < kept; i++)
		length += post->sges[i].length;

	/* A send starts as a receive does. */
	receive->qp = type == PROBE_POST_SRQ_RECV ? name_srq(draft, post->qp.srq, post->qp.pd) :
						    name_qp(draft, &post->qp);
	receive->chained = post->position;
	receive->num_sge = sge_count;
	receive->head.present = kept == sge_count ? HAS_LENGTH : 0;
	if (type == PROBE_POST_SEND) {
		describe_send(send, post);
		send->wr_id = post->wr_id;
		send->length = length;
	} else {
		receive->wr_id = post->wr_id;
		receive->length = length;
	}
	record_set_tail(draft->buffer, post->sges, kept * sizeof(*post->sges));
	draft_publish(draft);
}

void translate_post_failed(const struct draft *draft)
{
	const struct probe_post_failed *event = (const void *)draft->event;
	ib_post_failed_event *record = draft_start(draft, EVENT_ib_post_failed);

	record->call = id_of_post(event->call);
	if (event->call == PROBE_POST_SRQ_RECV)
		record->srq = name_srq(draft, event->qp.srq, event->qp.pd);
	else
		record->qp = name_qp(draft, &event->qp);
	record->wr_id = event->wr_id;
	record->count = event->count;
	record->error = event->head.error;
	draft_publish(draft);
}

/* The kernel's flags for a completion are not all those of verbs. */
enum {
	KERNEL_WC_GRH = 1 << 0,
	KERNEL_WC_WITH_IMM = 1 << 1,
	KERNEL_WC_WITH_INVALIDATE = 1 << 2,
	KERNEL_WC_IP_CSUM_OK = 1 << 3,
};

static void describe_success(ib_completion_event *record, const struct probe_completion *event)
{
	bool is_receive = event->opcode & IBV_WC_RECV;
	uint32_t flags = is_receive ? event->flags : 0;
	uint32_t *present = &record->head.present;

	*present |= HAS_OPCODE;
	record->opcode = (int32_t)event->opcode;
	record->queue = is_receive ? QUEUE_RECV : QUEUE_SEND;
	record->wc_flags = flags & (KERNEL_WC_GRH | KERNEL_WC_WITH_IMM);
	if (flags & KERNEL_WC_IP_CSUM_OK)
		record->wc_flags |= IBV_WC_IP_CSUM_OK;
	if (is_receive || event->opcode == IBV_WC_RDMA_READ) {
		*present |= HAS_BYTE_LEN;
		record->byte_len = event->byte_len;
	}
	if (flags & KERNEL_WC_WITH_IMM) {
		*present |= HAS_IMM;
		record->imm_data = be32toh(event->immediate);
	}
	if (flags & KERNEL_WC_WITH_INVALIDATE) {
		*present |= HAS_INVALIDATE;
		record->wc_flags |= IBV_WC_WITH_INV;
		record->invalidated_rkey = event->immediate;
	}
	if (is_receive && qp_type_is(event->qp.type, QP_DATAGRAM)) {
		*present |= HAS_DATAGRAM;
		record->src_qp = event->src_qp;
	}
}

void translate_completion(const struct draft *draft)
{
	const struct probe_completion *event = (const void *)draft->event;
	ib_completion_event *record = draft_start(draft, EVENT_ib_completion);

	record->head.present = HAS_QP_NUM;
	record->qp = name_qp(draft, &event->qp);
	record->cq = name_cq(draft, event->cq, event->cqe, NULL);
	record->qp_num = event->qp.qp_num;
	record->wr_id = event->wr_id;
	record->status = (int32_t)event->status;
	if (event->status) {
		record->head.present |= HAS_VENDOR_ERR;
		record->vendor_err = event->vendor_err;
	} else {
		describe_success(record, event);
	}
	draft_publish(draft);
}

void translate_async(const struct draft *draft)
{
	const struct probe_async *event = (const void *)draft->event;
	ib_async_event_event *call = draft_start(draft, EVENT_ib_async_event);

	if (event->port)
		invalidate_device(draft->translator, event->head.device);
	call->context = name_context(draft);
	call->event_type = (int32_t)event->event;
	call->qp = name_qp(draft, &event->qp);
	call->cq = name_cq(draft, event->cq, event->cqe, NULL);
	call->srq = name_srq(draft, event->srq, 0);
	call->port_num = event->port;
	call->head.record.present = (call->qp ? HAS_QP : 0) | (call->cq ? HAS_CQ : 0) |
				    (call->srq ? HAS_SRQ : 0) | (call->port_num ? HAS_PORT : 0);
	draft_publish(draft);
}

static uint32_t word_at(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return be32toh(word);
}

/* `which` is 0 for the source of an IP header, and 1 for its destination. */
static struct gid gid_in(const uint8_t *ip, size_t which)
{
	struct gid gid = { { [10] = 0xff, [11] = 0xff } };

	if (ip[0] >> 4 == 4)
		memcpy(gid.raw + 12, ip + 12 + 4 * which, 4);
	else
		memcpy(gid.raw, ip + 8 + 16 * which, 16);
	return gid;
}

/* The BTH, and the DETH after it: IBA volume 1, 9.2 and 9.3.2. */
static void describe_packet(rxe_drop_event *record, const struct probe_drop *event)
{
	const uint8_t *bth = event->headers;

	record->head.present |= HAS_PACKET;
	record->sgid = gid_in(event->network, 0);
	record->dgid = gid_in(event->network, 1);
	record->bth_opcode = bth[0];
	record->pkey = word_at(bth) & 0xffff;
	record->psn = word_at(bth + 8) & 0xffffff;
	record->packet_length = event->length;
	if (bth[0] >> 5 == TRANSPORT_UD) {
		record->head.present |= HAS_DATAGRAM | HAS_QP_NUM;
		record->qkey = word_at(bth + 12);
		record->src_qp = word_at(bth + 16) & 0xffffff;
	}
}

void translate_drop(const struct draft *draft)
{
	static const enum drop reasons[PROBE_DROP_REASONS] = {
		[PROBE_DROP_BAD_ICRC] = DROP_BAD_ICRC,
		[PROBE_DROP_WRONG_QKEY] = DROP_WRONG_QKEY,
		[PROBE_DROP_WRONG_PKEY] = DROP_WRONG_PKEY,
		[PROBE_DROP_NO_SUCH_QP] = DROP_NO_SUCH_QP,
		[PROBE_DROP_QP_NOT_READY] = DROP_QP_NOT_READY,
		[PROBE_DROP_NO_RECEIVE] = DROP_NO_RECEIVE_POSTED,
		[PROBE_DROP_RECEIVE_TOO_SMALL] = DROP_RECEIVE_TOO_SMALL,
	};
	const struct probe_drop *event = (const void *)draft->event;
	rxe_drop_event *record = draft_start(draft, EVENT_rxe_drop);

	record->context = name_context(draft);
	record->qp = name_qp(draft, &event->qp);
	record->reason = reasons[event->reason];
	record->dest_qp = event->dest_qp;
	snprintf(record->device, sizeof(record->device), "%s",
		 device_name(draft->translator, event->head.device));
	if (event->sender_qp) {
		record->head.present |= HAS_QP_NUM;
		record->src_qp = event->sender_qp;
	}
	if (event->reason == PROBE_DROP_WRONG_QKEY) {
		record->head.present |= HAS_EXPECTED;
		record->expected_qkey = event->expected_qkey;
	}
	if (event->has_packet)
		describe_packet(record, event);
	draft_publish(draft);
}
