// SPDX-License-Identifier: MIT
/* Sends back every message of one client, whatever its size:  echo_server PORT */
#include <rdmamsg.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	struct rdmamsg *listener, *conn;
	void *message;
	ssize_t size;

	if (argc != 2 || rdmamsg_listen(&listener, NULL, argv[1], NULL) < 0 ||
	    rdmamsg_accept(listener, &conn, 0) < 0) {
		fprintf(stderr, "%s\n", argc != 2 ? "usage: PORT" : rdmamsg_reason());
		return 1;
	}
	fprintf(stderr, "using %s\n", rdmamsg_transport_reason(conn));

	while ((size = rdmamsg_recv_alloc(conn, &message, 0)) >= 0) {
		rdmamsg_send(conn, message, size, 0);
		free(message);
	}
	rdmamsg_close(listener);
	return rdmamsg_close(conn) < 0;
}
