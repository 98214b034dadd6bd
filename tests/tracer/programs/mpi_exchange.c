// SPDX-License-Identifier: MIT
/* Two ranks swap a small message and a large one, which take different paths through UCX. */
#include <mpi.h>

#define LARGE 65536

int main(int argc, char **argv)
{
	static int numbers[LARGE];
	int wrong = 0;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int large = 0; large <= 1; large++) {
		int count = large ? LARGE : 1;

		numbers[count - 1] = rank;
		MPI_Sendrecv_replace(numbers, count, MPI_INT, !rank, 0, !rank, 0, MPI_COMM_WORLD,
				     MPI_STATUS_IGNORE);
		wrong |= numbers[count - 1] != !rank;
	}
	MPI_Finalize();
	return wrong;
}
