// SPDX-License-Identifier: MIT
/* Sends one message and prints the answer:  echo_client HOST PORT TEXT */
#include <rdmamsg.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
	struct rdmamsg *conn;
	char answer[4096];
	ssize_t size;

	if (argc != 4 || rdmamsg_connect(&conn, argv[1], argv[2], NULL) < 0) {
		fprintf(stderr, "%s\n", argc != 4 ? "usage: HOST PORT TEXT" : rdmamsg_reason());
		return 1;
	}
	fprintf(stderr, "using %s\n", rdmamsg_transport_reason(conn));

	if (rdmamsg_send(conn, argv[3], strlen(argv[3]), 0) == 0 &&
	    (size = rdmamsg_recv(conn, answer, sizeof(answer), 0)) >= 0) {
		printf("%.*s\n", (int)size, answer);
		return rdmamsg_close(conn) < 0;
	}
	fprintf(stderr, "%s\n", rdmamsg_reason());
	rdmamsg_close(conn);
	return 1;
}
