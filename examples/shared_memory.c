// SPDX-License-Identifier: MIT
/*
 * One-sided access: the client reads and changes the server's memory, which only waits.
 *   shared_memory PORT        shared_memory HOST PORT TEXT
 */
#include <rdmamsg.h>
#include <stdio.h>
#include <stdlib.h>

#define BOARD_SIZE 64

static void check(ssize_t result)
{
	if (result < 0 || result == RDMAMSG_FELL_BACK)
		fprintf(stderr, "%s\n", rdmamsg_reason());
	if (result < 0)
		exit(1);
}

static void serve(const char *port)
{
	char board[BOARD_SIZE] = "nothing yet";
	struct rdmamsg *listener, *conn;
	struct rdmamsg_region *region;

	check(rdmamsg_listen(&listener, NULL, port, NULL));
	check(rdmamsg_accept(listener, &conn, 0));
	check(rdmamsg_register(conn, &region, board, sizeof(board),
			       RDMAMSG_REMOTE_READ | RDMAMSG_REMOTE_WRITE));

	struct rdmamsg_key key = rdmamsg_region_key(region);

	check(rdmamsg_send(conn, &key, sizeof(key), 0));
	check(rdmamsg_recv(conn, NULL, 0, 0)); /* an empty message: the client is done */
	check(rdmamsg_deregister(region));
	printf("the board now says: %.*s\n", BOARD_SIZE, board);
	check(rdmamsg_close(conn));
	check(rdmamsg_close(listener));
}

static void visit(const char *host, const char *port, const char *text)
{
	char board[BOARD_SIZE];
	struct rdmamsg_key key = { 0 };
	struct rdmamsg *conn;

	check(rdmamsg_connect(&conn, host, port, NULL));
	check(rdmamsg_recv(conn, &key, sizeof(key), 0));
	check(rdmamsg_read(conn, board, sizeof(board), &key, 0));
	printf("the board said: %.*s\n", BOARD_SIZE, board);

	snprintf(board, sizeof(board), "%s", text);
	check(rdmamsg_write(conn, board, sizeof(board), &key, 0));
	check(rdmamsg_send(conn, NULL, 0, 0));
	check(rdmamsg_close(conn));
}

int main(int argc, char **argv)
{
	if (argc == 2) {
		serve(argv[1]);
	} else if (argc == 4) {
		visit(argv[1], argv[2], argv[3]);
	} else {
		fprintf(stderr, "usage: PORT, or HOST PORT TEXT\n");
		return 1;
	}
	return 0;
}
