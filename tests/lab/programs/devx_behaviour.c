// SPDX-License-Identifier: MIT
/* The words of these commands are counted from mlx5_ifc.h, and not taken from the model. */
#include <endian.h>
#include <infiniband/mlx5dv.h>

#include "behaviour.h"

#define BAD_OPCODE 0x2
#define BAD_PARAMETER 0x3
#define BAD_RESOURCE 0x5
#define BAD_QP_STATE 0x10

static uint32_t out[4];

static int status(void)
{
	must(out[1]); /* the syndrome */
	return be32toh(out[0]) >> 24;
}

void devx_refusals(void)
{
	struct rig rig = rig_open(NULL);
	struct mlx5dv_devx_umem *umem = must(
		mlx5dv_devx_umem_reg(rig.context, rig.buffer, RIG_BUFFER, IBV_ACCESS_LOCAL_WRITE));
	uint32_t in[68] = { htobe32(0x7777 << 16) };

	expect(mlx5dv_devx_general_cmd(rig.context, in, 16, out, sizeof(out)), EREMOTEIO);
	expect(status(), BAD_OPCODE);

	in[0] = htobe32(0x400 << 16); /* CREATE_CQ */
	expect_refusal(mlx5dv_devx_obj_create(rig.context, in, sizeof(in), out, sizeof(out)),
		       EREMOTEIO);
	expect(status(), BAD_RESOURCE);
	in[5] = htobe32(umem->umem_id);	 /* dbr_umem_id */
	in[22] = htobe32(umem->umem_id); /* cq_umem_id */
	in[7] = htobe32(10 << 24);	 /* log_cq_size, too large for the umem */
	must(!mlx5dv_devx_obj_create(rig.context, in, sizeof(in), out, sizeof(out)));
	expect(status(), BAD_PARAMETER);
	in[7] = htobe32(4 << 24);
	must(mlx5dv_devx_obj_create(rig.context, in, sizeof(in), out, sizeof(out)));
	expect(mlx5dv_devx_umem_dereg(umem), EBUSY);

	struct ibv_qp *qp = rig_loop(&rig, 4);

	in[0] = htobe32(0x503 << 16); /* INIT2RTR_QP */
	in[2] = htobe32(qp->qp_num);
	expect(mlx5dv_devx_qp_modify(qp, in, sizeof(in), out, sizeof(out)), EREMOTEIO);
	expect(status(), BAD_QP_STATE);
}
