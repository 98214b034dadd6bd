// SPDX-License-Identifier: MIT
/* Built under NCCL's file name, this fails in the verbs calls in which NCCL's users see it fail. */
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int fail_as_library(const char *mistake);

/* The peer has no QP of the number given here. */
static struct ibv_qp *connect_to(struct ibv_pd *pd, int gid_index, union ibv_gid peer)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 4, NULL, NULL, 0);
	struct ibv_qp_init_attr shape = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC
	};
	struct ibv_qp *qp = ibv_create_qp(pd, &shape);
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = 0xabcd,
		.timeout = 8,
		.ah_attr = { .grh = { .dgid = peer, .sgid_index = gid_index },
			     .is_global = 1,
			     .port_num = 1 },
	};

	ibv_modify_qp(qp, &attr,
		      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	attr.qp_state = IBV_QPS_RTR;
	if (ibv_modify_qp(qp, &attr,
			  IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				  IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER))
		_Exit(1);
	attr.qp_state = IBV_QPS_RTS;
	ibv_modify_qp(qp, &attr,
		      IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			      IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
	return qp;
}

static void send_in_vain(struct ibv_pd *pd, int gid_index)
{
	struct ibv_send_wr request = { .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED },
			   *bad;
	union ibv_gid peer;
	struct ibv_wc completion;

	ibv_query_gid(pd->context, 1, gid_index < 4 ? gid_index : 3, &peer);

	struct ibv_qp *qp = connect_to(pd, gid_index, peer);

	ibv_post_send(qp, &request, &bad);
	while (!ibv_poll_cq(qp->send_cq, 1, &completion))
		continue;
}

int fail_as_library(const char *mistake)
{
	struct ibv_pd *pd = ibv_alloc_pd(ibv_open_device(ibv_get_device_list(NULL)[0]));

	/* CUDA reserves the addresses of GPU memory with such a mapping. */
	if (!strcmp(mistake, "gpu"))
		ibv_reg_mr(pd, mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
			   8192, IBV_ACCESS_LOCAL_WRITE);
	else if (!strcmp(mistake, "probe"))
		ibv_reg_dmabuf_mr(pd, 0, 0, 0, -1, 0);
	else
		send_in_vain(pd, (int)strtol(mistake, NULL, 10));
	_Exit(1);
}
