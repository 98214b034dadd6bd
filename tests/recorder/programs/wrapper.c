// SPDX-License-Identifier: MIT
/* A library between a program and the verbs, as UCX or a Cython module is. */
#include "wrapper.h"

#include <unistd.h>

#include "rig.h"

static int register_inside(struct rig *rig)
{
	return !ibv_reg_mr(rig->pd, rig->buffer, 64, IBV_ACCESS_REMOTE_WRITE);
}

int wrapper_register_wrongly(void)
{
	struct rig rig = rig_open(NULL);

	return register_inside(&rig);
}

int wrapper_post_wrongly(void)
{
	struct rig rig = rig_open(NULL);
	struct ibv_qp *qp = rig_loop(&rig, 4);
	struct ibv_sge too_many[64] = { 0 };
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND, .sg_list = too_many, .num_sge = 64 };
	struct ibv_send_wr *bad;

	return ibv_post_send(qp, &wr, &bad) != 0;
}

void wrapper_call_later(int calling, int go)
{
	char byte = 0;

	if (write(calling, &byte, 1) == 1 && read(go, &byte, 1) == 1)
		rig_open(NULL);
	(void)!write(calling, &byte, 1);
}
