// SPDX-License-Identifier: MIT
/* The calls of libmlx5 that create verbs objects or keys, or give out a queue's memory. */
#include "../../hooks/create.h"
#include "../expose.h"
#include "ibvtrace/mlx5_ring.h"
#include "mlx5.h"

HOOK(mlx5dv_open_device, "MLX5_1.7");
struct ibv_context *hook_mlx5dv_open_device(struct ibv_device *device,
					    struct mlx5dv_context_attr *attr)
{
	TRACE(mlx5dv_open_device);
	open_begin(&call, device);
	/* UCX tries this on every device, so a failure says nothing about the host. */
	return open_end(&call, NULL, real(mlx5dv_open_device)(device, attr));
}

HOOK(mlx5dv_create_cq, "MLX5_1.1");
struct ibv_cq_ex *hook_mlx5dv_create_cq(struct ibv_context *context,
					struct ibv_cq_init_attr_ex *attr,
					struct mlx5dv_cq_init_attr *own)
{
	TRACE(mlx5dv_create_cq);
	cq_ex_begin(&call, context, attr);

	struct ibv_cq_ex *cq = cq_ex_end(&call, real(mlx5dv_create_cq)(context, attr, own));

	if (call.subject && own)
		call.subject->compressed = own->comp_mask & MLX5DV_CQ_INIT_ATTR_MASK_COMPRESSED_CQE;
	return cq;
}

static void describe_dc(struct call *call, const struct mlx5dv_dc_init_attr *dc)
{
	ibv_create_qp_event *event = (ibv_create_qp_event *)call->record;

	if (dc->dc_type == MLX5DV_DCTYPE_DCI)
		event->qp_type = VENDOR_QPT_DCI;
	if (dc->dc_type == MLX5DV_DCTYPE_DCT) {
		event->qp_type = VENDOR_QPT_DCT;
		event->dc_key = dc->dct_access_key;
		call_has(call, HAS_DC_KEY);
	}
}

HOOK(mlx5dv_create_qp, "MLX5_1.3");
struct ibv_qp *hook_mlx5dv_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
				     struct mlx5dv_qp_init_attr *own)
{
	TRACE(mlx5dv_create_qp);
	if (attr && attr->qp_type == IBV_QPT_DRIVER && own &&
	    own->comp_mask & MLX5DV_QP_INIT_ATTR_MASK_DC)
		describe_dc(&call, &own->dc_init_attr);
	qp_ex_begin(&call, context, attr);

	struct ibv_qp *qp = real(mlx5dv_create_qp)(context, attr, own);

	qp_created(&call, &attr->cap, qp);
	if (call.subject && call.subject->patched)
		patch_mlx5_builders((struct ibv_qp_ex *)qp, call.subject->patched);
	call_return(&call);
	return qp;
}

HOOK(mlx5dv_create_wq, "MLX5_1.3");
struct ibv_wq *hook_mlx5dv_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr,
				     struct mlx5dv_wq_init_attr *own)
{
	TRACE(mlx5dv_create_wq);
	wq_begin(&call, context, attr);
	return wq_end(&call, attr, real(mlx5dv_create_wq)(context, attr, own));
}

HOOK(mlx5dv_alloc_dm, "MLX5_1.10");
struct ibv_dm *hook_mlx5dv_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr,
				    struct mlx5dv_alloc_dm_attr *own)
{
	TRACE(mlx5dv_alloc_dm);
	dm_begin(&call, context, attr);
	return finish_created(&call, event.dm, real(mlx5dv_alloc_dm)(context, attr, own));
}

/* Newer headers have an inline function of this name, which calls the next. */
NEWER_HOOK(struct ibv_flow *, mlx5dv_create_flow, "MLX5_1.6", void *matcher, void *value,
	   size_t count, void *actions)
{
	TRACE(mlx5dv_create_flow);
	call_enter(&call);
	return finish_created(&call, event.flow,
			      real(mlx5dv_create_flow)(matcher, value, count, actions));
}

NEWER_HOOK(struct ibv_flow *, __mlx5dv_create_flow, "MLX5_1.25.1", void *matcher, void *value,
	   size_t count, void *actions, size_t size)
{
	TRACE(mlx5dv_create_flow);
	call_enter(&call);
	return finish_created(&call, event.flow,
			      real(__mlx5dv_create_flow)(matcher, value, count, actions, size));
}

NEWER_HOOK(struct ibv_mr *, mlx5dv_reg_dmabuf_mr, "MLX5_1.25", struct ibv_pd *pd, uint64_t offset,
	   size_t length, uint64_t iova, int fd, int access, int own_access)
{
	TRACE(mlx5dv_reg_dmabuf_mr);
	event.offset = offset;
	event.iova = iova;
	event.fd = fd;
	register_begin(&call, pd, HAS_RANGE | HAS_OFFSET | HAS_IOVA | HAS_DESCRIPTOR, length,
		       access);
	return register_end(&call, real(mlx5dv_reg_dmabuf_mr)(pd, offset, length, iova, fd, access,
							      own_access));
}

