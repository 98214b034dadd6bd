// SPDX-License-Identifier: MIT
/*
 * The calls that libibverbs has gained since rdma-core 44. Their types are spelt out here, so that
 * a build against the older headers traces them too.
 */
#include "../queue.h"
#include "create.h"

/* The start of struct ibv_mr_init_attr. */
struct region_attr {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
};

enum {
	REGION_IOVA = 1 << 0,
	REGION_ADDR = 1 << 1,
	REGION_FD = 1 << 2,
	REGION_FD_OFFSET = 1 << 3,
};

NEWER_HOOK(struct ibv_mr *, ibv_reg_mr_ex, "IBVERBS_1.15", struct ibv_pd *pd,
	   struct region_attr *attr)
{
	uint32_t parts = HAS_RANGE;

	TRACE(ibv_reg_mr_ex);
	if (attr->comp_mask & REGION_ADDR) {
		event.addr = (uintptr_t)attr->addr;
		parts |= HAS_ADDR;
	}
	if (attr->comp_mask & REGION_IOVA) {
		event.iova = attr->iova;
		parts |= HAS_IOVA;
	}
	if (attr->comp_mask & REGION_FD) {
		event.fd = attr->fd;
		parts |= HAS_DESCRIPTOR;
	}
	if (attr->comp_mask & REGION_FD_OFFSET) {
		event.offset = attr->fd_offset;
		parts |= HAS_OFFSET;
	}
	register_begin(&call, pd, parts, attr->length, attr->access);
	return register_end(&call, real(ibv_reg_mr_ex)(pd, attr));
}

NEWER_HOOK(struct ibv_mr *, ibv_reg_buf_mr, "IBVERBS_1.17", struct ibv_pd *pd, void *buf,
	   void *addr, size_t length, int access)
{
	TRACE(ibv_reg_buf_mr);
	event.addr = (uintptr_t)addr;
	register_begin(&call, pd, HAS_RANGE | HAS_ADDR, length, access);
	return register_end(&call, real(ibv_reg_buf_mr)(pd, buf, addr, length, access));
}

NEWER_HOOK(void *, ibv_alloc_buf, "IBVERBS_1.17", struct ibv_pd *pd, size_t size, void **buf)
{
	TRACE(ibv_alloc_buf);
	event.pd = serial(&call, pd);
	event.length = size;
	call_enter(&call);

	void *addr = real(ibv_alloc_buf)(pd, size, buf);

	if (got_pointer(&call, addr))
		event.buf = (uintptr_t)*buf;
	call_return(&call);
	return addr;
}

NEWER_HOOK(void, ibv_free_buf, "IBVERBS_1.17", void *buf)
{
	TRACE(ibv_free_buf);
	event.buf = (uintptr_t)buf;
	call_enter(&call);
	real(ibv_free_buf)(buf);
	finish_void(&call);
}

NEWER_HOOK(int, ibv_export_buf_dmabuf_fd, "IBVERBS_1.18", void *buf)
{
	TRACE(ibv_export_buf_dmabuf_fd);
	event.buf = (uintptr_t)buf;
	call_enter(&call);
	return (int)finish_count(&call, real(ibv_export_buf_dmabuf_fd)(buf));
}

NEWER_HOOK(int, ibv_dm_export_dmabuf_fd, "IBVERBS_1.16", struct ibv_dm *dm)
{
	TRACE(ibv_dm_export_dmabuf_fd);
	event.dm = serial(&call, dm);
	call_enter(&call);
	return (int)finish_count(&call, real(ibv_dm_export_dmabuf_fd)(dm));
}

NEWER_HOOK(void *, ibv_alloc_dmah, "IBVERBS_1.15", struct ibv_context *context, void *attr)
{
	TRACE(ibv_alloc_dmah);
	event.context = serial(&call, context);
	call_enter(&call);
	return finish_pointer(&call, real(ibv_alloc_dmah)(context, attr));
}

NEWER_HOOK(int, ibv_dealloc_dmah, "IBVERBS_1.15", void *dmah)
{
	TRACE(ibv_dealloc_dmah);
	event.dmah = (uintptr_t)dmah;
	call_enter(&call);
	return finish_status(&call, real(ibv_dealloc_dmah)(dmah));
}

NEWER_HOOK(int, ibv_query_port_speed, "IBVERBS_1.16", struct ibv_context *context,
	   uint32_t port_num, uint64_t *speed)
{
	TRACE(ibv_query_port_speed);
	event.context = serial(&call, context);
	event.port_num = port_num;
	call_enter(&call);

	int status = real(ibv_query_port_speed)(context, port_num, speed);

	if (got_status(&call, status))
		event.port_speed = *speed;
	call_return(&call);
	return status;
}

NEWER_HOOK(int, _ibv_query_comp_cntr_caps, "IBVERBS_1.18", struct ibv_context *context, void *caps,
	   size_t size)
{
	TRACE(ibv_query_comp_cntr_caps);
	event.context = serial(&call, context);
	call_enter(&call);
	return finish_status(&call, real(_ibv_query_comp_cntr_caps)(context, caps, size));
}

NEWER_HOOK(void *, ibv_create_comp_cntr, "IBVERBS_1.18", struct ibv_context *context, void *attr)
{
	TRACE(ibv_create_comp_cntr);
	event.context = serial(&call, context);
	call_enter(&call);
	return finish_pointer(&call, real(ibv_create_comp_cntr)(context, attr));
}

NEWER_HOOK(int, ibv_destroy_comp_cntr, "IBVERBS_1.18", void *counter)
{
	TRACE(ibv_destroy_comp_cntr);
	event.comp_cntr = (uintptr_t)counter;
	call_enter(&call);
	return finish_status(&call, real(ibv_destroy_comp_cntr)(counter));
}

/* `attr` holds a compatibility mask, and then the mask of operations. */
NEWER_HOOK(int, ibv_qp_attach_comp_cntr, "IBVERBS_1.18", struct ibv_qp *qp, void *counter,
	   uint32_t *attr)
{
	TRACE(ibv_qp_attach_comp_cntr);
	event.qp = changes(&call, qp);
	event.comp_cntr = (uintptr_t)counter;
	event.op_mask = attr ? attr[1] : 0;
	call_enter(&call);

	int status = real(ibv_qp_attach_comp_cntr)(qp, counter, attr);

	/* The program can now learn that its requests are done without polling for them. */
	if (got_status(&call, status) && object_alive(call.subject))
		queues_untrack(call.subject);
	call_return(&call);
	return status;
}

#define COUNTER_CHANGE(name)                                                 \
	NEWER_HOOK(int, name, "IBVERBS_1.18", void *counter, uint64_t value) \
	{                                                                    \
		TRACE(name);                                                 \
		event.comp_cntr = (uintptr_t)counter;                        \
		event.value = value;                                         \
		call_enter(&call);                                           \
		return finish_status(&call, real(name)(counter, value));     \
	}

COUNTER_CHANGE(ibv_set_comp_cntr)
COUNTER_CHANGE(ibv_set_err_comp_cntr)
COUNTER_CHANGE(ibv_inc_comp_cntr)
COUNTER_CHANGE(ibv_inc_err_comp_cntr)
