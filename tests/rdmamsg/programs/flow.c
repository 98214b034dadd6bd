// SPDX-License-Identifier: MIT
/* Holding a sender back, batching, waiting and closing. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

#define FLOOD 20000
#define STREAM_MESSAGES ((size_t)24)
#define STALL_SIZE 3000
#define SHORT_PEER_TIMEOUT_MS 2500

static void receive_flood(void)
{
	static uint64_t buffer[8 * KIB];
	struct rdmamsg *conn = open_connection();
	struct rdmamsg_message messages[500];

	/* Far more messages wait here than any queue of the device holds. */
	meet();
	for (size_t received = 0, calls = 0; received < FLOOD; calls++) {
		int count = rdmamsg_recv_many(conn, buffer, sizeof(buffer), messages,
					      COUNT_OF(messages), 0);

		EXPECT_TRUE(count > 0);
		EXPECT_TRUE(calls < FLOOD - 400);
		for (int i = 0; i < count; i++, received++) {
			EXPECT(messages[i].size, received % 200);
			EXPECT_TRUE(is_pattern(messages[i].data, messages[i].size, received));
			EXPECT_TRUE((char *)messages[i].data + messages[i].size <=
				    (char *)buffer + sizeof(buffer));
		}
	}
	meet();
	finish(conn);
}

static void send_flood(void)
{
	struct rdmamsg *conn = open_connection();

	for (size_t i = 0; i < FLOOD; i++) {
		send_pattern(conn, i % 200, i, i % 3 ? RDMAMSG_MORE : 0);
		if (i == 3000)
			meet();
	}

	/* The last was held back for more, and must go all the same. */
	meet();
	finish(conn);
}

/* Of the two threads' messages. Together they fill the window several times. */
static const size_t stream_sizes[] = { 64 * KIB, 90001 };

static void *stream_second(void *conn)
{
	for (size_t i = 0; i < STREAM_MESSAGES; i++)
		send_pattern(conn, stream_sizes[1], i, 0);
	return NULL;
}

/* Such senders wait with their bytes where they are, and free them as soon as the call returns. */
static void stream_from_two_threads(void)
{
	struct rdmamsg *conn = open_connection();
	pthread_t second;

	EXPECT(pthread_create(&second, NULL, stream_second, conn), 0);
	for (size_t i = 0; i < STREAM_MESSAGES; i++)
		send_pattern(conn, stream_sizes[0], i, 0);
	pthread_join(second, NULL);
	finish(conn);
}

static void receive_stream_unevenly(void)
{
	struct rdmamsg *conn = open_connection();
	char *buffer = malloc(stream_sizes[1]);
	size_t counts[2] = {};

	for (size_t i = 0; i < 2 * STREAM_MESSAGES; i++) {
		ssize_t size = rdmamsg_recv(conn, buffer, stream_sizes[1], 0);
		bool is_second = (size_t)size == stream_sizes[1];

		EXPECT(size, stream_sizes[is_second]);
		EXPECT_TRUE(is_pattern(buffer, size, counts[is_second]++));
		if (i % 16 == 0)
			usleep(50000);
	}
	free(buffer);
	finish(conn);
}

/* Sends until it is held back. Returns how many went. */
static size_t fill_window(struct rdmamsg *conn)
{
	size_t sent = 0;
	int result = 0;

	for (; !result && sent < 2 * MIB / STALL_SIZE; sent += !result) {
		char *data = pattern(STALL_SIZE, sent);

		result = rdmamsg_send(conn, data, STALL_SIZE, RDMAMSG_DONTWAIT);
		free(data);
	}
	EXPECT(result, -EAGAIN);
	EXPECT_TRUE(sent * STALL_SIZE > MIB / 2);
	return sent;
}

static void receive_late(void)
{
	struct rdmamsg *conn = open_connection();

	meet();

	size_t count = hear();

	for (size_t i = 0; i < count; i++)
		receive_pattern(conn, STALL_SIZE, i);
	finish(conn);
}

