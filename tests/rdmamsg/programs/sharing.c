// SPDX-License-Identifier: MIT
/* Connections that share large buffers. Run under `ulimit -l 4096`, which allows six loans. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

#define CONNECTIONS 10
#define OWN_KIB 24
#define LOAN_KIB 256
#define IDLE_LOANS 3
#define LONG_SIZE (60 * KIB)

static void open_all(struct rdmamsg *conns[CONNECTIONS])
{
	for (size_t i = 0; i < CONNECTIONS; i++)
		conns[i] = open_connection();
}

static void finish_all(struct rdmamsg *conns[CONNECTIONS])
{
	for (size_t i = 0; i < CONNECTIONS; i++)
		finish(conns[i]);
}

static void pass(struct rdmamsg *conn, size_t size, size_t seed)
{
	if (server_pid)
		send_pattern(conn, size, seed, 0);
	else
		receive_pattern(conn, size, seed);
}

static void await_idle_loans_back(void)
{
	meet();
	while (pinned_kib() > CONNECTIONS * OWN_KIB + IDLE_LOANS * LOAN_KIB)
		usleep(10000);
	meet();
}

/* The short messages make the receiver borrow, but end before it has posted what it borrowed. */
static void take_turns(void)
{
	struct rdmamsg *conns[CONNECTIONS];

	open_all(conns);
	for (size_t i = 0; i < CONNECTIONS; i++)
		pass(conns[i], 2 * KIB, i);
	await_idle_loans_back();
	for (size_t i = 0; i < CONNECTIONS; i++) {
		pass(conns[i], 3 * LONG_SIZE, i);
		await_idle_loans_back();
	}
	finish_all(conns);
}

static void hoard_and_stop(void)
{
	struct rdmamsg *conns[CONNECTIONS];

	open_all(conns);
	for (size_t i = 0; i < CONNECTIONS; i++)
		send_pattern(conns[i], LONG_SIZE, i, 0);
	for (size_t i = 0; i < CONNECTIONS; i++)
		receive_pattern(conns[i], 1, i);
	raise(SIGSTOP);
	for (size_t i = 0; i < CONNECTIONS; i++)
		receive_pattern(conns[i], LONG_SIZE, i);
	finish_all(conns);
	exit(EXIT_SUCCESS);
}

static void call_beside_stopped(void)
{
	pid_t hoarder = fork();
	int status;

	if (!hoarder)
		hoard_and_stop();
	EXPECT(waitpid(hoarder, &status, WUNTRACED), hoarder);
	EXPECT_TRUE(WIFSTOPPED(status));
	meet();

	struct rdmamsg *conn = open_connection();

	send_pattern(conn, LONG_SIZE, CONNECTIONS, 0);
	receive_pattern(conn, LONG_SIZE, CONNECTIONS + 1);
	finish(conn);
	kill(hoarder, SIGCONT);
	EXPECT(waitpid(hoarder, &status, 0), hoarder);
	EXPECT(status, 0);
}

/* The stopped peer holds what loans it could get, and has more sent to it than it takes. */
static void serve_beside_stopped(void)
{
	struct rdmamsg *conns[CONNECTIONS];

	open_all(conns);
	for (size_t i = 0; i < CONNECTIONS; i++)
		receive_pattern(conns[i], LONG_SIZE, i);
	for (size_t i = 0; i < CONNECTIONS; i++)
		send_pattern(conns[i], 1, i, 0);
	meet();
	for (size_t i = 0; i < CONNECTIONS; i++)
		send_pattern(conns[i], LONG_SIZE, i, 0);

	struct rdmamsg *conn = open_connection();

	receive_pattern(conn, LONG_SIZE, CONNECTIONS);
	send_pattern(conn, LONG_SIZE, CONNECTIONS + 1, 0);
	finish(conn);
	finish_all(conns);
}

const struct scenario sharing_scenarios[] = {
	{ "loans_in_turn", take_turns, take_turns },
	{ "loans_held_by_stopped", serve_beside_stopped, call_beside_stopped },
	{},
};
