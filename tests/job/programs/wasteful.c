// SPDX-License-Identifier: MIT
/*
 * wasteful HABIT {bad|good}: a program that works, with a habit that makes it slow or without it.
 */
#include <string.h>
#include <unistd.h>

#include "rig.h"

#define LARGE (256 * 1024)
#define DEPTH 16

static bool bad;

static struct ibv_mr *large_region(const struct rig *rig)
{
	static char memory[LARGE];

	return must(ibv_reg_mr(rig->pd, memory, LARGE, RIG_ACCESS));
}

static void post(struct ibv_qp *qp, const struct ibv_mr *region, enum ibv_wr_opcode opcode,
		 uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)region->addr, length, region->lkey };
	struct ibv_send_wr request = {
		0, NULL, &sge, 1, opcode, IBV_SEND_SIGNALED, .wr.rdma = { sge.addr, region->rkey }
	};
	struct ibv_send_wr *refused;

	must_succeed(ibv_post_send(qp, &request, &refused));
}

static void await(const struct rig *rig, int count)
{
	while (count--)
		must_succeed(rig_wait(rig->cq).status);
}

/* A QP that is connected to itself, with these two attributes. */
static struct ibv_qp *loop_with(const struct rig *rig, enum ibv_mtu mtu, uint8_t reads)
{
	struct ibv_qp *qp = rig_loop(rig, DEPTH);
	struct ibv_qp_init_attr created;
	struct ibv_qp_attr attr;
	const int masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
	};

	must_succeed(ibv_query_qp(qp, &attr, masks[0] | masks[1] | masks[2], &created));
	rig_move(qp, IBV_QPS_RESET);
	attr.ah_attr = rig->address;
	attr.path_mtu = mtu;
	attr.max_rd_atomic = attr.max_dest_rd_atomic = reads;
	for (int step = 0; step < 3; step++) {
		attr.qp_state = IBV_QPS_INIT + step;
		must_succeed(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[step]));
	}
	return qp;
}

static void registration(const struct rig *rig)
{
	struct ibv_qp *qp = rig_loop(rig, DEPTH);

	for (int i = 0; i < 1000; i++) {
		struct ibv_mr *region =
			bad ? must(ibv_reg_mr(rig->pd, rig->buffer, RIG_BUFFER, RIG_ACCESS)) :
			      rig->mr;

		post(qp, region, IBV_WR_RDMA_WRITE, 64);
		await(rig, 1);
		if (bad)
			must_succeed(ibv_dereg_mr(region));
	}
}

static void receiver(const struct rig *rig)
{
	struct ibv_qp *qp = rig_loop(rig, DEPTH);

	for (int i = 0; i < 20; i++) {
		if (!bad)
			must_succeed(rig_receive(rig, qp, i));
		must_succeed(rig_send(rig, qp, i));
		usleep(1000);
		if (bad)
			must_succeed(rig_receive(rig, qp, i));
		await(rig, 2);
	}
}

static void write_much(const struct rig *rig, enum ibv_mtu mtu, int count)
{
	struct ibv_qp *qp = loop_with(rig, mtu, 4);
	struct ibv_mr *region = large_region(rig);

	for (int i = 0; i < count; i++) {
		post(qp, region, IBV_WR_RDMA_WRITE, LARGE);
		await(rig, 1);
	}
}

static void mtu(const struct rig *rig)
{
	write_much(rig, bad ? IBV_MTU_256 : IBV_MTU_4096, 4);
}

static void read_depth(const struct rig *rig)
{
	struct ibv_qp *qp = loop_with(rig, IBV_MTU_4096, bad ? 1 : DEPTH);

	for (int round = 0; round < 20; round++) {
		for (int i = 0; i < DEPTH; i++)
			post(qp, rig->mr, IBV_WR_RDMA_READ, 64);
		await(rig, DEPTH);
	}
}

static void rail(const struct rig *rig)
{
	struct rig other = rig_open("mlx5_1");

	write_much(rig, IBV_MTU_4096, 40);
	write_much(bad ? rig : &other, IBV_MTU_4096, 40);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(const struct rig *rig);
	} habits[] = {
		{ "registration", registration }, { "receiver", receiver }, { "mtu", mtu },
		{ "read-depth", read_depth },	  { "rail", rail },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(habits) / sizeof(*habits); i++) {
		if (strcmp(argv[1], habits[i].name) != 0)
			continue;

		struct rig rig = rig_open("mlx5_0");

		bad = !strcmp(argv[2], "bad");
		habits[i].run(&rig);
		return 0;
	}
	errx(2, "usage: wasteful HABIT {bad|good}");
}
