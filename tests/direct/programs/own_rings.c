// SPDX-License-Identifier: MIT
/*
 * Drives mlx5's rings itself, in ways that UCX seldom does: own_rings SCENARIO. Its queues are
 * followed if they were created inside a worker, and otherwise only sampled.
 */
#include <endian.h>
#include <infiniband/mlx5dv.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bare_worker.h"
#include "rig.h"

#define DEPTH 32
#define CQ_BYTES 4096

static struct rig rig;
static struct ibv_qp *qp;
static struct mlx5dv_qp ring;
static struct mlx5dv_cq cq;
static uint32_t posted;
static uint32_t polled;
static int cq_size = 255;
static void *worker;

static struct ibv_qp *create_qp(struct mlx5dv_qp *out, uint32_t depth)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, depth);

	attr.cap.max_send_sge = 1;
	attr.cap.max_inline_data = 0;

	struct ibv_qp *created = must(ibv_create_qp_ex(rig.context, &attr));

	must_succeed(
		mlx5dv_init_obj(&(struct mlx5dv_obj){ .qp = { created, out } }, MLX5DV_OBJ_QP));
	return created;
}

static void create_queues(void)
{
	rig.cq = must(ibv_create_cq(rig.context, cq_size, NULL, NULL, 0));
	must_succeed(mlx5dv_init_obj(&(struct mlx5dv_obj){ .cq = { rig.cq, &cq } }, MLX5DV_OBJ_CQ));
	qp = create_qp(&ring, DEPTH);
	rig_connect(&rig, qp, qp->qp_num);
}

/* A signaled request for `length` bytes. A write goes to `offset` in the rig's own buffer. */
static void post(uint8_t opcode, uint32_t length, uint64_t offset)
{
	struct mlx5_wqe_ctrl_seg *control = ring.sq.buf + posted % ring.sq.wqe_cnt * ring.sq.stride;
	struct mlx5_wqe_raddr_seg *remote = (void *)(control + 1);
	bool is_write = opcode == MLX5_OPCODE_RDMA_WRITE;

	mlx5dv_set_ctrl_seg(control, posted, opcode, 0, qp->qp_num, MLX5_WQE_CTRL_CQ_UPDATE,
			    2 + is_write, 0, 0);
	*remote = (struct mlx5_wqe_raddr_seg){ htobe64((uintptr_t)rig.buffer + offset),
					       htobe32(rig.mr->rkey) };
	mlx5dv_set_data_seg((void *)(remote + is_write), length, rig.mr->lkey,
			    (uintptr_t)rig.buffer);
	__atomic_store_n(&ring.dbrec[MLX5_SND_DBR], htobe32(++posted & 0xffff), __ATOMIC_RELEASE);
	__atomic_store_n((uint64_t *)ring.bf.reg, *(uint64_t *)control, __ATOMIC_SEQ_CST);
}

static void poll_one(void)
{
	uint8_t *op_own = cq.buf + (polled % cq.cqe_cnt + 1) * cq.cqe_size - 1;
	uint8_t value;

	while ((value = __atomic_load_n(op_own, __ATOMIC_ACQUIRE)) >> 4 == MLX5_CQE_INVALID ||
	       (value & 1) != (polled / cq.cqe_cnt & 1))
		sched_yield();
	cq.dbrec[0] = htobe32(++polled);
}

/* The Nth write has N bytes, so that a trace shows which ones it has. */
static void write_and_poll(int count, bool with_progress)
{
	for (int i = 0; i < count; i++) {
		post(MLX5_OPCODE_RDMA_WRITE, posted + 1, 0);
		poll_one();
		if (with_progress)
			ucp_worker_progress(worker);
	}
}

static void write_past_the_end(void)
{
	post(MLX5_OPCODE_RDMA_WRITE, 64, RIG_BUFFER - 32);
	poll_one();
}

static void follow(void (*create)(void))
{
	must_succeed(ucp_worker_create((void *)create, NULL, &worker));
}

static void lapped(void)
{
	follow(create_queues);
	write_and_poll(200, false);
	write_and_poll(5, true);
}

static void cq_lapped(void)
{
	cq_size = 15;
	follow(create_queues);
	write_and_poll(1, true);
	write_and_poll(20, false);
	write_and_poll(5, true);
}

/* The first post after the reset gives the doorbell record the value that it had before. */
static void reset(void)
{
	follow(create_queues);
	write_past_the_end();
	rig_move(qp, IBV_QPS_RESET);
	rig_connect(&rig, qp, qp->qp_num);
	posted = 0;
	write_and_poll(3, true);
}

static void *create_and_destroy(void *done)
{
	/* A ring this large has a mapping of its own, which goes with the QP. */
	for (int i = 0; i < 300; i++)
		must_succeed(ibv_destroy_qp(create_qp(&(struct mlx5dv_qp){ 0 }, 8192)));
	must_succeed(ibv_destroy_qp(qp));
	must_succeed(ibv_destroy_cq(rig.cq));
	__atomic_store_n((bool *)done, true, __ATOMIC_RELEASE);
	return NULL;
}

