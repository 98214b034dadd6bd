// SPDX-License-Identifier: MIT
/* Queue pairs, and the addresses that they send to. */
#include "standin.h"

/* In a QP that is not extended, a provider has data of its own where the builders would be. */
#define PRIVATE_DATA ((void *)0x5a5a5a5a)

static struct qp *qps[STANDIN_MAX_QP];

struct qp *qp_numbered(uint32_t qp_num)
{
	uint32_t index = qp_num - STANDIN_FIRST_QP;

	return index < STANDIN_MAX_QP ? __atomic_load_n(&qps[index], __ATOMIC_ACQUIRE) : NULL;
}

/* Numbers are used again only after all the others. */
static bool number(struct qp *qp)
{
	static uint32_t made;

	for (uint32_t tries = 0; tries < STANDIN_MAX_QP; tries++) {
		uint32_t index = __atomic_fetch_add(&made, 1, __ATOMIC_RELAXED) % STANDIN_MAX_QP;
		struct qp *none = NULL;

		qp->ex.qp_base.qp_num = STANDIN_FIRST_QP + index;
		if (__atomic_compare_exchange_n(&qps[index], &none, qp, false, __ATOMIC_RELEASE,
						__ATOMIC_RELAXED))
			return true;
	}
	return false;
}

static void attach_queues(struct qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	qp->ex.qp_base.send_cq = attr->send_cq;
	qp->cap = attr->cap;
	qp->signal_all = attr->sq_sig_all;
	if (attr->qp_type == IBV_QPT_XRC_SEND)
		return;
	qp->ex.qp_base.recv_cq = attr->recv_cq;
	qp->ex.qp_base.srq = attr->srq;
	if (!attr->srq)
		receives_init(&qp->receives, attr->cap.max_recv_wr, attr->cap.max_recv_sge);
}

struct ibv_qp *standin_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_qp_cap *cap = &attr->cap;
	bool has_queues = attr->qp_type != IBV_QPT_XRC_RECV &&
			  !(attr->comp_mask & IBV_QP_INIT_ATTR_IND_TABLE);

	if (has_queues &&
	    (!attr->send_cq || cap->max_send_wr > STANDIN_MAX_WR ||
	     cap->max_recv_wr > STANDIN_MAX_WR || cap->max_send_sge > STANDIN_MAX_SGE ||
	     cap->max_recv_sge > STANDIN_MAX_SGE))
		return fail(EINVAL);

	struct qp *qp = allocate(sizeof(*qp));

	qp->ex.qp_base = (struct ibv_qp){
		.context = context,
		.qp_context = attr->qp_context,
		.pd = attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL,
		.handle = next_handle(),
		.qp_type = attr->qp_type,
	};
	qp->unlocked = device_of(context)->unlocked;
	qp->datagram = attr->qp_type == IBV_QPT_UD || attr->qp_type == IBV_QPT_DRIVER;
	if (!number(qp)) {
		free(qp);
		return fail(ENOMEM);
	}
	if (has_queues)
		attach_queues(qp, attr);
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		qp_set_builders(qp, attr->send_ops_flags);
	else
		qp->ex.wr_start = PRIVATE_DATA;
	return &qp->ex.qp_base;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = extend_qp_attr(pd, attr);

	return standin_create_qp(pd->context, &extended);
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	struct qp *qp = allocate(sizeof(*qp));

	qp->ex.qp_base =
		(struct ibv_qp){ context, .qp_num = attr->qp_num, .qp_type = attr->qp_type };
	return &qp->ex.qp_base;
}

/* The real one cannot tell either, with providers that have no extended QPs. */
struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	return (struct ibv_qp_ex *)qp;
}

static bool may_move(enum ibv_qp_state from, enum ibv_qp_state to)
{
	if (to == IBV_QPS_RESET || to == IBV_QPS_ERR)
		return true;
	if (to == from)
		return to == IBV_QPS_INIT || to == IBV_QPS_RTS || to == IBV_QPS_SQD;
	return to == from + 1 ? to <= IBV_QPS_SQD : from == IBV_QPS_SQD && to == IBV_QPS_RTS;
}

