/* What the files of the mlx5 provider share. */
#pragma once

#include <infiniband/mlx5dv.h>

struct qp_ex_state;

/* Patches mlx5's own builders into an extended QP that mlx5dv_create_qp() has returned. */
void patch_mlx5_builders(struct ibv_qp_ex *qp, struct qp_ex_state *state);
