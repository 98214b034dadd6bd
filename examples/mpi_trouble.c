// SPDX-License-Identifier: MIT
/*
 * The job of scripts/demo. Its ranks compute, write into their neighbour's window and reduce, until
 * rank 2 goes wrong: mpi_trouble {overrun | hang}.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CELLS 4096
#define STEPS 100
#define BAD_RANK 2
#define BAD_STEP 50

static void load_batch(void)
{
	puts("rank 2 is loading a batch");
	fflush(stdout);
	sleep(3600);
}

static void send_edge(MPI_Win window, int neighbour, MPI_Aint cell)
{
	static const double edge[64];

	MPI_Put(edge, 64, MPI_DOUBLE, neighbour, cell, 64, MPI_DOUBLE, window);
	MPI_Win_flush(neighbour, window);
}

int main(int argc, char **argv)
{
	static double grid[CELLS] __attribute__((aligned(4096)));
	const char *trouble = argc > 1 ? argv[1] : "";
	double sum = 0;
	MPI_Win window;
	int rank;
	int ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Win_create(grid, sizeof(grid), sizeof(*grid), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
	for (int step = 0; step < STEPS; step++) {
		int goes_wrong = rank == BAD_RANK && step == BAD_STEP;

		send_edge(window, (rank + 1) % ranks,
			  goes_wrong && !strcmp(trouble, "overrun") ? CELLS - 32 : 0);
		if (goes_wrong && !strcmp(trouble, "hang"))
			load_batch();
		MPI_Allreduce(&grid[0], &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	}
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
