// SPDX-License-Identifier: MIT
/* Rank N sends (N + 1) * 256 KiB to the next rank, and nothing to any other. */
#include <mpi.h>

#define MESSAGE 4096
#define ROUNDS 64

int main(int argc, char **argv)
{
	static char buffer[MESSAGE];
	int rank;
	int ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int sender = 0; sender < ranks; sender++) {
		int receiver = (sender + 1) % ranks;

		for (int i = 0; i < (sender + 1) * ROUNDS; i++) {
			if (rank == sender)
				MPI_Send(buffer, MESSAGE, MPI_BYTE, receiver, 0, MPI_COMM_WORLD);
			if (rank == receiver)
				MPI_Recv(buffer, MESSAGE, MPI_BYTE, sender, 0, MPI_COMM_WORLD,
					 MPI_STATUS_IGNORE);
		}
	}
	return MPI_Finalize();
}
