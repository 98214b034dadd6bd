// SPDX-License-Identifier: MIT
/* A buffer is touched while a request owns it. */
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "field.h"

#define MESSAGES 8

/* Every message goes out of one buffer, which is refilled while earlier sends are under way. */
static void send_reuse(void)
{
	connect_ends(MESSAGES * LARGE);
	for (int i = 0; i < MESSAGES; i++)
		post_receive(i, server.mr, server.buffer + i * LARGE, LARGE);
	for (int i = 0; i < MESSAGES; i++) {
		char *message = client.buffer + (is_twin ? i * LARGE : 0);

		memset(message, 'a' + i, LARGE);
		post_send(message, LARGE, 0);
	}
	for (int i = 0; i < MESSAGES; i++) {
		await(&client);
		await(&server);
	}
}

/* One byte of the second SGE of an unsignaled write changes. The twin's data is inline. */
static void unsignaled_reuse(void)
{
	connect_ends(PAGE);

	struct ibv_sge sges[] = { { (uintptr_t)client.buffer, 5, client.mr->lkey },
				  { (uintptr_t)client.buffer + 100, 30, client.mr->lkey } };
	struct ibv_send_wr write = rdma_at(IBV_WR_RDMA_WRITE, 0, is_twin ? IBV_SEND_INLINE : 0);
	struct ibv_send_wr *bad;

	write.sg_list = sges;
	write.num_sge = 2;
	must_succeed(ibv_post_send(client.qp, &write, &bad));
	client.buffer[129]++;
	post(rdma_at(IBV_WR_RDMA_WRITE, 64, 0), client.mr, client.buffer + 1000, 8);
	await(&client);
}

static void exchange(size_t size)
{
	post_send(client.buffer, size, 0);
	await(&client);
	await(&server);
}

/* The buffer is cleared after it is posted, and the message then fills all of it. */
static void receive_cleared_late(void)
{
	connect_ends(PAGE);
	if (is_twin)
		memset(server.buffer, 'c', 256);
	post_receive(1, server.mr, server.buffer, 256);
	memset(server.buffer, 'c', 256);
	exchange(256);
}

/* The end of a posted buffer is used as scratch space, once the message is there. */
static void receive_tail_used(void)
{
	connect_ends(PAGE);
	post_receive(1, server.mr, server.buffer, is_twin ? 1024 : PAGE);
	post_send(client.buffer, 100, 0);
	await(&client);
	server.buffer[3000] = 's';
	await(&server);
}

/* The data has come by then, and the program overwrites a part before it polls. */
static void read_target_written(void)
{
	connect_ends(PAGE);
	memset(server.buffer, 'r', PAGE);
	post(rdma_at(IBV_WR_RDMA_READ, 0, 0), client.mr, client.buffer, PAGE);
	while (((volatile char *)client.buffer)[PAGE - 1] != 'r')
		sched_yield();
	if (!is_twin)
		client.buffer[10] = 'w';
	await(&client);
}

static void shared_receive(void)
{
	connect_ends(PAGE);
	post_receive(1, server.mr, server.buffer, 256);
	post_receive(2, server.mr, server.buffer + (is_twin ? 256 : 128), 256);
	memset(client.buffer, 'm', 200);
	exchange(200);
	exchange(200);
}

/* A write must wait for the read before it, but the fence is put on the read. */
static void fence(void)
{
	connect_ends(2 * LARGE);
	memset(server.buffer, 'r', LARGE);
	post(rdma_at(IBV_WR_RDMA_READ, 0, is_twin ? 0 : IBV_SEND_FENCE), client.mr, client.buffer,
	     LARGE);
	post(rdma_at(IBV_WR_RDMA_WRITE, LARGE, is_twin ? IBV_SEND_FENCE : 0), client.mr,
	     client.buffer, LARGE);
	await(&client);
	await(&client);
}

static void write_overtakes_read(void)
{
	connect_ends(PAGE);
	memset(client.buffer + 64, 'w', 64);
	post(rdma_at(IBV_WR_RDMA_READ, 0, 0), client.mr, client.buffer, 64);
	post(rdma_at(IBV_WR_RDMA_WRITE, 32, is_twin ? IBV_SEND_FENCE : 0), client.mr,
	     client.buffer + 64, 64);
	await(&client);
	await(&client);
}

/* This is always correct, though buffers change and overlap. */
static void harmless_sharing(void)
{
	connect_ends(PAGE);

	/* Writes with immediate data fill no receive, which can therefore lie on their target. */
	for (int i = 0; i < 2; i++)
		post_receive(i, server.mr, server.buffer, 64);
	for (int i = 0; i < 2; i++) {
		memset(client.buffer, 'a' + i, 64);
		post(rdma_at(IBV_WR_RDMA_WRITE_WITH_IMM, 0, 0), client.mr, client.buffer, 64);
		await(&client);
		await(&server);
	}

	/* A read follows a write in order, so it may go to the write's source. */
	post(rdma_at(IBV_WR_RDMA_WRITE, 1024, 0), client.mr, client.buffer, 64);
	post(rdma_at(IBV_WR_RDMA_READ, 2048, 0), client.mr, client.buffer, 64);
	await(&client);
	await(&client);

	/* The check must not fault on memory that the program can no longer read. */
	must_succeed(mprotect(client.buffer, PAGE, PROT_NONE));
	post(rdma_at(IBV_WR_RDMA_WRITE, 1024, 0), client.mr, client.buffer, 64);
	await(&client);
}

const struct field_case buffer_cases[] = {
	CASE(send_reuse),
	CASE(unsignaled_reuse),
	CASE(receive_cleared_late),
	CASE(receive_tail_used),
	CASE(read_target_written),
	CASE(shared_receive),
	CASE(fence),
	CASE(write_overtakes_read),
	CASE(harmless_sharing),
	{ 0 },
};