static void send_to_stalled(void)
{
	struct rdmamsg *conn = open_connection();

	meet();

	size_t sent = fill_window(conn);

	EXPECT(poll_for(conn, POLLOUT, 0), 0);
	EXPECT(rdmamsg_set_timeout(conn, 300), 0);
	EXPECT(rdmamsg_send(conn, "", 0, 0), -ETIMEDOUT);
	EXPECT(rdmamsg_set_timeout(conn, -1), 0);

	tell(sent);
	EXPECT(poll_for(conn, POLLOUT | POLLHUP, -1), POLLOUT);
	finish(conn);
}

/* A peer in a debugger is slow, not dead. */
static void send_to_stopped(void)
{
	struct rdmamsg *conn = open_connection();

	meet();
	kill(server_pid, SIGSTOP);
	waitpid(server_pid, NULL, WUNTRACED);

	size_t sent = fill_window(conn);

	EXPECT(poll_for(conn, POLLOUT | POLLHUP, SHORT_PEER_TIMEOUT_MS * 7 / 5), 0);
	kill(server_pid, SIGCONT);
	tell(sent);
	finish(conn);
}

static void receive_large_late(void)
{
	struct rdmamsg *conn = open_connection();

	for (size_t i = hear(); i > 0; i--)
		receive_pattern(conn, MIB, i % 2);
	finish(conn);
}

/* One waits in the receiver's memory and one in the sender's, and there it stops. */
static void send_large_to_stalled(void)
{
	struct rdmamsg *conn = open_connection();

	send_pattern(conn, MIB, 0, 0);
	EXPECT(rdmamsg_set_timeout(conn, 300), 0);
	EXPECT(poll_for(conn, POLLOUT, -1), POLLOUT);
	send_pattern(conn, MIB, 1, 0);
	EXPECT(rdmamsg_send(conn, "", 0, 0), -ETIMEDOUT);
	EXPECT(rdmamsg_set_timeout(conn, -1), 0);
	tell(2);
	finish(conn);
}

/* A call that gives up leaves the buffer to its caller, who here overwrites it at once. */
static void receive_impatiently(void)
{
	struct rdmamsg *conn = open_connection();
	char *buffer = malloc(5 * MIB);
	ssize_t size;

	EXPECT(rdmamsg_recv(conn, buffer, 1, RDMAMSG_DONTWAIT), -EAGAIN);
	EXPECT(rdmamsg_set_timeout(conn, 1), 0);
	EXPECT(rdmamsg_recv(conn, buffer, 1, 0), -ETIMEDOUT);
	meet();

	for (size_t i = 0; i < 2; i++) {
		while ((size = rdmamsg_recv(conn, buffer, 5 * MIB, 0)) == -ETIMEDOUT) {
			for (size_t at = 0; at < 5 * MIB; at += 4 * KIB)
				buffer[at] = 0;
		}
		EXPECT(size, 5 * MIB);
		EXPECT_TRUE(is_pattern(buffer, 5 * MIB, i));
	}
	free(buffer);
	EXPECT(rdmamsg_set_timeout(conn, -1), 0);
	finish(conn);
}

static void send_impatiently(void)
{
	struct rdmamsg *conn = open_connection();
	int result;

	meet();
	for (size_t i = 0; i < 2; i++) {
		char *data = pattern(5 * MIB, i);

		EXPECT(rdmamsg_set_timeout(conn, i ? 20 : 0), 0);
		while ((result = rdmamsg_send(conn, data, 5 * MIB, 0)) == -ETIMEDOUT)
			continue;
		EXPECT(result, 0);
		explicit_bzero(data, 5 * MIB);
		free(data);
	}
	EXPECT(rdmamsg_set_timeout(conn, -1), 0);
	finish(conn);
}

static void ignore_signal(int number)
{
}

