// SPDX-License-Identifier: MIT
/* The calls of libmlx4 and libhns that create verbs objects, or give out a queue's memory. */
#include <infiniband/mlx4dv.h>

#include "../hooks/create.h"
#include "expose.h"

HOOK(mlx4dv_create_qp, "MLX4_1.0");
struct ibv_qp *hook_mlx4dv_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
				     struct mlx4dv_qp_init_attr *own)
{
	TRACE(mlx4dv_create_qp);
	qp_ex_begin(&call, context, attr);
	return qp_end(&call, &attr->cap, real(mlx4dv_create_qp)(context, attr, own));
}

NEWER_HOOK(struct ibv_qp *, hnsdv_create_qp, "HNS_1.0", struct ibv_context *context,
	   struct ibv_qp_init_attr_ex *attr, void *own)
{
	TRACE(hnsdv_create_qp);
	qp_ex_begin(&call, context, attr);
	return qp_end(&call, &attr->cap, real(hnsdv_create_qp)(context, attr, own));
}

HOOK(mlx4dv_init_obj, "MLX4_1.0");
int hook_mlx4dv_init_obj(struct mlx4dv_obj *obj, uint64_t type)
{
	struct exposed queues = EXPOSED(obj, type);

	TRACE(mlx4dv_init_obj);
	event.obj_type = type;
	expose_begin(&call, &queues);

	int status = real(mlx4dv_init_obj)(obj, type);

	got_status(&call, status);
	expose_end(&call, &queues);
	return status;
}