static void destroyed_by_another_thread(void)
{
	bool done = false;
	pthread_t thread;

	follow(create_queues);
	write_and_poll(1, true);
	must_succeed(pthread_create(&thread, NULL, create_and_destroy, &done));
	while (!__atomic_load_n(&done, __ATOMIC_ACQUIRE))
		ucp_worker_progress(worker);
	pthread_join(thread, NULL);
}

static void sampled(void)
{
	create_queues();
	write_and_poll(100, false);
	must_succeed(ibv_dereg_mr(rig.mr));
	must_succeed(ibv_destroy_qp(qp));
}

static void sampled_failure(void)
{
	create_queues();
	write_and_poll(100, false);
	write_past_the_end();
	must_succeed(ibv_dereg_mr(rig.mr));
	must_succeed(ibv_destroy_qp(qp));
}

static void wait_to_be_looked_at(void)
{
	printf("%d\n", getpid());
	fflush(stdout);
	pause();
}

/* No receive is ever posted, so the sends stay outstanding. */
static void sampled_waiting(void)
{
	create_queues();
	write_and_poll(100, false);
	post(MLX5_OPCODE_SEND, 111, 0);
	post(MLX5_OPCODE_SEND, 222, 0);
	wait_to_be_looked_at();
}

static void unread_failure(void)
{
	follow(create_queues);
	write_and_poll(3, true);
	write_past_the_end();
	wait_to_be_looked_at();
}

static uint32_t register_umem(void *memory)
{
	return must(mlx5dv_devx_umem_reg(rig.context, memory, CQ_BYTES, IBV_ACCESS_LOCAL_WRITE))
		->umem_id;
}

/* To the CPU, a GPU's addresses are a mapping without access. The words are from mlx5_ifc.h. */
static void *create_gpu_cq(unsigned int log_size)
{
	void *memory =
		mmap(NULL, CQ_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint32_t in[68] = { htobe32(0x400 << 16), [5] = htobe32(register_umem(rig.buffer)),
			    [7] = htobe32(log_size << 24), [22] = htobe32(register_umem(memory)) };

	must_succeed(mprotect(memory, CQ_BYTES, PROT_NONE));
	return mlx5dv_devx_obj_create(rig.context, in, sizeof(in), (uint32_t[4]){ 0 }, 16);
}

static void create_gpu_cq_too(void)
{
	create_queues();
	must(create_gpu_cq(6));
}

static void device_memory(void)
{
	follow(create_gpu_cq_too);
	write_and_poll(3, true);
}

/* The model of the adapter compresses nothing, so this marks the next entry as an adapter would. */
static void compressed(void)
{
	follow(create_queues);
	write_and_poll(3, true);

	uint8_t *op_own = cq.buf + 4 * (size_t)cq.cqe_size - 1;

	*op_own = 3 << 2;
	ucp_worker_progress(worker);
	*op_own = MLX5_CQE_INVALID << 4;
	write_and_poll(3, true);
	write_past_the_end();
}

/* The QP is never destroyed, and its rings are gone when the process ends. */
static void unmapped(void)
{
	create_queues();
	write_and_poll(3, false);
	must_succeed(munmap(cq.buf, (size_t)cq.cqe_cnt * cq.cqe_size));
	_exit(0);
}

/* Like UCX, it frees a ring although the queue could not be destroyed. */
static void freed_anyway(void)
{
	follow(create_queues);
	write_and_poll(3, true);
	must(ibv_destroy_cq(rig.cq) == EBUSY);
	must_succeed(mprotect(cq.buf, (size_t)cq.cqe_cnt * cq.cqe_size, PROT_NONE));
	for (int i = 0; i < 100; i++)
		ucp_worker_progress(worker);
	_exit(0);
}

static void refused(void)
{
	must(!create_gpu_cq(10));
	exit(1);
}

int main(int argc, char **argv)
{
#define SCENARIO(name)      \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		SCENARIO(lapped),	   SCENARIO(cq_lapped),
		SCENARIO(reset),	   SCENARIO(destroyed_by_another_thread),
		SCENARIO(sampled),	   SCENARIO(sampled_failure),
		SCENARIO(sampled_waiting), SCENARIO(unread_failure),
		SCENARIO(device_memory),   SCENARIO(compressed),
		SCENARIO(unmapped),	   SCENARIO(refused),
		SCENARIO(freed_anyway),
	};
	struct ibv_device **list = must(ibv_get_device_list(NULL));

	rig = rig_on(must(mlx5dv_open_device(
		list[0], &(struct mlx5dv_context_attr){ MLX5DV_CONTEXT_FLAGS_DEVX })));
	for (size_t i = 0; argc == 2 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name) != 0)
			continue;
		scenarios[i].run();
		return 0;
	}
	errx(2, "usage: own_rings SCENARIO");
}
