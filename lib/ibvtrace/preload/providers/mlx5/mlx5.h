/* SPDX-License-Identifier: MIT */
/* What the files of the mlx5 provider share. */
#pragma once

#include <infiniband/mlx5dv.h>

#include "../../direct/queues.h"
#include "../../patch.h"

struct qp_ex_state;

/* Patches mlx5's own builders into an extended QP that mlx5dv_create_qp() has returned. */
void patch_mlx5_builders(struct ibv_qp_ex *qp, struct qp_ex_state *state);

extern const struct ring_reader mlx5_reader __attribute__((visibility("hidden")));

static inline bool port_is_ethernet(const struct context_state *context, unsigned int port)
{
	return context && context->is_ethernet[port == 2];
}

static inline bool qp_is_on_ethernet(const struct object *qp)
{
	return port_is_ethernet(qp->context, qp->port);
}
