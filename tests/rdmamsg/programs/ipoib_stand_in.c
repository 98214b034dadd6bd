// SPDX-License-Identifier: MIT
/*
 * Preloaded in place of an InfiniBand port, which Soft-RoCE is not. An id in the IPoIB port space
 * is made in the UDP one, and then given what the kernel would give it: the Q_Key of the IPoIB
 * broadcast group, on its queue pair and in the events of its joins.
 */
#include <dlfcn.h>
#include <rdma/rdma_cma.h>

#define IPOIB_QKEY 0x0b1b
#define REAL(function) ((__typeof__(&function))dlsym(dlopen("librdmacm.so.1", RTLD_NOW), #function))

/* The library leaves an id's context unused. */
static char is_ipoib;

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		   enum rdma_port_space space)
{
	if (space == RDMA_PS_IPOIB)
		return REAL(rdma_create_id)(channel, id, &is_ipoib, RDMA_PS_UDP);
	return REAL(rdma_create_id)(channel, id, context, space);
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *wanted)
{
	struct ibv_qp_attr attributes = { .qp_state = IBV_QPS_RTS, .qkey = IPOIB_QKEY };
	int result = REAL(rdma_create_qp)(id, pd, wanted);

	if (result || id->context != &is_ipoib)
		return result;
	return ibv_modify_qp(id->qp, &attributes, IBV_QP_STATE | IBV_QP_QKEY) ? -1 : 0;
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	int result = REAL(rdma_get_cm_event)(channel, event);

	if (!result && (*event)->event == RDMA_CM_EVENT_MULTICAST_JOIN &&
	    (*event)->id->context == &is_ipoib)
		(*event)->param.ud.qkey = IPOIB_QKEY;
	return result;
}