static struct direct_ring ring_at(enum ring_format format, const void *start, uint32_t entries,
				  uint32_t stride, const void *doorbell)
{
	if (!start || !entries || !stride)
		return (struct direct_ring){ 0 };
	return (struct direct_ring){ (uintptr_t)start, (uintptr_t)doorbell, format,
				     entries > 1 ? 32 - __builtin_clz(entries - 1) : 0,
				     __builtin_ctz(stride) };
}

static void add_queue(struct object *object, struct direct_ring first, struct direct_ring second)
{
	struct direct_setup setup = { { first, second }, .reader = &mlx5_reader };

	if (!object)
		return;
	if (object->kind == KIND_QP ?
		    object->qp_type != VENDOR_QPT_DCT &&
			    (!mlx5_can_read(object->qp_type) || !first.ring_format) :
		    !first.ring_format)
		setup.visibility = VISIBILITY_UNDECODED;
	else if (first.ring_format == RING_MLX5_COMPRESSED_CQ)
		setup.visibility = VISIBILITY_COMPRESSED;
	direct_add(object, setup);
}

static void add_queues(const struct exposed *queues, const struct mlx5dv_obj *obj)
{
	const struct mlx5dv_cq *cq = queues->cq ? obj->cq.out : NULL;
	const struct mlx5dv_srq *srq = queues->srq ? obj->srq.out : NULL;
	const struct mlx5dv_qp *qp = queues->qp ? obj->qp.out : NULL;
	const struct direct_ring none = { 0 };

	if (cq && queues->objects[EXPOSED_CQ])
		add_queue(queues->objects[EXPOSED_CQ],
			  ring_at(queues->objects[EXPOSED_CQ]->compressed ?
					  RING_MLX5_COMPRESSED_CQ :
					  RING_MLX5_CQ,
				  cq->buf, cq->cqe_cnt, cq->cqe_size, NULL),
			  none);
	if (srq)
		add_queue(queues->objects[EXPOSED_SRQ],
			  ring_at(RING_MLX5_SRQ, srq->buf, srq->tail + 1, srq->stride, srq->dbrec),
			  none);
	if (qp)
		add_queue(queues->objects[EXPOSED_QP],
			  ring_at(RING_MLX5_SEND, qp->sq.buf, qp->sq.wqe_cnt, qp->sq.stride,
				  qp->dbrec ? qp->dbrec + MLX5_SND_DBR : NULL),
			  ring_at(RING_MLX5_RECV, qp->rq.buf, qp->rq.wqe_cnt, qp->rq.stride,
				  qp->dbrec));
}

static void number_pd(struct ibv_pd *pd, uint32_t number)
{
	struct object *object = object_of(pd);
	struct object *context = object_of(pd->context);

	if (object_alive(object) && context) {
		object->context = context->patched;
		object_set_number(object, number);
	}
}

/* DEVX commands name verbs objects by the numbers that this call gives. */
static void learn_numbers(const struct exposed *queues, const struct mlx5dv_obj *obj, uint64_t type)
{
	if (type & MLX5DV_OBJ_PD)
		number_pd(obj->pd.in, obj->pd.out->pdn);
	if (object_alive(queues->objects[EXPOSED_CQ]))
		object_set_number(queues->objects[EXPOSED_CQ], obj->cq.out->cqn);
	if (object_alive(queues->objects[EXPOSED_SRQ]) &&
	    obj->srq.out->comp_mask & MLX5DV_SRQ_MASK_SRQN)
		object_set_number(queues->objects[EXPOSED_SRQ], obj->srq.out->srqn);
}

HOOK(mlx5dv_init_obj, "MLX5_1.2");
int hook_mlx5dv_init_obj(struct mlx5dv_obj *obj, uint64_t type)
{
	struct exposed queues = EXPOSED(obj, type);

	TRACE(mlx5dv_init_obj);
	event.obj_type = type;
	call_has(&call, queues.wq ? 0 : IS_DIRECT);
	expose_begin(&call, &queues);

	int status = real(mlx5dv_init_obj)(obj, type);

	if (got_status(&call, status))
		learn_numbers(&queues, obj, type);
	if (expose_end(&call, &queues) && !queues.wq)
		add_queues(&queues, obj);
	return status;
}

HOOK(mlx5dv_create_mkey, "MLX5_1.10");
struct mlx5dv_mkey *hook_mlx5dv_create_mkey(struct mlx5dv_mkey_init_attr *attr)
{
	typeof(&mlx5dv_init_obj) init_obj =
		symbol_find(&symbol_mlx5dv_init_obj, __builtin_return_address(0));
	struct mlx5dv_pd pd = { 0 };

	TRACE(mlx5dv_create_mkey);
	event.pd = attr ? changes(&call, attr->pd) : 0;
	/* The library sends a command of its own for the key, which names the PD by its number. */
	if (attr && object_alive(call.subject) && init_obj &&
	    !init_obj(&(struct mlx5dv_obj){ .pd = { attr->pd, &pd } }, MLX5DV_OBJ_PD))
		number_pd(attr->pd, pd.pdn);
	call_enter(&call);

	struct mlx5dv_mkey *key = real(mlx5dv_create_mkey)(attr);

	if (got_pointer(&call, key)) {
		event.lkey = key->lkey;
		event.rkey = key->rkey;
	}
	call_return(&call);
	return key;
}
