// SPDX-License-Identifier: MIT
/* Peers that die or fall silent, and keys that have been taken back. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "scenario.h"

#define LONG_MESSAGE (200 * MIB)

static void *die_once_written(void *byte)
{
	while (!*(volatile char *)byte)
		usleep(1000);
	kill(getpid(), SIGKILL);
	return NULL;
}

static void die_receiving(void)
{
	struct rdmamsg *conn = open_connection();
	char *buffer = calloc(1, LONG_MESSAGE);
	pthread_t killer;

	pthread_create(&killer, NULL, die_once_written, buffer + MIB);
	tell(0);
	rdmamsg_recv(conn, buffer, LONG_MESSAGE, 0);
	pthread_join(killer, NULL);
}

static void send_to_dying(void)
{
	struct rdmamsg *conn = open_connection();
	char *data = calloc(1, LONG_MESSAGE);
	int result;

	data[MIB] = 1;
	hear();
	while ((result = rdmamsg_send(conn, data, LONG_MESSAGE, 0)) == 0)
		continue;
	EXPECT(result, -ECONNRESET);
	EXPECT(rdmamsg_recv(conn, NULL, 0, 0), -ECONNRESET);
	EXPECT(rdmamsg_close(conn), -ECONNRESET);
	free(data);
}

static void send_until_killed(void)
{
	struct rdmamsg *conn = open_connection();
	char *data = calloc(1, LONG_MESSAGE);

	send_pattern(conn, 10, 0, 0);
	while (rdmamsg_send(conn, data, LONG_MESSAGE, 0) == 0)
		continue;
	free(data);
}

static void *kill_server_once_written(void *byte)
{
	while (*(volatile char *)byte)
		usleep(1000);
	kill(server_pid, SIGKILL);
	return NULL;
}

static void receive_from_dying(void)
{
	struct rdmamsg *conn = open_connection();
	char *buffer = calloc(1, LONG_MESSAGE);
	pthread_t killer;
	ssize_t size;

	buffer[3 * MIB] = 1;
	pthread_create(&killer, NULL, kill_server_once_written, buffer + 3 * MIB);
	receive_pattern(conn, 10, 0);
	while ((size = rdmamsg_recv(conn, buffer, LONG_MESSAGE, 0)) == LONG_MESSAGE)
		continue;
	EXPECT(size, -ECONNRESET);
	EXPECT(rdmamsg_close(conn), -ECONNRESET);
	pthread_join(killer, NULL);
	free(buffer);
}

/* The test cuts the link, so nothing tells either end. One is idle, and the other has just sent. */
static void lose_link(void)
{
	struct rdmamsg *conn = open_connection();

	await_cue();
	if (server_pid)
		rdmamsg_send(conn, "anyone?", 7, 0);
	EXPECT(rdmamsg_recv(conn, NULL, 0, 0), -ECONNRESET);
	puts(rdmamsg_reason());
	EXPECT(rdmamsg_close(conn), -ECONNRESET);
}

static void take_key_back(void)
{
	struct rdmamsg *conn = open_connection();
	struct rdmamsg_region *region;
	char memory[8] = "private";

	EXPECT(rdmamsg_register(conn, &region, memory, sizeof(memory), RDMAMSG_REMOTE_WRITE), 0);

	struct rdmamsg_key key = rdmamsg_region_key(region);

	EXPECT(rdmamsg_deregister(region), 0);
	EXPECT(rdmamsg_send(conn, &key, sizeof(key), 0), 0);
	EXPECT(rdmamsg_recv(conn, NULL, 0, 0), -ECONNRESET);
	EXPECT(strcmp(memory, "private"), 0);
	rdmamsg_close(conn);
}

static void use_bad_key(void)
{
	struct rdmamsg *conn = open_connection();
	struct rdmamsg_key key;

	EXPECT(rdmamsg_recv(conn, &key, sizeof(key), 0), sizeof(key));

	int err = rdmamsg_write(conn, "changed", 8, &key, 0);

	/* The refusal breaks the peer's end too, and word of that can overtake it. */
	EXPECT_TRUE(err == -EACCES || (is_rdma && err == -ECONNRESET));
	EXPECT(rdmamsg_send(conn, "", 0, 0), err);
	EXPECT(rdmamsg_close(conn), err);
}

static void lend_to_one(void)
{
	struct rdmamsg *trusted = open_connection();
	struct rdmamsg *other = open_connection();
	struct rdmamsg_region *region;
	char memory[8] = "private";

	EXPECT(rdmamsg_register(trusted, &region, memory, sizeof(memory), RDMAMSG_REMOTE_WRITE), 0);

	struct rdmamsg_key key = rdmamsg_region_key(region);

	EXPECT(rdmamsg_send(other, &key, sizeof(key), 0), 0);
	EXPECT(rdmamsg_recv(other, NULL, 0, 0), -ECONNRESET);
	EXPECT(strcmp(memory, "private"), 0);
	rdmamsg_close(other);
	finish(trusted);
}

static void use_key_elsewhere(void)
{
	struct rdmamsg *trusted = open_connection();

	use_bad_key();
	finish(trusted);
}

const struct scenario failure_scenarios[] = {
	{ "killed_receiver", die_receiving, send_to_dying, .server_is_killed = true },
	{ "killed_sender", send_until_killed, receive_from_dying, .server_is_killed = true },
	{ "lost_link", lose_link, lose_link, .peer_timeout_ms = 2500 },
	{ "stale_key", take_key_back, use_bad_key },
	{ "foreign_key", lend_to_one, use_key_elsewhere },
	{},
};
