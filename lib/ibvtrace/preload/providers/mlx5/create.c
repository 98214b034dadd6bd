// SPDX-License-Identifier: MIT
/* The commands that create CQs, SRQs, QPs, DC targets and keys. */
#include "commands.h"
#include "fields.h"
#include "ibvtrace/mlx5_ring.h"

static struct object *find(const struct creation *creation, enum kind kind, uint32_t number)
{
	const struct object *context = creation->shape.context;
	struct object *object =
		context ? object_find_numbered(context->patched, kind, number) : NULL;

	return object_alive(object) ? object : NULL;
}

/* The address of a range of a umem. If that cannot be read, it lowers the queue's visibility. */
static uint64_t locate(struct creation *creation, uint32_t umem_id, uint64_t offset, uint64_t size)
{
	const struct object *object = find(creation, KIND_MR, umem_id);
	const struct umem *umem = object ? object->patched : NULL;

	if (!umem || offset > umem->size || size > umem->size - offset || (umem->addr + offset) % 4)
		creation->direct.visibility = VISIBILITY_UNDECODED;
	else if (umem->is_dmabuf)
		creation->direct.visibility = VISIBILITY_DEVICE_MEMORY;
	else
		return umem->addr + offset;
	return 0;
}

static void describe_cq(struct creation *creation)
{
	ibv_create_cq_event *event = (void *)creation->call.record;
	struct direct_ring *ring = creation->direct.rings;
	struct mailbox in = creation->in;

	event->context = serial_of(creation->shape.context);
	event->cqe = (int32_t)(1U << mailbox_get(in, CQC_LOG_CQ_SIZE));
	call_has(&creation->call, HAS_ATTRIBUTES);
	*ring = (struct direct_ring){ .ring_format = RING_MLX5_CQ,
				      .log_entries = mailbox_get(in, CQC_LOG_CQ_SIZE),
				      .log_stride = mailbox_get(in, CQC_CQE_SZ) ? 7 : 6 };
	/* A collapsed CQ writes each completion over the last. */
	if (mailbox_get(in, CQC_CC)) {
		ring->log_entries = 0;
		creation->direct.visibility = VISIBILITY_SAMPLED;
	}
	if (mailbox_get(in, CQC_CQE_COMP_EN)) {
		ring->ring_format = RING_MLX5_COMPRESSED_CQ;
		creation->direct.visibility = VISIBILITY_COMPRESSED;
	}
	ring->ring_addr = locate(creation, mailbox_get(in, CQ_UMEM_ID),
				 mailbox_get(in, CQ_UMEM_OFFSET), ring_bytes(ring));
}

static void cq_created(struct creation *creation, void *handle)
{
	ibv_create_cq_event *event = (void *)creation->call.record;

	event->cq = call_created(&creation->call, KIND_CQ, handle, &creation->shape);
	event->granted_cqe = event->cqe;
}

static void describe_srq(struct creation *creation)
{
	ibv_create_srq_event *event = (void *)creation->call.record;
	struct direct_ring *ring = creation->direct.rings;
	struct mailbox in = creation->in;
	unsigned int type = mailbox_get(in, WQ_TYPE);

	*ring = (struct direct_ring){ .ring_format = type == WQ_CYCLIC ? RING_MLX5_CYCLIC_SRQ :
									 RING_MLX5_SRQ,
				      .log_entries = mailbox_get(in, WQ_LOG_WQ_SZ),
				      .log_stride = mailbox_get(in, WQ_LOG_WQ_STRIDE) };
	ring->ring_addr = locate(creation, mailbox_get(in, WQ_UMEM_ID),
				 mailbox_get(in, WQ_UMEM_OFFSET), ring_bytes(ring));
	ring->doorbell_addr = locate(creation, mailbox_get(in, WQ_DBR_UMEM_ID),
				     mailbox_get(in, WQ_DBR_ADDR), sizeof(uint32_t));
	/* In the other types, one entry takes many messages. */
	if ((type != WQ_LINKED_LIST && type != WQ_CYCLIC) || ring->log_stride < 5)
		creation->direct.visibility = VISIBILITY_UNDECODED;
	event->context = serial_of(creation->shape.context);
	event->pd = serial_of(find(creation, KIND_PD, mailbox_get(in, WQ_PD)));
	event->max_wr = creation->shape.cap.max_recv_wr = 1U << ring->log_entries;
	event->max_sge = ((1U << ring->log_stride) / MLX5_SEGMENT ?: 1) - 1;
	call_has(&creation->call, HAS_ATTRIBUTES);
}

