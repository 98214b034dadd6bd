// SPDX-License-Identifier: MIT
/*
 * all_to_all FILE: one rank of a job in which each sends a message to each, over a QP for every
 * pair. RANK and WORLD_SIZE come from the environment, and the ranks meet in FILE.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

#define MOST_RANKS 256

struct meeting {
	atomic_uint arrivals;
	uint32_t qp_nums[MOST_RANKS][MOST_RANKS];
};

static void barrier(struct meeting *meeting, unsigned int ranks)
{
	unsigned int all = (meeting->arrivals++ / ranks + 1) * ranks;

	while (meeting->arrivals < all)
		usleep(100000);
}

int main(int argc, char **argv)
{
	unsigned int rank = strtoul(must(getenv("RANK")), NULL, 10);
	unsigned int ranks = strtoul(must(getenv("WORLD_SIZE")), NULL, 10);
	int fd = argc == 2 ? open(argv[1], O_RDWR | O_CREAT, 0600) : -1;

	if (fd < 0 || rank >= ranks || ranks > MOST_RANKS)
		errx(2, "usage: all_to_all FILE, with at most %d ranks", MOST_RANKS);
	/* If one rank fails, the others must not wait for it for ever. */
	alarm(600);
	must_succeed(ftruncate(fd, sizeof(struct meeting)));

	struct meeting *meeting =
		mmap(NULL, sizeof(*meeting), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	struct rig rig = rig_open(NULL);
	struct ibv_qp *qps[MOST_RANKS];

	must(meeting != MAP_FAILED);
	must_succeed(ibv_destroy_cq(rig.cq));
	rig.cq = must(ibv_create_cq(rig.context, 2 * MOST_RANKS, NULL, NULL, 0));
	for (unsigned int peer = 0; peer < ranks; peer++) {
		struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, 4);

		qps[peer] = peer == rank ? NULL : must(ibv_create_qp_ex(rig.context, &attr));
		meeting->qp_nums[rank][peer] = qps[peer] ? qps[peer]->qp_num : 0;
	}
	barrier(meeting, ranks);
	for (unsigned int peer = 0; peer < ranks; peer++) {
		if (peer == rank)
			continue;
		rig_connect(&rig, qps[peer], meeting->qp_nums[peer][rank]);
		must_succeed(rig_receive(&rig, qps[peer], peer));
	}
	barrier(meeting, ranks);
	for (unsigned int i = 1; i < ranks; i++)
		must_succeed(rig_send(&rig, qps[(rank + i) % ranks], i));
	barrier(meeting, ranks);
	for (unsigned int i = 0; i < 2 * (ranks - 1); i++)
		must_succeed(rig_wait(rig.cq).status);
	barrier(meeting, ranks);
	for (unsigned int i = 1; i < ranks; i++)
		must_succeed(ibv_destroy_qp(qps[(rank + i) % ranks]));
	rig_close(&rig);
	return 0;
}
