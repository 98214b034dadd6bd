// SPDX-License-Identifier: MIT
/* Receive queues: a QP's own, shared ones, and the work queues of receive-side scaling. */
#include "standin.h"

struct wq {
	struct ibv_wq ibv;
	struct receives receives;
};

void receives_init(struct receives *receives, uint32_t depth, uint32_t max_sge)
{
	*receives = (struct receives){ allocate((depth + 1) * sizeof(uint64_t)), depth, max_sge };
}

int receives_post(struct receives *receives, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	int status = 0;

	lock(&receives->locked, false);
	for (; wr; wr = wr->next) {
		if ((uint32_t)wr->num_sge > receives->max_sge)
			status = EINVAL;
		else if (receives->posted - receives->taken == receives->depth)
			status = ENOMEM;
		if (status) {
			*bad = wr;
			break;
		}
		receives->wr_ids[receives->posted++ % receives->depth] = wr->wr_id;
	}
	unlock(&receives->locked);
	return status;
}

static struct ibv_srq *make_srq(struct ibv_pd *pd, const struct ibv_srq_init_attr *init)
{
	if (init->attr.max_wr > STANDIN_MAX_WR || init->attr.max_sge > STANDIN_MAX_SGE)
		return fail(EINVAL);

	struct srq *srq = allocate(sizeof(*srq));

	srq->ibv = (struct ibv_srq){ pd->context, init->srq_context, pd, next_handle() };
	receives_init(&srq->receives, init->attr.max_wr, init->attr.max_sge);
	return &srq->ibv;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	return make_srq(pd, init);
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *init)
{
	return make_srq(init->pd, (struct ibv_srq_init_attr *)init);
}

int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	return mask & IBV_SRQ_MAX_WR ? EINVAL : 0;
}

int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	const struct receives *receives = &((struct srq *)srq)->receives;

	*attr = (struct ibv_srq_attr){ receives->depth, receives->max_sge };
	return 0;
}

static int get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
	*number = srq->handle;
	return 0;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
	free(((struct srq *)srq)->receives.wr_ids);
	free(srq);
	return 0;
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return receives_post(&((struct srq *)srq)->receives, wr, bad);
}

static int post_srq_ops(struct ibv_srq *srq, struct ibv_ops_wr *op, struct ibv_ops_wr **bad)
{
	return 0;
}

static int post_wq_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return receives_post(&((struct wq *)wq)->receives, wr, bad);
}

struct ibv_wq *standin_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr)
{
	struct wq *wq = allocate(sizeof(*wq));

	wq->ibv = (struct ibv_wq){
		.context = context,
		.pd = attr->pd,
		.cq = attr->cq,
		.wq_num = 0x800000 + next_handle(),
		.post_recv = post_wq_recv,
	};
	receives_init(&wq->receives, attr->max_wr, attr->max_sge);
	return &wq->ibv;
}

/* No packet ever comes, so a work queue's only completions are flushes. */
static int modify_wq(struct ibv_wq *wq, struct ibv_wq_attr *attr)
{
	struct receives *receives = &((struct wq *)wq)->receives;

	if (attr->attr_mask & IBV_WQ_ATTR_STATE)
		wq->state = attr->wq_state;
	while (wq->state == IBV_WQS_ERR && receives->taken < receives->posted) {
		struct completion flushed = { {
			.wr_id = receives->wr_ids[receives->taken++ % receives->depth],
			.status = IBV_WC_WR_FLUSH_ERR,
			.qp_num = wq->wq_num,
		} };

		cq_push(wq->cq, &flushed);
	}
	return 0;
}

static int destroy_wq(struct ibv_wq *wq)
{
	free(((struct wq *)wq)->receives.wr_ids);
	free(wq);
	return 0;
}

static struct ibv_rwq_ind_table *create_table(struct ibv_context *context,
					      struct ibv_rwq_ind_table_init_attr *attr)
{
	struct ibv_rwq_ind_table *table = allocate(sizeof(*table));

	table->context = context;
	return table;
}

static int destroy_table(struct ibv_rwq_ind_table *table)
{
	free(table);
	return 0;
}

void set_srq_ops(struct verbs_context *verbs)
{
	verbs->create_srq_ex = create_srq_ex;
	verbs->get_srq_num = get_srq_num;
	verbs->post_srq_ops = post_srq_ops;
	verbs->create_wq = standin_create_wq;
	verbs->modify_wq = modify_wq;
	verbs->destroy_wq = destroy_wq;
	verbs->create_rwq_ind_table = create_table;
	verbs->destroy_rwq_ind_table = destroy_table;
	verbs->context.ops.post_srq_recv = post_srq_recv;
}
