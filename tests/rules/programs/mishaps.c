// SPDX-License-Identifier: MIT
/* mishaps NAME...: commits them all at once, and kills those that hang when stdin ends. */
#include "mishaps.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *current;
static int turn[2] = { -1, -1 }; /* a pipe that is open while a mishap starts */

void let_next_start(void)
{
	if (turn[1] >= 0)
		close(turn[1]);
	turn[1] = -1;
}

struct rig open_rig(const char *device)
{
	struct rig rig = rig_open(device);

	let_next_start();
	return rig;
}

void announce(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dprintf(STDOUT_FILENO, "%d %s\n", getpid(), current);
}

struct ibv_wc await_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		usleep(20000);
	return wc;
}

struct ibv_qp *make_qp(const struct rig *rig, struct ibv_srq *srq)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(rig, 8);

	attr.srq = srq;
	attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attr.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
	return must(ibv_create_qp_ex(rig->context, &attr));
}

struct ibv_srq *make_srq(const struct rig *rig)
{
	return must(ibv_create_srq(rig->pd, &(struct ibv_srq_init_attr){ .attr = { 8, 1 } }));
}

int post_shared_receive(const struct rig *rig, struct ibv_srq *srq, uint32_t length)
{
	struct ibv_sge sge = rig_sge(rig, length);
	struct ibv_recv_wr *bad;

	return ibv_post_srq_recv(srq, &(struct ibv_recv_wr){ length, NULL, &sge, 1 }, &bad);
}

static const struct mishap *find(const struct mishap *list, const char *name)
{
	while (list->name && strcmp(list->name, name) != 0)
		list++;
	return list->name ? list : NULL;
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--serve")) {
		serve(STDIN_FILENO);
		return 0;
	}
	must_succeed(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }));
	for (int i = 1; i < argc; i++) {
		const struct mishap *mishap =
			must(find(lone_mishaps, argv[i]) ?: find(joint_mishaps, argv[i]));

		current = mishap->name;
		must_succeed(pipe2(turn, O_CLOEXEC));
		if (!fork()) {
			announce();
			mishap->commit();
			exit(1);
		}
		let_next_start();
		must_succeed(read(turn[0], &(char){ 0 }, 1));
		close(turn[0]);
	}
	while (getchar() != EOF)
		continue;
	return 0;
}
