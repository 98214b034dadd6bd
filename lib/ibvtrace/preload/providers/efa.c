/* libefa's own calls. Its requests and completions go through the verbs. */
#include <infiniband/efadv.h>

#include "../hooks/create.h"
#include "expose.h"
#include "ibvtrace/semantics.h"

HOOK(efadv_create_cq, "EFA_1.2");
struct ibv_cq_ex *hook_efadv_create_cq(struct ibv_context *context,
				       struct ibv_cq_init_attr_ex *attr,
				       struct efadv_cq_init_attr *own, uint32_t size)
{
	TRACE(efadv_create_cq);
	cq_ex_begin(&call, context, attr);
	return cq_ex_end(&call, real(efadv_create_cq)(context, attr, own, size));
}

HOOK(efadv_create_qp_ex, "EFA_1.1");
struct ibv_qp *hook_efadv_create_qp_ex(struct ibv_context *context,
				       struct ibv_qp_init_attr_ex *attr,
				       struct efadv_qp_init_attr *own, uint32_t size)
{
	TRACE(efadv_create_qp_ex);
	if (own && own->driver_qp_type == EFADV_QP_DRIVER_TYPE_SRD && attr &&
	    attr->qp_type == IBV_QPT_DRIVER)
		event.qp_type = VENDOR_QPT_SRD;
	qp_ex_begin(&call, context, attr);
	return qp_end(&call, &attr->cap, real(efadv_create_qp_ex)(context, attr, own, size));
}

HOOK(efadv_create_driver_qp, "EFA_1.0");
struct ibv_qp *hook_efadv_create_driver_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr,
					   uint32_t type)
{
	TRACE(efadv_create_driver_qp);
	if (type == EFADV_QP_DRIVER_TYPE_SRD && attr && attr->qp_type == IBV_QPT_DRIVER)
		event.qp_type = VENDOR_QPT_SRD;
	qp_begin(&call, pd, attr);
	return qp_end(&call, &attr->cap, real(efadv_create_driver_qp)(pd, attr, type));
}

NEWER_HOOK(int, efadv_query_qp_wqs, "EFA_1.4", struct ibv_qp *qp, void *send, void *receive,
	   uint32_t size)
{
	struct exposed queues = { .qp = qp };

	TRACE(efadv_query_qp_wqs);
	expose_begin(&call, &queues);
	return expose_end(&call, &queues, real(efadv_query_qp_wqs)(qp, send, receive, size));
}

NEWER_HOOK(int, efadv_query_cq, "EFA_1.4", struct ibv_cq *cq, void *attr, uint32_t size)
{
	struct exposed queues = { .cq = cq };

	TRACE(efadv_query_cq);
	expose_begin(&call, &queues);
	return expose_end(&call, &queues, real(efadv_query_cq)(cq, attr, size));
}
