// SPDX-License-Identifier: MIT
/*
 * --bench. The caller announces each test with a line such as "echo 64" or "sink 64", sends
 * messages of that size, and ends with an empty one. The listener answers the first and the last
 * with an empty message.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rdmacat.h"
#include "text/units.h"

#define TEST_NS 500000000
#define MIN_MESSAGES 2
#define PLAN_SIZE 64
#define READY_TIMEOUT_MS 30000

static const size_t usual_sizes[] = { 64, 4 << 10, 64 << 10, 1 << 20, 16 << 20 };

struct test {
	struct rdmamsg *conn;
	bool echoes;
	size_t size;
	char *buffer;
};

/* Touched, so that no test pays for its page faults. */
static bool size_buffer(struct test *test)
{
	test->buffer = malloc(test->size);
	if (!test->buffer)
		report("no memory for a message of %zu bytes", test->size);
	else
		memset(test->buffer, 'x', test->size);
	return test->buffer;
}

static int say_not_benchmarking(void)
{
	report("the peer is not running --bench");
	return EXIT_FAILURE;
}

static int serve_test(const struct test *test)
{
	ssize_t size;

	if (rdmamsg_send(test->conn, NULL, 0, 0))
		return report_failure();
	do {
		size = rdmamsg_recv(test->conn, test->buffer, test->size, 0);
		if (size < 0 ||
		    ((test->echoes || !size) && rdmamsg_send(test->conn, test->buffer, size, 0)))
			return report_failure();
	} while (size);
	return EXIT_SUCCESS;
}

static bool read_plan(struct test *test, const char *plan)
{
	uint64_t size;

	test->echoes = strncmp(plan, "echo ", 5) == 0;
	if (!test->echoes && strncmp(plan, "sink ", 5) != 0)
		return false;
	if (!parse_number(plan + 5, rdmamsg_max_message(test->conn), &size))
		return false;
	test->size = size;
	return size > 0;
}

static int serve(struct rdmamsg *conn)
{
	int status = EXIT_SUCCESS;

	while (status == EXIT_SUCCESS) {
		struct test test = { .conn = conn };
		char plan[PLAN_SIZE] = "";
		ssize_t size = rdmamsg_recv(conn, plan, sizeof(plan) - 1, 0);

		if (size == RDMAMSG_EOF)
			break;
		if (size < 0 && size != -EMSGSIZE)
			return report_failure();
		if (!read_plan(&test, plan))
			return say_not_benchmarking();
		status = size_buffer(&test) ? serve_test(&test) : EXIT_FAILURE;
		free(test.buffer);
	}
	return status;
}

static int exchange(const struct test *test, size_t size, bool is_answered)
{
	ssize_t result = rdmamsg_send(test->conn, test->buffer, size, 0);

	if (!result && is_answered)
		result = rdmamsg_recv(test->conn, test->buffer, test->size, 0);
	return result < 0 ? (int)result : 0;
}

static int announce(const struct test *test)
{
	char plan[PLAN_SIZE];
	int length =
		snprintf(plan, sizeof(plan), "%s %zu", test->echoes ? "echo" : "sink", test->size);

	if (rdmamsg_send(test->conn, plan, length, 0))
		return report_failure();

	/* A plain listener would never answer. */
	rdmamsg_set_timeout(test->conn, READY_TIMEOUT_MS);

	ssize_t result = rdmamsg_recv(test->conn, NULL, 0, 0);

	rdmamsg_set_timeout(test->conn, -1);
	if (result == -ETIMEDOUT || result == -EMSGSIZE || result == RDMAMSG_EOF)
		return say_not_benchmarking();
	return result ? report_failure() : EXIT_SUCCESS;
}

/* Leaves the mean time for one message to go one way, in nanoseconds. Returns the exit status. */
static int measure(const struct test *test, uint64_t count, double *each)
{
	if (announce(test) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	int err = 0;
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	uint64_t sent = 0;

	for (; !err && (count ? sent < count :
				sent < MIN_MESSAGES || clock_ns(CLOCK_MONOTONIC) - start < TEST_NS);
	     sent++)
		err = exchange(test, test->size, test->echoes);

	uint64_t last_answer = clock_ns(CLOCK_MONOTONIC);

	if (!err)
		err = exchange(test, 0, true);
	*each = test->echoes ? (double)(last_answer - start) / 2 :
			       (double)(clock_ns(CLOCK_MONOTONIC) - start);
	*each /= (double)sent;
	return err ? report_failure() : EXIT_SUCCESS;
}

static int report_size(struct rdmamsg *conn, size_t size, uint64_t count)
{
	struct test test = { .conn = conn, .echoes = true, .size = size };
	double latency, interval;

	if (!size_buffer(&test))
		return EXIT_FAILURE;

	int status = measure(&test, count, &latency);

	test.echoes = false;
	if (status == EXIT_SUCCESS)
		status = measure(&test, count, &interval);
	free(test.buffer);
	if (status != EXIT_SUCCESS)
		return status;

	printf("%10zu %12.2f %12.2f %12.0f\n", size, latency / 1e3, (double)size * 1e3 / interval,
	       1e9 / interval);
	fflush(stdout);
	return EXIT_SUCCESS;
}

int run_bench(const struct command *command, struct rdmamsg *conn)
{
	int status = EXIT_SUCCESS;

	if (command->listens)
		return serve(conn);

	printf("%10s %12s %12s %12s\n", "bytes", "latency_us", "MB/s", "messages/s");
	if (command->size)
		return report_size(conn, command->size, command->count);
	for (size_t i = 0; status == EXIT_SUCCESS && i < COUNT(usual_sizes); i++)
		status = report_size(conn, usual_sizes[i], command->count);
	return status;
}
