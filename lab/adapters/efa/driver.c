// SPDX-License-Identifier: MIT
/* The part of Linux's hw/efa that answers commands. The rings are the device's, and are mapped. */
#include <errno.h>
#include <rdma/efa-abi.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "efa.h"

#define MAX_SEND_WR 4096
#define MAX_RECV_WR 32768
#define WIDTH_4X 2
#define SPEED_EDR 32
/* This capability is newer than Debian 12's headers. */
#define CAPS_RDMA_WRITE (1 << 5)
#define MODIFIABLE                                                                          \
	(IBV_QP_STATE | IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY | IBV_QP_PKEY_INDEX | \
	 IBV_QP_PORT | IBV_QP_QKEY | IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY)

static void open_context(struct command *command)
{
	*(struct efa_ibv_alloc_ucontext_resp *)command->driver_out =
		(struct efa_ibv_alloc_ucontext_resp){
			.cmds_supp_udata_mask = EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE |
						EFA_USER_CMDS_SUPP_UDATA_CREATE_AH,
			.sub_cqs_per_cq = 1,
			.inline_buf_size = EFA_INLINE_SIZE,
			.max_llq_size = MAX_SEND_WR * sizeof(struct efa_send_wqe),
			.min_sq_wr = 32,
		};
}

static void query_device(struct command *command)
{
	*(struct efa_ibv_ex_query_device_resp *)command->driver_out =
		(struct efa_ibv_ex_query_device_resp){
			.max_sq_wr = MAX_SEND_WR,
			.max_rq_wr = MAX_RECV_WR,
			.max_sq_sge = EFA_MAX_SEND_SGE,
			.max_rq_sge = EFA_MAX_RECV_SGE,
			.max_rdma_size = EFA_MAX_RDMA_SIZE,
			.device_caps = EFA_QUERY_DEVICE_CAPS_RDMA_READ |
				       EFA_QUERY_DEVICE_CAPS_RNR_RETRY |
				       EFA_QUERY_DEVICE_CAPS_CQ_WITH_SGID | CAPS_RDMA_WRITE,
		};
}

static void query_port(struct ib_uverbs_query_port_resp *port)
{
	port->max_msg_sz = EFA_MTU;
	port->lmc = 1;
	port->max_vl_num = 1;
	port->active_width = WIDTH_4X;
	port->active_speed = SPEED_EDR;
}

static void alloc_pd(struct command *command, struct object *pd)
{
	((struct efa_ibv_alloc_pd_resp *)command->driver_out)->pdn = pd->handle;
}

/*
 * The device gives one number to all of a PD's AHs for one GID, and libfabric relies on that. The
 * number belongs to a further object, which those AHs hold.
 */
static int create_ah(struct command *command, struct object *ah)
{
	struct object *address = efa_find_address(ah->pd, &ah->ah_gid);

	if (!address) {
		address = object_create(KIND_AH, command->context);
		if (!address)
			return ENOMEM;
		address->pd = ah->pd;
		address->ah_gid = ah->ah_gid;
		if (!number_assign(address)) {
			object_destroy(address);
			return ENOMEM;
		}
	}
	object_hold(ah, address);
	((struct efa_ibv_create_ah_resp *)command->driver_out)->efa_address_handle =
		address->number;
	return 0;
}

static void release_address(struct object *ah)
{
	struct object *address = object_at(ah->holds[1]);

	ah->holds[1] = 0;
	if (!--address->holders)
		object_destroy(address);
}

/* Returns the model's own mapping of an object's range, or 0. */
static uint64_t map_range(struct command *command, uint64_t offset, uint64_t size)
{
	void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, command->fd, offset);

	return address == MAP_FAILED ? 0 : (uintptr_t)address;
}

static uint64_t ring_size(const struct ring *ring)
{
	return roundup((uint64_t)ring->count * ring->stride, getpagesize());
}

static int create_cq(struct command *command, struct object *cq)
{
	const struct efa_ibv_create_cq *in = command->driver_in;
	struct efa_ibv_create_cq_resp *out = command->driver_out;
	struct ring *ring = &cq->cq.ring;

	if (!ring->count || !in->cq_entry_size || in->cq_entry_size > sizeof(struct efa_cqe) ||
	    in->num_sub_cqs != 1)
		return EINVAL;
	ring->stride = in->cq_entry_size;
	out->cq_idx = cq->handle;
	out->q_mmap_key = object_range_clear(command->fd, cq);
	out->q_mmap_size = ring_size(ring);
	ring->entries = map_range(command, out->q_mmap_key, out->q_mmap_size);
	return ring->entries ? 0 : ENOMEM;
}