static void empty(struct qp *qp)
{
	cq_clean(qp->ex.qp_base.send_cq, qp->ex.qp_base.qp_num);
	cq_clean(qp->ex.qp_base.recv_cq, qp->ex.qp_base.qp_num);
	qp->posted = qp->freed = 0;
	qp->receives.taken = qp->receives.posted;
}

static void enter_state(struct qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp *ibv = &qp->ex.qp_base;

	ibv->state = qp->attr.qp_state = state;
	if (state == IBV_QPS_RESET)
		empty(qp);
	if (state == IBV_QPS_ERR)
		qp_flush_receives(qp);
	if (state == IBV_QPS_SQD)
		raise_async_event(ibv->context,
				  (struct ibv_async_event){ { .qp = ibv }, IBV_EVENT_SQ_DRAINED });
}

/* Only the order of states is enforced, not the attributes that each move needs. */
int ibv_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	struct qp *qp = (struct qp *)ibv;

	if ((mask & IBV_QP_STATE && !may_move(qp->attr.qp_state, attr->qp_state)) ||
	    (mask & IBV_QP_PORT && attr->port_num != 1))
		return errno = EINVAL;
	if (mask & IBV_QP_DEST_QPN)
		qp->attr.dest_qp_num = attr->dest_qp_num;
	if (mask & IBV_QP_STATE)
		enter_state(qp, attr->qp_state);
	return 0;
}

int ibv_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
		 struct ibv_qp_init_attr *init)
{
	struct qp *qp = (struct qp *)ibv;

	*attr = qp->attr;
	attr->cap = qp->cap;
	*init = (struct ibv_qp_init_attr){ ibv->qp_context, ibv->send_cq, ibv->recv_cq,	 ibv->srq,
					   qp->cap,	    ibv->qp_type, qp->signal_all };
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *ibv)
{
	struct qp *qp = (struct qp *)ibv;

	if (!qp->extended && qp->ex.wr_start && (void *)qp->ex.wr_start != PRIVATE_DATA)
		abort();
	if (qp_numbered(ibv->qp_num) == qp)
		__atomic_store_n(&qps[ibv->qp_num - STANDIN_FIRST_QP], NULL, __ATOMIC_RELEASE);
	empty(qp);
	free(qp->receives.wr_ids);
	free(qp->staged);
	free(qp);
	return 0;
}

static int modify_qp_rate_limit(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr)
{
	return 0;
}

int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	return 1;
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	return 0;
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	*ece = (struct ibv_ece){ STANDIN_VENDOR, 0x10 };
	return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	if (attr->port_num != 1)
		return fail(EINVAL);

	struct ibv_ah *ah = allocate(sizeof(*ah));

	*ah = (struct ibv_ah){ pd->context, pd, next_handle() };
	return ah;
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port, struct ibv_wc *wc,
			struct ibv_grh *grh, struct ibv_ah_attr *attr)
{
	*attr = (struct ibv_ah_attr){ .dlid = wc->slid, .port_num = port };
	return 0;
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
				     uint8_t port)
{
	struct ibv_ah_attr attr;

	ibv_init_ah_from_wc(pd->context, port, wc, grh, &attr);
	return ibv_create_ah(pd, &attr);
}

int ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
				uint8_t mac[ETHERNET_LL_SIZE], uint16_t *vlan)
{
	memcpy(mac, "\x02\x00\x00\x00\x00\x01", ETHERNET_LL_SIZE);
	return 0;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	free(ah);
	return 0;
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return gid->raw[0] == 0xff ? 0 : EINVAL;
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return 0;
}

void set_qp_ops(struct verbs_context *verbs)
{
	verbs->create_qp_ex = standin_create_qp;
	verbs->open_qp = open_qp;
	verbs->modify_qp_rate_limit = modify_qp_rate_limit;
}
