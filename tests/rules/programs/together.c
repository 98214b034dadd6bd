// SPDX-License-Identifier: MIT
/* Mistakes against a server in another process, which takes its receives from an SRQ. */
#include <byteswap.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mishaps.h"

enum order {
	ORDER_NOTHING,
	ORDER_DEREGISTER,
	ORDER_SHORT_RECEIVE,
	ORDER_POLL,
};

struct card {
	uint64_t addr;
	uint32_t rkey;
	uint32_t qp_num;
};

struct client {
	struct rig rig;
	struct ibv_qp *qp;
	struct card server;
	int socket;
	pid_t pid; /* the server's */
};

static struct card connect_over(int socket, const struct rig *rig, struct ibv_qp *qp)
{
	struct card card = { (uintptr_t)rig->buffer, rig->mr->rkey, qp->qp_num };

	must(write(socket, &card, sizeof(card)) == sizeof(card));
	must(read(socket, &card, sizeof(card)) == sizeof(card));
	rig_connect(rig, qp, card.qp_num);
	return card;
}

void serve(int socket)
{
	struct rig rig = open_rig("rxe0");
	struct ibv_srq *srq = make_srq(&rig);
	char order;

	connect_over(socket, &rig, make_qp(&rig, srq));
	while (read(socket, &order, 1) == 1) {
		if (order == ORDER_DEREGISTER)
			must_succeed(ibv_dereg_mr(rig.mr));
		if (order == ORDER_SHORT_RECEIVE) {
			must_succeed(post_shared_receive(&rig, srq, 48));
			must_succeed(post_shared_receive(&rig, srq, 1024));
		}
		if (order == ORDER_POLL)
			await_completion(rig.cq);
		must(write(socket, &order, 1) == 1);
	}
}

static void command(const struct client *client, char order)
{
	must(write(client->socket, &order, 1) == 1);
	must(read(client->socket, &order, 1) == 1);
}

static struct client start(bool traced)
{
	int sockets[2];

	must_succeed(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets));

	struct client client = { .socket = sockets[0], .pid = fork() };

	if (!client.pid) {
		announce();
		close(sockets[0]);
		dup2(sockets[1], STDIN_FILENO);
		if (!traced)
			execle("/proc/self/exe", "mishaps", "--serve", NULL,
			       (char *[]){ "LD_PRELOAD=", "IBVTRACE_PRELOAD=", NULL });
		serve(STDIN_FILENO);
		exit(0);
	}
	client.rig = open_rig("rxe0");
	client.qp = make_qp(&client.rig, NULL);
	client.server = connect_over(client.socket, &client.rig, client.qp);
	command(&client, ORDER_NOTHING);
	return client;
}

static void *poll_once(void *cq)
{
	await_completion(cq);
	return NULL;
}

/* Three writes with one wr_id through ibv_wr_*, polled by another thread. */
static void write_three(const struct client *client, uint64_t offset_of_second)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(client->qp);
	pthread_t poller;

	ibv_wr_start(qp);
	for (int i = 0; i < 3; i++) {
		qp->wr_id = 0;
		qp->wr_flags = i == 2 ? IBV_SEND_SIGNALED : 0;
		ibv_wr_rdma_write(qp, client->server.rkey,
				  client->server.addr + (i == 1 ? offset_of_second : 0));
		ibv_wr_set_sge(qp, client->rig.mr->lkey, (uintptr_t)client->rig.buffer, 64);
	}
	must_succeed(ibv_wr_complete(qp));
	must_succeed(pthread_create(&poller, NULL, poll_once, client->rig.cq));
	must_succeed(pthread_join(poller, NULL));
}

static void writes_up_to_the_end(void)
{
	struct client client = start(true);

	for (int i = 0; i < 20; i++)
		write_three(&client, RIG_BUFFER - 64);
	exit(0);
}

static void writes_past_the_end(void)
{
	struct client client = start(true);

	for (int i = 0; i < 20; i++)
		write_three(&client, 0);
	write_three(&client, RIG_BUFFER - 32);
}

static void stale_rkey(void)
{
	struct client client = start(true);

	write_three(&client, 0);
	command(&client, ORDER_DEREGISTER);
	write_three(&client, 0);
}

static void swapped_rkey(void)
{
	struct client client = start(true);

	client.server.rkey = bswap_32(client.server.rkey);
	write_three(&client, 0);
}

static void short_shared_receive(void)
{
	struct client client = start(true);

	command(&client, ORDER_SHORT_RECEIVE);
	must_succeed(rig_send(&client.rig, client.qp, 1));
	command(&client, ORDER_POLL);
	await_completion(client.rig.cq);
}

static void empty_shared_queue(void)
{
	struct client client = start(true);

	must_succeed(rig_send(&client.rig, client.qp, 1));
	await_completion(client.rig.cq);
}

static void killed_peer(void)
{
	struct client client = start(true);

	must_succeed(kill(client.pid, SIGKILL));
	waitpid(client.pid, NULL, 0);
	write_three(&client, 0);
}

static void stranger_refuses(void)
{
	struct client client = start(false);

	write_three(&client, RIG_BUFFER);
}

static void stranger_has_no_receive(void)
{
	struct client client = start(false);

	must_succeed(rig_send(&client.rig, client.qp, 1));
	await_completion(client.rig.cq);
}

const struct mishap joint_mishaps[] = {
	MISHAP(writes_up_to_the_end),
	MISHAP(writes_past_the_end),
	MISHAP(stale_rkey),
	MISHAP(swapped_rkey),
	MISHAP(short_shared_receive),
	MISHAP(empty_shared_queue),
	MISHAP(killed_peer),
	MISHAP(stranger_refuses),
	MISHAP(stranger_has_no_receive),
	{ 0 },
};
