// SPDX-License-Identifier: MIT
#include "field.h"

#include <sys/mman.h>
#include <sys/resource.h>

#define DEPTH 64

bool is_twin;
struct rig rig;
struct end client, server;

char *map_pages(void *at, size_t size, int flags)
{
	char *pages = mmap(at, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	must(pages != MAP_FAILED);
	return pages;
}

struct ibv_mr *register_memory(void *at, size_t size)
{
	return must(ibv_reg_mr(rig.pd, at, size, RIG_ACCESS));
}

static void create_end(struct end *end, size_t size)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, DEPTH);

	end->cq = must(ibv_create_cq(rig.context, 2 * DEPTH, NULL, NULL, 0));
	attr.send_cq = end->cq;
	attr.recv_cq = end->cq;
	end->qp = must(ibv_create_qp_ex(rig.context, &attr));
	end->buffer = map_pages(NULL, size, MAP_PRIVATE);
	end->mr = register_memory(end->buffer, size);
}

static void join_ends(void)
{
	rig_connect(&rig, client.qp, server.qp->qp_num);
	rig_connect(&rig, server.qp, client.qp->qp_num);
}

void connect_ends(size_t size)
{
	rig = rig_open(NULL);
	create_end(&client, size);
	create_end(&server, size);
	join_ends();
}

void reconnect_ends(void)
{
	rig_move(client.qp, IBV_QPS_RESET);
	rig_move(server.qp, IBV_QPS_RESET);
	join_ends();
}

void post(struct ibv_send_wr wr, const struct ibv_mr *mr, void *at, size_t size)
{
	struct ibv_sge sge = { (uintptr_t)at, size, mr->lkey };
	struct ibv_send_wr *bad;

	wr.sg_list = &sge;
	wr.num_sge = 1;
	wr.send_flags |= IBV_SEND_SIGNALED;
	must_succeed(ibv_post_send(client.qp, &wr, &bad));
}

void post_send(void *at, size_t size, int flags)
{
	post((struct ibv_send_wr){ .opcode = IBV_WR_SEND, .send_flags = flags }, client.mr, at,
	     size);
}

struct ibv_send_wr rdma_at(enum ibv_wr_opcode opcode, size_t offset, int flags)
{
	return (struct ibv_send_wr){
		.opcode = opcode,
		.send_flags = flags,
		.wr.rdma = { (uintptr_t)server.buffer + offset, server.mr->rkey },
	};
}

void post_receive(uint64_t wr_id, const struct ibv_mr *mr, void *at, size_t size)
{
	struct ibv_sge sge = { (uintptr_t)at, size, mr->lkey };
	struct ibv_recv_wr *bad;

	must_succeed(ibv_post_recv(server.qp, &(struct ibv_recv_wr){ wr_id, NULL, &sge, 1 }, &bad));
}

void await(const struct end *end)
{
	must_succeed(rig_wait(end->cq).status);
}

int main(int argc, char **argv)
{
	static const struct field_case *const lists[] = { page_cases, buffer_cases,
							  lifetime_cases };

	must_succeed(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }));
	is_twin = argc > 2 && !strcmp(argv[2], "ok");
	for (size_t i = 0; argc > 1 && i < sizeof(lists) / sizeof(*lists); i++) {
		for (const struct field_case *each = lists[i]; each->name; each++) {
			if (!strcmp(each->name, argv[1])) {
				each->run();
				return 0;
			}
		}
	}
	errx(2, "no such case");
}
