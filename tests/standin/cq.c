// SPDX-License-Identifier: MIT
/* Completion queues and their channels. */
#include <fcntl.h>
#include <unistd.h>

#include "standin.h"

struct channel {
	struct ibv_comp_channel ibv;
	int writer;
};

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return NULL;

	struct channel *channel = allocate(sizeof(*channel));

	*channel = (struct channel){ { context, ends[0] }, ends[1] };
	return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	if (channel->refcnt)
		return EBUSY;
	close(channel->fd);
	close(((struct channel *)channel)->writer);
	free(channel);
	return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	if (read(channel->fd, cq, sizeof(*cq)) != sizeof(*cq))
		return -1;
	*cq_context = (*cq)->cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int count)
{
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	__atomic_store_n(&((struct cq *)cq)->armed, true, __ATOMIC_SEQ_CST);
	return 0;
}

void cq_push(struct ibv_cq *ibv, const struct completion *completion)
{
	struct cq *cq = (struct cq *)ibv;

	lock(&cq->locked, cq->unlocked);
	if (cq->head - cq->tail < (uint32_t)ibv->cqe) {
		cq->entries[cq->head++ & cq->mask] = *completion;
	} else if (!cq->overrun) {
		cq->overrun = true;
		raise_async_event(ibv->context,
				  (struct ibv_async_event){ { .cq = ibv }, IBV_EVENT_CQ_ERR });
	}
	unlock(&cq->locked);
	if (ibv->channel && __atomic_exchange_n(&cq->armed, false, __ATOMIC_SEQ_CST))
		(void)!write(((struct channel *)ibv->channel)->writer, &ibv, sizeof(ibv));
}

void cq_clean(struct ibv_cq *ibv, uint32_t qp_num)
{
	struct cq *cq = (struct cq *)ibv;

	if (!cq)
		return;
	lock(&cq->locked, cq->unlocked);

	uint32_t kept = cq->tail;

	for (uint32_t i = cq->tail; i != cq->head; i++) {
		if (cq->entries[i & cq->mask].wc.qp_num != qp_num)
			cq->entries[kept++ & cq->mask] = cq->entries[i & cq->mask];
	}
	cq->head = kept;
	unlock(&cq->locked);
}

/* As on an adapter, the places in a send queue are free only once a completion is polled. */
static bool pop(struct cq *cq, struct ibv_wc *wc)
{
	if (cq->head == cq->tail)
		return false;

	const struct completion *completion = &cq->entries[cq->tail++ & cq->mask];

	*wc = completion->wc;
	if (completion->freed)
		__atomic_store_n(completion->freed, completion->number, __ATOMIC_RELEASE);
	return true;
}

static int poll_cq(struct ibv_cq *ibv, int most, struct ibv_wc *wc)
{
	struct cq *cq = (struct cq *)ibv;
	int count = 0;

	lock(&cq->locked, cq->unlocked);
	while (count < most && pop(cq, &wc[count]))
		count++;
	if (!count && cq->overrun)
		count = -1;
	unlock(&cq->locked);
	return count;
}

static int next_poll(struct ibv_cq_ex *ex)
{
	struct cq *cq = (struct cq *)ex;

	if (!pop(cq, &cq->current))
		return ENOENT;
	ex->wr_id = cq->current.wr_id;
	ex->status = cq->current.status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *ex)
{
	unlock(&((struct cq *)ex)->locked);
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	struct cq *cq = (struct cq *)ex;

	lock(&cq->locked, cq->unlocked);

	int status = next_poll(ex);

	if (status)
		end_poll(ex);
	return status;
}

#define READER(type, field)                              \
	static type read_##field(struct ibv_cq_ex *ex)   \
	{                                                \
		return ((struct cq *)ex)->current.field; \
	}

READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, vendor_err)
READER(unsigned int, wc_flags)
READER(uint32_t, byte_len)
READER(__be32, imm_data)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(uint32_t, slid)

static void set_readers(struct ibv_cq_ex *ex, uint64_t wanted)
{
	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_wc_flags = read_wc_flags;
	ex->read_byte_len = wanted & IBV_WC_EX_WITH_BYTE_LEN ? read_byte_len : NULL;
	ex->read_imm_data = wanted & IBV_WC_EX_WITH_IMM ? read_imm_data : NULL;
	ex->read_qp_num = wanted & IBV_WC_EX_WITH_QP_NUM ? read_qp_num : NULL;
	ex->read_src_qp = wanted & IBV_WC_EX_WITH_SRC_QP ? read_src_qp : NULL;
	ex->read_slid = wanted & IBV_WC_EX_WITH_SLID ? read_slid : NULL;
}

/* As mlx5 does, it rounds the size up to one less than a power of two. */
static int resize(struct cq *cq, uint32_t wanted)
{
	uint32_t count = 2;

	if (!wanted || wanted >= STANDIN_MAX_CQE || wanted < cq->head - cq->tail)
		return EINVAL;
	while (count <= wanted)
		count *= 2;

	struct completion *entries = allocate(count * sizeof(*entries));

	for (uint32_t i = cq->tail; i != cq->head; i++)
		entries[i & (count - 1)] = cq->entries[i & cq->mask];
	free(cq->entries);
	cq->entries = entries;
	cq->mask = count - 1;
	cq->ex.cqe = (int)count - 1;
	return 0;
}

struct ibv_cq_ex *standin_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct cq *cq = allocate(sizeof(*cq));

	if (resize(cq, attr->cqe)) {
		free(cq);
		return fail(EINVAL);
	}
	cq->ex.context = context;
	cq->ex.channel = attr->channel;
	cq->ex.cq_context = attr->cq_context;
	cq->ex.handle = next_handle();
	cq->unlocked = device_of(context)->unlocked;
	set_readers(&cq->ex, attr->wc_flags);
	if (attr->channel)
		attr->channel->refcnt++;
	return &cq->ex;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq_init_attr_ex attr = { cqe, cq_context, channel };

	return ibv_cq_ex_to_cq(standin_create_cq(context, &attr));
}

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	return resize((struct cq *)cq, cqe);
}

static int modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
	return 0;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	if (cq->channel)
		cq->channel->refcnt--;
	free(((struct cq *)cq)->entries);
	free(cq);
	return 0;
}

void set_cq_ops(struct verbs_context *verbs)
{
	verbs->create_cq_ex = standin_create_cq;
	verbs->modify_cq = modify_cq;
	verbs->context.ops.poll_cq = poll_cq;
	verbs->context.ops.req_notify_cq = req_notify_cq;
}