/* A QP's range holds a page for each doorbell, the send ring and the receive ring. */
static uint64_t qp_size(const struct qp *qp)
{
	return 2 * getpagesize() + ring_size(&qp->send) + ring_size(&qp->recv);
}

static int create_qp(struct command *command, struct object *object, uint8_t qp_type)
{
	const struct efa_ibv_create_qp *in = command->driver_in;
	struct efa_ibv_create_qp_resp *out = command->driver_out;
	struct qp *qp = &object->qp;

	if (qp->cap.max_send_wr > MAX_SEND_WR || qp->cap.max_recv_wr > MAX_RECV_WR ||
	    qp->cap.max_send_sge > EFA_MAX_SEND_SGE || qp->cap.max_recv_sge > EFA_MAX_RECV_SGE ||
	    qp->cap.max_inline_data > EFA_INLINE_SIZE)
		return EINVAL;
	if (qp_type != IBV_QPT_UD && qp_type != IBV_QPT_DRIVER)
		return EOPNOTSUPP;
	qp->transport = qp_type == IBV_QPT_UD ? TRANSPORT_UD : TRANSPORT_SRD;
	qp->attr.rnr_retry = 7;
	qp->send.stride = sizeof(struct efa_send_wqe);
	qp->send.count = in->sq_ring_size / qp->send.stride;
	qp->recv.stride = sizeof(struct efa_recv_descriptor);
	qp->recv.count = in->rq_ring_size / qp->recv.stride;
	if (qp_size(qp) > OBJECT_RANGE || !number_assign(object))
		return ENOMEM;

	const uint64_t offset = object_range_clear(command->fd, object);

	qp->send.doorbell = map_range(command, offset, qp_size(qp));
	qp->recv.doorbell = qp->send.doorbell + getpagesize();
	qp->send.entries = qp->recv.doorbell + getpagesize();
	qp->recv.entries = qp->send.entries + ring_size(&qp->send);
	out->sq_db_mmap_key = offset;
	out->rq_db_mmap_key = offset + (qp->recv.doorbell - qp->send.doorbell);
	out->llq_desc_mmap_key = offset + (qp->send.entries - qp->send.doorbell);
	out->rq_mmap_key = offset + (qp->recv.entries - qp->send.doorbell);
	out->rq_mmap_size = ring_size(&qp->recv);
	return qp->send.doorbell ? 0 : ENOMEM;
}

static int modify_qp(struct command *command, struct object *qp)
{
	const struct ib_uverbs_modify_qp *in = command->in;

	if (in->attr_mask & ~MODIFIABLE)
		return EOPNOTSUPP;
	if (in->attr_mask & IBV_QP_STATE && in->qp_state == IBV_QPS_RESET) {
		*(uint32_t *)qp->qp.send.doorbell = 0;
		*(uint32_t *)qp->qp.recv.doorbell = 0;
	}
	return 0;
}

static void destroy(struct object *object)
{
	if (object->kind == KIND_QP)
		munmap((void *)object->qp.send.doorbell, qp_size(&object->qp));
	else if (object->kind == KIND_CQ)
		munmap((void *)object->cq.ring.entries, ring_size(&object->cq.ring));
	else if (object->kind == KIND_AH)
		release_address(object);
}

const struct driver driver = {
	.name = "efa",
	.limits = {
		.max_mr_size = 1ULL << 36,
		.page_size_cap = ~0xfffULL,
		.vendor_id = 0x1d0f,
		.vendor_part_id = 0xefa1,
		.max_qp = 4096,
		.max_qp_wr = MAX_SEND_WR,
		.max_sge = EFA_MAX_SEND_SGE,
		.max_sge_rd = 1,
		.max_cq = 512,
		.max_cqe = 1 << 20,
		.max_mr = 262144,
		.max_pd = 256,
		.max_ah = 32768,
		.max_pkeys = 1,
		.phys_port_cnt = 1,
	},
	.access_flags = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
	.open = open_context,
	.query_device = query_device,
	.query_port = query_port,
	.alloc_pd = alloc_pd,
	.create_ah = create_ah,
	.create_cq = create_cq,
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.destroy = destroy,
	.has_work = efa_has_work,
	.work = efa_work,
};