static long cpu_ms(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000 +
	       (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1000;
}

/* One end waits in a call until a signal comes, and the other in poll(). */
static void stay_idle(void)
{
	struct sigaction interrupt = { .sa_handler = ignore_signal };
	struct itimerval every_second = { .it_interval.tv_sec = 1, .it_value.tv_sec = 1 };
	struct rdmamsg *conn = open_connection();
	struct rusage before, after;

	meet();
	getrusage(RUSAGE_SELF, &before);
	if (server_pid) {
		sigaction(SIGALRM, &interrupt, NULL);
		setitimer(ITIMER_REAL, &every_second, NULL);
		EXPECT(rdmamsg_recv(conn, NULL, 0, 0), -EINTR);
		setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
	} else {
		EXPECT(poll_for(conn, POLLIN, 1000), 0);
	}
	getrusage(RUSAGE_SELF, &after);

	/* Neither spinning nor ticking. */
	EXPECT_TRUE(cpu_ms(&after) - cpu_ms(&before) < 300);
	EXPECT_TRUE(after.ru_nvcsw - before.ru_nvcsw < 30);
	meet();
	finish(conn);
}

/* The signals come, and the message only after them. */
static void outlast_signals(void)
{
	struct sigaction restart = { .sa_handler = ignore_signal, .sa_flags = SA_RESTART };
	struct itimerval often = { .it_interval.tv_usec = 20000, .it_value.tv_usec = 20000 };
	struct rdmamsg *conn = open_connection();

	/* All of them, because a sanitizer brings handlers of its own. */
	for (int number = 1; number < NSIG; number++) {
		struct sigaction old;

		if (sigaction(number, NULL, &old) == 0 && old.sa_handler != SIG_DFL) {
			old.sa_flags |= SA_RESTART;
			sigaction(number, &old, NULL);
		}
	}
	sigaction(SIGALRM, &restart, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	meet();
	receive_pattern(conn, 1, 0);
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
	finish(conn);
}

static void send_late(void)
{
	struct rdmamsg *conn = open_connection();

	meet();
	usleep(200000);
	send_pattern(conn, 1, 0, 0);
	finish(conn);
}

/* The sender has closed, and so is gone, before the first of them is received. */
static void receive_after_close(void)
{
	struct rdmamsg *conn = open_connection();

	meet();
	EXPECT(poll_for(conn, POLLIN | POLLHUP, -1), POLLIN | POLLHUP);
	for (size_t i = 0; i < 100; i++)
		receive_pattern(conn, i * 10, i);
	receive_pattern(conn, MIB, 0);
	EXPECT(rdmamsg_recv(conn, NULL, 0, 0), RDMAMSG_EOF);
	EXPECT(rdmamsg_send(conn, "", 0, 0), -EPIPE);
	EXPECT(rdmamsg_close(conn), 0);
}

static void send_and_close(void)
{
	struct rdmamsg *conn = open_connection();

	for (size_t i = 0; i < 100; i++)
		send_pattern(conn, i * 10, i, RDMAMSG_MORE);
	send_pattern(conn, MIB, 0, RDMAMSG_DONTWAIT);
	EXPECT(rdmamsg_close(conn), 0);
	meet();
}

static void close_without_reading(void)
{
	struct rdmamsg *conn = open_connection();

	receive_pattern(conn, 10, 0);
	meet();
	EXPECT(rdmamsg_close(conn), 0);
}

static void send_in_vain(void)
{
	struct rdmamsg *conn = open_connection();

	send_pattern(conn, 10, 0, 0);
	send_pattern(conn, 10, 1, 0);
	meet();
	EXPECT(rdmamsg_recv(conn, NULL, 0, 0), RDMAMSG_EOF);
	EXPECT(rdmamsg_close(conn), -EPIPE);
	EXPECT_TRUE(strstr(rdmamsg_reason(), "after 1 of 2 messages"));
}

static void close_together(void)
{
	for (int i = 0; i < 10; i++) {
		struct rdmamsg *conn = open_connection();

		meet();
		EXPECT(rdmamsg_close(conn), 0);
	}
}

const struct scenario flow_scenarios[] = {
	{ "multi_receive", receive_flood, send_flood },
	{ "stream", receive_stream_unevenly, stream_from_two_threads },
	{ "stalled_receiver", receive_late, send_to_stalled },
	{ "stopped_receiver", receive_late, send_to_stopped, SHORT_PEER_TIMEOUT_MS },
	{ "stalled_large", receive_large_late, send_large_to_stalled },
	{ "timeouts", receive_impatiently, send_impatiently },
	{ "idle", stay_idle, stay_idle },
	{ "restarting_signals", outlast_signals, send_late },
	{ "orderly_close", receive_after_close, send_and_close },
	{ "unread_at_close", close_without_reading, send_in_vain },
	{ "close_together", close_together, close_together },
	{},
};
