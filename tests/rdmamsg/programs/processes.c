// SPDX-License-Identifier: MIT
/* Processes that exit without closing, and that fork. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

#define SMALL_MESSAGES 2000
#define CHILDREN 3

static void *fail_if_woken(void *conn)
{
	rdmamsg_recv(conn, NULL, 0, 0);
	_exit(EXIT_FAILURE);
}

static void send_and_exit(void)
{
	struct rdmamsg *conn = open_connection();
	pthread_t reader;

	pthread_create(&reader, NULL, fail_if_woken, conn);
	for (size_t i = 0; i < SMALL_MESSAGES; i++)
		send_pattern(conn, 100, i, RDMAMSG_MORE);
	send_pattern(conn, 3 * MIB, 0, RDMAMSG_DONTWAIT);
	exit(EXIT_SUCCESS);
}

static void receive_from_exited(void)
{
	struct rdmamsg *conn = open_connection();

	for (size_t i = 0; i < SMALL_MESSAGES; i++)
		receive_pattern(conn, 100, i);
	receive_pattern(conn, 3 * MIB, 0);
	EXPECT(rdmamsg_recv(conn, NULL, 0, 0), RDMAMSG_EOF);
	EXPECT(rdmamsg_close(conn), 0);
}

static void send_and_vanish(void)
{
	struct rdmamsg *conn = open_connection();

	for (size_t i = 0; i < SMALL_MESSAGES; i++)
		send_pattern(conn, 400, i, 0);
	EXPECT(rdmamsg_shutdown(conn), 0);
	_exit(EXIT_SUCCESS);
}

/* How many arrive is not promised, but a loss must never pass for the end. */
static void receive_from_vanished(void)
{
	struct rdmamsg *conn = open_connection();
	size_t count = 0;
	ssize_t result;

	while ((result = rdmamsg_next_size(conn, 0)) >= 0)
		receive_pattern(conn, 400, count++);
	EXPECT_TRUE(result == -ECONNRESET || (result == RDMAMSG_EOF && count == SMALL_MESSAGES));
	rdmamsg_close(conn);
}

static void serve_own_children(void)
{
	for (size_t i = 0; i < CHILDREN; i++) {
		pid_t child = fork();
		int status;

		if (!child) {
			send_pattern(dial(0), MIB, i, 0);
			exit(EXIT_SUCCESS);
		}

		struct rdmamsg *conn = open_connection();

		receive_pattern(conn, MIB, i);
		EXPECT(rdmamsg_recv(conn, NULL, 0, 0), RDMAMSG_EOF);
		EXPECT(rdmamsg_close(conn), 0);
		EXPECT(waitpid(child, &status, 0), child);
		EXPECT(status, 0);
	}
}

static void stand_by(void)
{
}

const struct scenario process_scenarios[] = {
	{ "exit_without_close", send_and_exit, receive_from_exited },
	{ "exit_at_once", send_and_vanish, receive_from_vanished },
	{ "forked_callers", serve_own_children, stand_by },
	{},
};
