// SPDX-License-Identifier: MIT
/* SRD as libfabric uses it, rightly and wrongly: srd_mistakes STEP... */
#include <infiniband/efadv.h>

#include "rig.h"

#define LARGE 16384
#define NO_KEY 0x777

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_ah *ah;
static struct ibv_mr *mr;
static struct ibv_qp *sender, *receiver;
static char buffer[2 * LARGE];

static struct ibv_qp *create_qp(enum ibv_qp_type type, uint32_t inline_data)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 64, 64, 1, 1, inline_data },
		.qp_type = type,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags =
			IBV_QP_EX_WITH_SEND | (type == IBV_QPT_UD ? 0 : IBV_QP_EX_WITH_RDMA_READ),
	};
	struct efadv_qp_init_attr vendor = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD };
	struct ibv_qp *qp = must(
		type == IBV_QPT_UD ? ibv_create_qp_ex(context, &attr) :
				     efadv_create_qp_ex(context, &attr, &vendor, sizeof(vendor)));

	rig_connect(&(struct rig){ context }, qp, 0);
	return qp;
}

static void post_receive(uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)buffer + LARGE, length, mr->lkey };
	struct ibv_recv_wr *bad;

	must_succeed(ibv_post_recv(receiver, &(struct ibv_recv_wr){ 1, NULL, &sge, 1 }, &bad));
}

/* A read if there is an rkey, and otherwise a send. Every request comes from this one call site. */
__attribute__((noinline)) static void transfer(uint32_t to, uint32_t lkey, uint32_t length,
					       uint32_t rkey)
{
	static uint64_t wr_id = 100;
	struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(sender);

	ibv_wr_start(builder);
	builder->wr_id = ++wr_id;
	if (rkey)
		ibv_wr_rdma_read(builder, rkey, (uintptr_t)buffer + LARGE + 1);
	else
		ibv_wr_send(builder);
	ibv_wr_set_sge(builder, lkey, (uintptr_t)buffer, length);
	ibv_wr_set_ud_addr(builder, ah, to, RIG_QKEY);
	must_succeed(ibv_wr_complete(builder));
	while (rig_wait(cq).wr_id != wr_id)
		continue;
}

static void exchange(uint32_t length, uint32_t room)
{
	post_receive(room);
	transfer(receiver->qp_num, mr->lkey, length, 0);
}

static void take_step(const char *step)
{
	if (!strcmp(step, "send"))
		exchange(8192, LARGE);
	else if (!strcmp(step, "too-long"))
		exchange(LARGE, LARGE);
	else if (!strcmp(step, "short-receive"))
		exchange(64, 16);
	else if (!strcmp(step, "no-receive"))
		transfer(receiver->qp_num, mr->lkey, 64, 0);
	else if (!strcmp(step, "no-peer"))
		transfer(999, mr->lkey, 64, 0);
	else if (!strcmp(step, "bad-lkey"))
		transfer(receiver->qp_num, NO_KEY, 64, 0);
	else if (!strcmp(step, "read"))
		transfer(receiver->qp_num, mr->lkey, LARGE - 1, mr->rkey);
	else if (!strcmp(step, "read-past-the-end"))
		transfer(receiver->qp_num, mr->lkey, LARGE, mr->rkey);
	else if (!strcmp(step, "bad-rkey"))
		transfer(receiver->qp_num, mr->lkey, 64, NO_KEY);
	else if (!strcmp(step, "much-inline"))
		create_qp(IBV_QPT_DRIVER, 220);
	else if (!strcmp(step, "use-ud"))
		sender = receiver = create_qp(IBV_QPT_UD, 0);
	else
		errx(1, "giving up");
}

int main(int argc, char **argv)
{
	struct ibv_device **list = must(ibv_get_device_list(NULL));
	struct ibv_ah_attr address = { .is_global = 1, .port_num = 1 };

	context = must(ibv_open_device(rig_find(list, NULL)));
	ibv_free_device_list(list);
	pd = must(ibv_alloc_pd(context));
	mr = must(ibv_reg_mr(pd, buffer, sizeof(buffer),
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ));
	cq = must(ibv_create_cq(context, 256, NULL, NULL, 0));
	must_succeed(ibv_query_gid(context, 1, 0, &address.grh.dgid));
	ah = must(ibv_create_ah(pd, &address));
	sender = create_qp(IBV_QPT_DRIVER, 32);
	receiver = create_qp(IBV_QPT_DRIVER, 32);
	for (int i = 1; i < argc; i++)
		take_step(argv[i]);
	return 0;
}
