// SPDX-License-Identifier: MIT
/* Data arrives whole, in order and unchanged. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "scenario.h"

#define CONNECTIONS 100
#define ROUNDS 3

/* Each side of every boundary: inline data, a slot, the largest unoffered message, a piece. */
static const size_t sizes[] = { 0,
				1,
				2,
				3,
				4,
				64,
				65,
				1024,
				16 * KIB - 1,
				16 * KIB,
				16 * KIB + 1,
				16 * KIB + 3,
				16 * KIB + 4,
				256 * KIB,
				256 * KIB + 1,
				0,
				MIB,
				17,
				2 * MIB + 1,
				64 * MIB };

static size_t size_count;

static void *send_sizes(void *conn)
{
	for (size_t i = 0; i < size_count; i++)
		send_pattern(conn, sizes[i], 2 * i + !server_pid, 0);
	return NULL;
}

static void exchange_sizes(size_t count, bool on_cue)
{
	struct rdmamsg *conn = open_connection();
	pthread_t sender;
	size_t total = 0;

	/*
	 * The test sets up the loss only now: a lost handshake takes the kernel seconds to repeat.
	 */
	if (on_cue)
		await_cue();

	size_count = count;
	EXPECT(pthread_create(&sender, NULL, send_sizes, conn), 0);
	for (size_t i = 0; i < count; i++) {
		receive_pattern(conn, sizes[i], 2 * i + !!server_pid);
		total += sizes[i];
	}
	pthread_join(sender, NULL);

	struct rdmamsg_stats stats = stats_of(conn);

	EXPECT(stats.messages_sent, count);
	EXPECT(stats.messages_received, count);
	EXPECT(stats.bytes_sent, total);
	EXPECT(stats.bytes_received, total);
	finish(conn);
}

static void all_sizes(void)
{
	exchange_sizes(COUNT_OF(sizes), false);
}

static void modest_sizes(void)
{
	exchange_sizes(COUNT_OF(sizes) - 1, false);
}

static void modest_sizes_on_cue(void)
{
	exchange_sizes(COUNT_OF(sizes) - 1, true);
}

/* Two sockets would wait for each other for ever here. */
static void both_send_first(void)
{
	struct rdmamsg *conn = open_connection();

	send_pattern(conn, 3 * MIB, 1, 0);
	receive_pattern(conn, 3 * MIB, 1);
	finish(conn);
}

static void send_direct(void)
{
	struct rdmamsg *conn = open_connection();

	send_pattern(conn, 3 * MIB, 1, 0);
	EXPECT(stats_of(conn).direct_bytes_sent, is_rdma ? 3 * MIB : 0);
	finish(conn);
}

static void receive_direct(void)
{
	struct rdmamsg *conn = open_connection();
	char small[8];
	void *data;

	EXPECT(rdmamsg_next_size(conn, 0), 3 * MIB);
	EXPECT(rdmamsg_recv(conn, small, sizeof(small), 0), -EMSGSIZE);
	EXPECT(rdmamsg_recv_alloc(conn, &data, 0), 3 * MIB);
	EXPECT_TRUE(is_pattern(data, 3 * MIB, 1));
	EXPECT(stats_of(conn).direct_bytes_received, is_rdma ? 3 * MIB : 0);
	free(data);
	finish(conn);
}

static void watch(int epoll, struct rdmamsg *handle)
{
	struct epoll_event event = { EPOLLIN | EPOLLET, { .ptr = handle } };

	EXPECT(rdmamsg_set_timeout(handle, 0), 0);
	EXPECT(epoll_ctl(epoll, EPOLL_CTL_ADD, rdmamsg_fd(handle), &event), 0);
}

/* Returns whether the connection has ended. */
static bool echo_waiting(struct rdmamsg *conn)
{
	ssize_t size;
	void *data;

	while ((size = rdmamsg_recv_alloc(conn, &data, 0)) >= 0) {
		EXPECT(rdmamsg_send(conn, data, size, 0), 0);
		free(data);
	}
	if (size == -EAGAIN)
		return false;
	EXPECT(size, RDMAMSG_EOF);
	EXPECT(rdmamsg_close(conn), 0);
	return true;
}

/* Edge-triggered, so one missing edge stops it for good. */
static void echo_for_many(void)
{
	int epoll = epoll_create1(0);
	struct epoll_event event;
	struct rdmamsg *conn;

	watch(epoll, listener);
	for (int ended = 0; ended < CONNECTIONS;) {
		EXPECT(epoll_wait(epoll, &event, 1, -1), 1);
		if (event.data.ptr != listener) {
			ended += echo_waiting(event.data.ptr);
			continue;
		}
		while (rdmamsg_accept(listener, &conn, 0) == 0)
			watch(epoll, conn);
	}
	close(epoll);
}

static size_t size_for(int connection, int round)
{
	return connection % 25 == round ? 300 * KIB :
					  (size_t)(connection * 97 + round * 1009) % 10000;
}

