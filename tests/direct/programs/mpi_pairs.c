// SPDX-License-Identifier: MIT
/*
 * Each rank sends the next one, and the one three on, amounts that tell every pair from the others.
 */
#include <mpi.h>

#define UNIT 65536
#define MOST_RANKS 32

static int bytes_between(int from, int step)
{
	return (from + 1 + (step == 3 ? MOST_RANKS : 0)) * UNIT;
}

int main(int argc, char **argv)
{
	static char out[2 * MOST_RANKS * UNIT];
	static char in[sizeof(out)];
	int rank;
	int size;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int step = 1; step <= 3; step += 2) {
		int from = (rank + size - step) % size;

		MPI_Sendrecv(out, bytes_between(rank, step), MPI_CHAR, (rank + step) % size, 0, in,
			     bytes_between(from, step), MPI_CHAR, from, 0, MPI_COMM_WORLD,
			     MPI_STATUS_IGNORE);
	}
	MPI_Finalize();
	return 0;
}