static void srq_created(struct creation *creation, void *handle)
{
	ibv_create_srq_event *event = (void *)creation->call.record;

	event->srq = call_created(&creation->call, KIND_SRQ, handle, &creation->shape);
	event->granted_wr = event->max_wr;
	event->granted_sge = event->max_sge;
}

static void describe_queues(struct creation *creation, uint32_t pd_number)
{
	ibv_create_qp_event *event = (void *)creation->call.record;
	struct queue_shape *shape = &creation->shape;

	event->context = serial_of(shape->context);
	event->pd = shape->pd = serial_of(find(creation, KIND_PD, pd_number));
	event->qp_type = shape->qp_type;
	event->send_cq = serial_of(shape->send_cq);
	event->recv_cq = serial_of(shape->recv_cq);
	event->srq = serial_of(shape->srq);
	event->max_send_wr = shape->cap.max_send_wr;
	event->max_recv_wr = shape->cap.max_recv_wr;
	call_has(&creation->call, HAS_ATTRIBUTES | IS_DIRECT);
}

/* A QP's receive ring, if it has one of its own, comes first in its umem. */
static void locate_qp_rings(struct creation *creation)
{
	struct direct_ring *send = &creation->direct.rings[0];
	struct direct_ring *recv = &creation->direct.rings[1];
	struct mailbox in = creation->in;
	uint64_t recv_bytes = recv->ring_format ? ring_bytes(recv) : 0;

	if (!send->ring_format && !recv->ring_format)
		return;

	uint64_t start =
		locate(creation, mailbox_get(in, QP_WQ_UMEM_ID), mailbox_get(in, QP_WQ_UMEM_OFFSET),
		       recv_bytes + (send->ring_format ? ring_bytes(send) : 0));
	uint64_t doorbells = locate(creation, mailbox_get(in, QPC_DBR_UMEM_ID),
				    mailbox_get(in, QPC_DBR_ADDR), 2 * sizeof(uint32_t));

	if (start && doorbells && recv->ring_format) {
		recv->ring_addr = start;
		recv->doorbell_addr = doorbells + MLX5_RCV_DBR * sizeof(uint32_t);
	}
	if (start && doorbells && send->ring_format) {
		send->ring_addr = start + recv_bytes;
		send->doorbell_addr = doorbells + MLX5_SND_DBR * sizeof(uint32_t);
	}
	if (!mlx5_can_read(creation->shape.qp_type) || mailbox_get(in, QPC_SEND_DBR_MODE) ||
	    send->ring_addr % MLX5_SEND_WQE_BB)
		creation->direct.visibility =
			creation->direct.visibility == VISIBILITY_DEVICE_MEMORY ?
				VISIBILITY_DEVICE_MEMORY :
				VISIBILITY_UNDECODED;
}

static void describe_qp(struct creation *creation)
{
	static const uint8_t types[] = { IBV_QPT_RC, IBV_QPT_UC,
					 IBV_QPT_UD, [SERVICE_DCI] = VENDOR_QPT_DCI };
	struct direct_ring *rings = creation->direct.rings;
	struct queue_shape *shape = &creation->shape;
	struct mailbox in = creation->in;
	unsigned int service = mailbox_get(in, QPC_ST);
	unsigned int rq_type = mailbox_get(in, QPC_RQ_TYPE);

	shape->qp_type = (service < COUNT(types) ? types[service] : 0) ?: IBV_QPT_DRIVER;
	shape->send_cq = find(creation, KIND_CQ, mailbox_get(in, QPC_CQN_SND));
	shape->recv_cq = find(creation, KIND_CQ, mailbox_get(in, QPC_CQN_RCV));
	if (!mailbox_get(in, QPC_NO_SQ)) {
		rings[0] = (struct direct_ring){ .ring_format = RING_MLX5_SEND,
						 .log_entries = mailbox_get(in, QPC_LOG_SQ_SIZE),
						 .log_stride = 6 };
		shape->cap.max_send_wr = 1U << rings[0].log_entries;
	}
	if (rq_type == RQ_SHARED)
		shape->srq = find(creation, KIND_SRQ, mailbox_get(in, QPC_SRQN_RMPN_XRQN));
	if (rq_type == RQ_OWN) {
		rings[1] = (struct direct_ring){ .ring_format = RING_MLX5_RECV,
						 .log_entries = mailbox_get(in, QPC_LOG_RQ_SIZE),
						 .log_stride =
							 mailbox_get(in, QPC_LOG_RQ_STRIDE) + 4 };
		shape->cap.max_recv_wr = 1U << rings[1].log_entries;
	}
	locate_qp_rings(creation);
	describe_queues(creation, mailbox_get(in, QPC_PD));
}

