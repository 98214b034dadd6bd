/* The calls of libmlx5 that create verbs objects or keys, or give out a queue's memory. */
#include "../../hooks/create.h"
#include "../expose.h"
#include "ibvtrace/semantics.h"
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
	return cq_ex_end(&call, real(mlx5dv_create_cq)(context, attr, own));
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
	return finish_made(&call, event.dm, real(mlx5dv_alloc_dm)(context, attr, own));
}

/* Newer headers have an inline function of this name, which calls the next. */
NEWER_HOOK(struct ibv_flow *, mlx5dv_create_flow, "MLX5_1.6", void *matcher, void *value,
	   size_t count, void *actions)
{
	TRACE(mlx5dv_create_flow);
	call_enter(&call);
	return finish_made(&call, event.flow,
			   real(mlx5dv_create_flow)(matcher, value, count, actions));
}

NEWER_HOOK(struct ibv_flow *, __mlx5dv_create_flow, "MLX5_1.25.1", void *matcher, void *value,
	   size_t count, void *actions, size_t size)
{
	TRACE(mlx5dv_create_flow);
	call_enter(&call);
	return finish_made(&call, event.flow,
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

HOOK(mlx5dv_init_obj, "MLX5_1.2");
int hook_mlx5dv_init_obj(struct mlx5dv_obj *obj, uint64_t type)
{
	struct exposed queues = EXPOSED(obj, type);

	TRACE(mlx5dv_init_obj);
	event.obj_type = type;
	expose_begin(&call, &queues);
	return expose_end(&call, &queues, real(mlx5dv_init_obj)(obj, type));
}

HOOK(mlx5dv_create_mkey, "MLX5_1.10");
struct mlx5dv_mkey *hook_mlx5dv_create_mkey(struct mlx5dv_mkey_init_attr *attr)
{
	TRACE(mlx5dv_create_mkey);
	event.pd = attr ? changes(&call, attr->pd) : 0;
	call_enter(&call);

	struct mlx5dv_mkey *key = real(mlx5dv_create_mkey)(attr);

	if (got_pointer(&call, key)) {
		event.lkey = key->lkey;
		event.rkey = key->rkey;
	}
	call_return(&call);
	return key;
}

/* A firmware command starts with its big-endian opcode. */
static uint16_t command_opcode(const uint8_t *command, size_t size)
{
	return command && size >= 2 ? command[0] << 8 | command[1] : 0;
}

HOOK(mlx5dv_devx_obj_create, "MLX5_1.7");
struct mlx5dv_devx_obj *hook_mlx5dv_devx_obj_create(struct ibv_context *context, const void *in,
						    size_t in_size, void *out, size_t out_size)
{
	TRACE(mlx5dv_devx_obj_create);
	event.context = changes(&call, context);
	event.opcode = command_opcode(in, in_size);
	call_enter(&call);
	return finish_pointer(&call,
			      real(mlx5dv_devx_obj_create)(context, in, in_size, out, out_size));
}

HOOK(mlx5dv_devx_qp_modify, "MLX5_1.8");
int hook_mlx5dv_devx_qp_modify(struct ibv_qp *qp, const void *in, size_t in_size, void *out,
			       size_t out_size)
{
	TRACE(mlx5dv_devx_qp_modify);
	event.qp = changes(&call, qp);
	event.opcode = command_opcode(in, in_size);
	call_enter(&call);
	return finish_status(&call, real(mlx5dv_devx_qp_modify)(qp, in, in_size, out, out_size));
}
