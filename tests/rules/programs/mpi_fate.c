// SPDX-License-Identifier: MIT
/*
 * A correct MPI program, in which each rank trades messages with every other. It returns the number
 * that it is given. With "kill", rank 2 is killed while the others are still sending to it.
 */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define MOST_RANKS 64
#define ROUNDS 20
#define VICTIM 2

int main(int argc, char **argv)
{
	static char out[MOST_RANKS][256], in[MOST_RANKS][256];
	const char *fate = argc > 1 ? argv[1] : "0";
	int rank;

	MPI_Init(&argc, &argv);
	/* The launcher would otherwise stop the survivors before they notice. */
	signal(SIGTERM, SIG_IGN);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int round = 0; round < ROUNDS; round++)
		MPI_Alltoall(out, sizeof(*out), MPI_BYTE, in, sizeof(*in), MPI_BYTE,
			     MPI_COMM_WORLD);
	while (!strcmp(fate, "kill")) {
		static int received;

		if (rank != VICTIM)
			MPI_Send(out, sizeof(*out), MPI_BYTE, VICTIM, 0, MPI_COMM_WORLD);
		else if (++received < 1000)
			MPI_Recv(in, sizeof(*in), MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE);
		else
			raise(SIGKILL);
	}
	MPI_Finalize();
	return (int)strtol(fate, NULL, 10);
}
