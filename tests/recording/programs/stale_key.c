// SPDX-License-Identifier: MIT
/*
 *   stale_key stale|bounds [SERVER]
 *
 * The client writes to the server's region once, and then again: after the server has deregistered
 * it, or past its end just before the server does. Only the order of the two tells them apart.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "rig.h"

#define PORT 18600

struct introduction {
	union ibv_gid gid;
	uint64_t addr;
	uint32_t rkey;
	uint32_t qp_num;
};

static int reach_peer(const char *server)
{
	struct sockaddr_in address = { AF_INET, htons(PORT), { server ? inet_addr(server) : 0 } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	const int on = 1;

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	if (server) {
		must_succeed(connect(fd, (struct sockaddr *)&address, sizeof(address)));
		return fd;
	}
	must_succeed(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	must_succeed(listen(fd, 1));
	return accept(fd, NULL, NULL);
}

static void exchange(int fd, const void *mine, void *theirs, ssize_t size)
{
	must(write(fd, mine, size) == size);
	must(recv(fd, theirs, size, MSG_WAITALL) == size);
}

static void meet(int fd)
{
	exchange(fd, "", &(char){ 0 }, 1);
}

static enum ibv_wc_status write_to(const struct rig *rig, struct ibv_qp *qp, uint64_t addr,
				   uint32_t rkey)
{
	struct ibv_sge sge = rig_sge(rig, 64);
	struct ibv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = IBV_WR_RDMA_WRITE,
				  .send_flags = IBV_SEND_SIGNALED,
				  .wr.rdma = { addr, rkey } };
	struct ibv_send_wr *bad;

	must_succeed(ibv_post_send(qp, &wr, &bad));
	return rig_wait(rig->cq).status;
}

int main(int argc, char **argv)
{
	bool stale = !strcmp(must(argv[1]), "stale");
	const char *server = argv[2];
	struct rig rig = rig_open("rxe0");
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, 8);
	struct ibv_qp *qp = must(ibv_create_qp_ex(rig.context, &attr));
	struct ibv_mr *target = must(ibv_reg_mr(rig.pd, rig.buffer, 1024, RIG_ACCESS));
	struct introduction mine = { rig.address.grh.dgid, (uintptr_t)rig.buffer, target->rkey,
				     qp->qp_num };
	struct introduction peer;
	int fd = reach_peer(server);

	exchange(fd, &mine, &peer, sizeof(mine));
	rig.address.grh.dgid = peer.gid;
	rig_connect(&rig, qp, peer.qp_num);
	meet(fd);
	if (server)
		must_succeed(write_to(&rig, qp, peer.addr, peer.rkey));
	meet(fd);
	if (!server && stale)
		must_succeed(ibv_dereg_mr(target));
	meet(fd);
	if (server)
		must(write_to(&rig, qp, peer.addr + (stale ? 0 : 1000), peer.rkey) ==
		     IBV_WC_REM_ACCESS_ERR);
	meet(fd);
	if (!server && !stale)
		must_succeed(ibv_dereg_mr(target));
	return 0;
}
