// SPDX-License-Identifier: MIT
/* libefa's own calls. Its requests and completions go through the verbs. */
#include <infiniband/efadv.h>

#include "../direct/queues.h"
#include "../hooks/create.h"
#include "expose.h"
#include "ibvtrace/semantics.h"

/* The start of struct efadv_cq_init_attr, which is shorter in older headers. */
struct newer_cq_attr {
	uint64_t comp_mask;
	uint64_t wc_flags;
	uint64_t flags;
};

#define CQ_IN_DMABUF 1

HOOK(efadv_create_cq, "EFA_1.2");
struct ibv_cq_ex *hook_efadv_create_cq(struct ibv_context *context,
				       struct ibv_cq_init_attr_ex *attr,
				       struct efadv_cq_init_attr *own, uint32_t size)
{
	TRACE(efadv_create_cq);
	cq_ex_begin(&call, context, attr);

	struct ibv_cq_ex *cq = cq_ex_end(&call, real(efadv_create_cq)(context, attr, own, size));

	if (call.subject && size >= sizeof(struct newer_cq_attr))
		call.subject->has_own_memory = ((struct newer_cq_attr *)own)->flags & CQ_IN_DMABUF;
	return cq;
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

/* A send queue's ring is in the adapter's memory, so only the QP's failures can be sampled. */
NEWER_HOOK(int, efadv_query_qp_wqs, "EFA_1.4", struct ibv_qp *qp, void *send, void *receive,
	   uint32_t size)
{
	struct exposed queues = { .qp = qp };

	TRACE(efadv_query_qp_wqs);
	call_has(&call, IS_DIRECT);
	expose_begin(&call, &queues);

	int status = real(efadv_query_qp_wqs)(qp, send, receive, size);

	got_status(&call, status);
	if (expose_end(&call, &queues))
		direct_add(call.subject,
			   (struct direct_setup){ .visibility = VISIBILITY_DEVICE_MEMORY });
	return status;
}

/* The start of struct efadv_cq_attr, which older headers lack. */
struct cq_memory {
	uint64_t comp_mask;
	uint8_t *buffer;
	uint32_t entry_size;
	uint32_t num_entries;
};

static struct direct_setup describe_cq_ring(const struct object *object, const struct cq_memory *cq)
{
	const struct direct_ring ring = { (uintptr_t)cq->buffer, .ring_format = RING_EFA_CQ,
					  .log_entries = __builtin_ctz(cq->num_entries | 1U << 31),
					  .log_stride = __builtin_ctz(cq->entry_size | 1U << 31) };
	bool is_known = ring_is_plausible(&ring) &&
			ring_bytes(&ring) == (size_t)cq->num_entries * cq->entry_size;

	if (object && object->has_own_memory)
		return (struct direct_setup){ .visibility = VISIBILITY_DEVICE_MEMORY };
	return (struct direct_setup){ { ring },
				      is_known ? VISIBILITY_SAMPLED : VISIBILITY_UNDECODED,
				      .is_kernels = true };
}

NEWER_HOOK(int, efadv_query_cq, "EFA_1.4", struct ibv_cq *cq, struct cq_memory *attr, uint32_t size)
{
	struct exposed queues = { .cq = cq };

	TRACE(efadv_query_cq);
	call_has(&call, IS_DIRECT);
	expose_begin(&call, &queues);

	int status = real(efadv_query_cq)(cq, attr, size);

	got_status(&call, status);
	if (expose_end(&call, &queues))
		direct_add(call.subject, describe_cq_ring(call.subject, attr));
	return status;
}