static void describe_dct(struct creation *creation)
{
	struct queue_shape *shape = &creation->shape;
	struct mailbox in = creation->in;

	shape->qp_type = VENDOR_QPT_DCT;
	shape->recv_cq = find(creation, KIND_CQ, mailbox_get(in, DCTC_CQN));
	shape->srq = find(creation, KIND_SRQ, mailbox_get(in, DCTC_SRQN_XRQN));
	((ibv_create_qp_event *)creation->call.record)->dc_key =
		mailbox_get(in, DCTC_DC_ACCESS_KEY);
	call_has(&creation->call, HAS_DC_KEY);
	describe_queues(creation, mailbox_get(in, DCTC_PD));
}

static void qp_was_created(struct creation *creation, void *handle)
{
	ibv_create_qp_event *event = (void *)creation->call.record;

	event->qp = call_created(&creation->call, KIND_QP, handle, &creation->shape);
	event->qp_num = creation->shape.number;
	event->granted_send_wr = event->max_send_wr;
	event->granted_recv_wr = event->max_recv_wr;
}

static void describe_mkey(struct creation *creation)
{
	ibv_reg_mr_event *event = (void *)creation->call.record;
	struct mailbox in = creation->in;

	event->pd = serial_of(find(creation, KIND_PD, mailbox_get(in, MKC_PD)));
	/* A request on any QP can change such a key, so what it maps is not known. */
	if (mailbox_get(in, MKC_FREE) || mailbox_get(in, MKC_UMR_EN) ||
	    mailbox_get(in, MKC_LENGTH64))
		return;
	event->iova = mailbox_get(in, MKC_START_ADDR);
	event->length = mailbox_get(in, MKC_LEN);
	event->access = (mailbox_get(in, MKC_LW) ? IBV_ACCESS_LOCAL_WRITE : 0) |
			(mailbox_get(in, MKC_RW) ? IBV_ACCESS_REMOTE_WRITE : 0) |
			(mailbox_get(in, MKC_RR) ? IBV_ACCESS_REMOTE_READ : 0) |
			(mailbox_get(in, MKC_A) ? IBV_ACCESS_REMOTE_ATOMIC : 0);
	call_has(&creation->call, HAS_IOVA | HAS_ATTRIBUTES | HAS_ACCESS);
}

static void mkey_created(struct creation *creation, void *handle)
{
	ibv_reg_mr_event *event = (void *)creation->call.record;

	event->lkey = event->rkey =
		creation->shape.number << 8 | mailbox_get(creation->in, MKC_MKEY_7_0);
	/* Among regions, the numbers are the umems'. */
	creation->shape.number = UINT32_MAX;
	event->mr = call_created(&creation->call, KIND_MR, handle, &creation->shape);
}

const struct create_command *find_create_command(struct mailbox in)
{
#define AS(name) CALL_OF(name, NULL), EVENT_##name
	static const struct create_command commands[] = {
		{ 0x200, 0x30, KIND_MR, AS(devx_create_mkey), describe_mkey, mkey_created },
		{ 0x400, 0x60, KIND_CQ, AS(devx_create_cq), describe_cq, cq_created },
		{ 0x500, 0x110, KIND_QP, AS(devx_create_qp), describe_qp, qp_was_created },
		{ 0x710, 0x40, KIND_QP, AS(devx_create_qp), describe_dct, qp_was_created },
		{ 0x90c, 0x90, KIND_SRQ, AS(devx_create_srq), describe_srq, srq_created },
	};

	for (size_t i = 0; i < COUNT(commands); i++) {
		if (commands[i].opcode == command_opcode(in) && in.size >= commands[i].least_size)
			return &commands[i];
	}
	return NULL;
}