static void call_many(void)
{
	struct rdmamsg *conns[CONNECTIONS];

	for (int i = 0; i < CONNECTIONS; i++)
		conns[i] = dial(RDMAMSG_DONTWAIT);
	for (int i = 0; i < CONNECTIONS; i++)
		EXPECT(poll_for(conns[i], POLLOUT | POLLHUP, -1), POLLOUT);

	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < CONNECTIONS; i++)
			send_pattern(conns[i], size_for(i, round), i * ROUNDS + round, 0);
		for (int i = 0; i < CONNECTIONS; i++)
			receive_pattern(conns[i], size_for(i, round), i * ROUNDS + round);
	}
	for (int i = 0; i < CONNECTIONS; i++)
		EXPECT(rdmamsg_close(conns[i]), 0);
}

#define REGION_SIZE (2 * MIB + 5)

static void lend_regions(void)
{
	static const char constant[] = "read-only memory";
	struct rdmamsg *conn = open_connection();
	struct rdmamsg_region *whole, *readable;
	char *memory = pattern(REGION_SIZE, 1);

	EXPECT(rdmamsg_register(conn, &whole, memory, REGION_SIZE,
				RDMAMSG_REMOTE_READ | RDMAMSG_REMOTE_WRITE),
	       0);
	EXPECT(rdmamsg_register(conn, &readable, (void *)constant, sizeof(constant),
				RDMAMSG_REMOTE_READ),
	       0);

	struct rdmamsg_key keys[] = { rdmamsg_region_key(whole), rdmamsg_region_key(readable) };

	EXPECT(rdmamsg_send(conn, keys, sizeof(keys), 0), 0);

	/* One-sided: this process makes no call until the other is done. */
	meet();
	EXPECT_TRUE(is_pattern(memory, 8, 1));
	EXPECT_TRUE(is_pattern(memory + 8, REGION_SIZE - 8, 2));

	/* A message can land in a region too. The other is left for the close to free. */
	meet();
	EXPECT(rdmamsg_recv(conn, memory, REGION_SIZE, 0), MIB);
	EXPECT_TRUE(is_pattern(memory, MIB, 2));
	EXPECT(rdmamsg_deregister(whole), 0);
	finish(conn);
	free(memory);
}

static void use_regions(void)
{
	struct rdmamsg *conn = open_connection();
	char *memory = calloc(1, REGION_SIZE);
	char *update = pattern(REGION_SIZE, 2);
	struct rdmamsg_region *local;
	struct rdmamsg_key keys[2];

	EXPECT(rdmamsg_recv(conn, keys, sizeof(keys), 0), sizeof(keys));
	EXPECT(rdmamsg_read(conn, memory, REGION_SIZE, &keys[0], 0), 0);
	EXPECT_TRUE(is_pattern(memory, REGION_SIZE, 1));
	EXPECT(rdmamsg_read(conn, memory, 7, &keys[1], 10), 0);
	EXPECT(strcmp(memory, "memory"), 0);

	EXPECT(rdmamsg_read(conn, memory, 0, &keys[0], REGION_SIZE), 0);
	EXPECT(rdmamsg_read(conn, memory, 1, &keys[0], REGION_SIZE), -ERANGE);
	EXPECT(rdmamsg_write(conn, update, 2, &keys[0], UINT64_MAX), -ERANGE);
	EXPECT(rdmamsg_write(conn, update, 1, &keys[1], 0), -EACCES);

	EXPECT(rdmamsg_register(conn, &local, update, REGION_SIZE, 0), 0);
	EXPECT(rdmamsg_write(conn, update, REGION_SIZE - 8, &keys[0], 8), 0);
	meet();
	meet();
	EXPECT(rdmamsg_send(conn, update, MIB, 0), 0);
	finish(conn);
	free(memory);
	free(update);
}

/* Known traffic, for other tools to count: each message is answered, so each travels alone. */
static void exchange_counted(void)
{
	struct rdmamsg *conn = open_connection();

	for (size_t i = 0; i <= 40; i++) {
		size_t size = i < 40 ? 1000 : MIB + 5000;

		if (server_pid) {
			send_pattern(conn, size, i, 0);
			receive_pattern(conn, 0, i);
		} else {
			receive_pattern(conn, size, i);
			send_pattern(conn, 0, i, 0);
		}
	}
	await_cue();
	finish(conn);
}

const struct scenario transfer_scenarios[] = {
	{ "counted", exchange_counted, exchange_counted },
	{ "all_sizes", all_sizes, all_sizes },
	{ "modest_sizes", modest_sizes, modest_sizes },
	/* The retransmission timeout follows from the peer timeout. */
	{ "modest_sizes_on_cue", modest_sizes_on_cue, modest_sizes_on_cue,
	  .peer_timeout_ms = 16000 },
	{ "both_send_first", both_send_first, both_send_first },
	{ "no_copy", receive_direct, send_direct },
	{ "many_connections", echo_for_many, call_many },
	{ "regions", lend_regions, use_regions },
	{},
};
