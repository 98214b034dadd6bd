// SPDX-License-Identifier: MIT
#include <infiniband/efadv.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "behaviour.h"

#define REMOTE_BAD_ADDRESS 7
#define REMOTE_BAD_DEST_QPN 9
#define REMOTE_BAD_LENGTH 11

static struct rig rig;
static struct ibv_ah *ah;

static struct ibv_qp *create_srd(uint32_t inline_size)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, 16);
	struct efadv_qp_init_attr driver = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD };

	attr.qp_type = IBV_QPT_DRIVER;
	attr.cap.max_inline_data = inline_size;
	attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attr.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_READ;
	return efadv_create_qp_ex(rig.context, &attr, &driver, sizeof(driver));
}

static struct ibv_qp *open_srd(void)
{
	rig = rig_open(NULL);
	ah = must(ibv_create_ah(rig.pd, &rig.address));

	struct ibv_qp *qp = must(create_srd(32));

	rig_connect(&rig, qp, 0);
	return qp;
}

struct peer {
	uint32_t qp_num;
	uint32_t rkey; /* 0 asks for a send */
	void *address;
};

/* Returns the device's own status, since libefa's versions translate it differently. */
static uint32_t execute(struct ibv_qp *qp, struct peer peer, uint32_t length)
{
	struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(qp);

	ibv_wr_start(builder);
	builder->wr_flags = IBV_SEND_SIGNALED;
	if (peer.rkey)
		ibv_wr_rdma_read(builder, peer.rkey, (uintptr_t)peer.address);
	else
		ibv_wr_send(builder);
	ibv_wr_set_sge(builder, rig.mr->lkey, (uintptr_t)rig.buffer, length);
	ibv_wr_set_ud_addr(builder, ah, peer.qp_num, RIG_QKEY);
	must_succeed(ibv_wr_complete(builder));
	return rig_wait(rig.cq).vendor_err;
}

static void serve(int fd)
{
	struct ibv_qp *qp = open_srd();

	rig.buffer[1000] = 'p';
	must_succeed(rig_receive(&rig, qp, 1));
	must(write(fd, &(struct peer){ qp->qp_num, rig.mr->rkey, rig.buffer + 1000 },
		   sizeof(struct peer)));
}

static void errors_are_survived(void)
{
	struct peer peer;
	pid_t child = start_peer(serve, &peer, sizeof(peer));
	struct ibv_qp *qp = open_srd();
	const struct peer message = { peer.qp_num };

	expect(execute(qp, message, 1000), REMOTE_BAD_LENGTH);
	expect(execute(qp, (struct peer){ peer.qp_num, 0x777 }, 8), REMOTE_BAD_ADDRESS);
	expect(execute(qp, message, 64), 0);
	expect(execute(qp, peer, 8), 0);
	expect(rig.buffer[0], 'p');
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	expect(execute(qp, message, 64), REMOTE_BAD_DEST_QPN);
}

static void arguments(void)
{
	struct ibv_qp *qp = open_srd();
	struct efadv_ah_attr first;
	struct efadv_ah_attr second;

	expect_refusal(create_srd(33), EINVAL);
	expect_refusal(ibv_reg_mr(rig.pd, rig.buffer, 8, RIG_ACCESS), EOPNOTSUPP);
	expect(ibv_modify_qp(qp, &(struct ibv_qp_attr){ IBV_QPS_RTR }, IBV_QP_STATE), EINVAL);
	must_succeed(efadv_query_ah(ah, &first, sizeof(first)));
	must_succeed(efadv_query_ah(ibv_create_ah(rig.pd, &rig.address), &second, sizeof(second)));
	expect(second.ahn, first.ahn);
}

const struct behaviour behaviours[] = {
	{ "errors_are_survived", errors_are_survived },
	{ "arguments", arguments },
	{ 0 },
};
