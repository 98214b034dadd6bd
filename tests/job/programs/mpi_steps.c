// SPDX-License-Identifier: MIT
/* mpi_steps PATTERN TROUBLE RANK STEPS COMPUTE_MS: a job that computes and communicates in turn. */
#include <mpi.h>

#include "trouble.h"

#define SMALL 64
#define LARGE 32768
#define MOST_RANKS 64

static int rank;
static int size;
static double sent[LARGE];
static double received[LARGE];

static void shift(int distance)
{
	MPI_Sendrecv(sent, SMALL, MPI_DOUBLE, (rank + size + distance) % size, 0, received, SMALL,
		     MPI_DOUBLE, (rank + size - distance) % size, 0, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
}

static void communicate(const char *pattern)
{
	if (strstr(pattern, "bcast"))
		MPI_Bcast(sent, SMALL, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	if (strstr(pattern, "ring") || strstr(pattern, "halo"))
		shift(1);
	if (strstr(pattern, "halo"))
		shift(-1);
	if (strstr(pattern, "alltoall"))
		MPI_Alltoall(sent, SMALL, MPI_DOUBLE, received, SMALL, MPI_DOUBLE, MPI_COMM_WORLD);
	if (strstr(pattern, "allreduce"))
		MPI_Allreduce(sent, received, strstr(pattern, "large") ? LARGE : SMALL, MPI_DOUBLE,
			      MPI_SUM, MPI_COMM_WORLD);
	if (strstr(pattern, "tree")) {
		MPI_Reduce(sent, received, SMALL, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
		MPI_Bcast(received, SMALL, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	}
	if (strstr(pattern, "barrier"))
		MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
	if (argc != 6)
		errx(2, "usage: mpi_steps PATTERN TROUBLE RANK STEPS COMPUTE_MS");

	struct trouble trouble = trouble_from(argv + 2);

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (size > MOST_RANKS)
		errx(2, "too many ranks");
	/* As programs do, it starts with traffic of another shape than that of its steps. */
	MPI_Bcast(sent, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	MPI_Gather(sent, 1, MPI_DOUBLE, received, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	for (int step = 0; has_step(&trouble, step); step++) {
		if (!compute(&trouble, rank, step))
			MPI_Recv(received, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 99, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE);
		communicate(argv[1]);
	}
	MPI_Finalize();
	return 0;
}
