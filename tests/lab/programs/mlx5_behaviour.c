// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "behaviour.h"

static struct rig rig;
static struct ibv_qp *requester;
static struct ibv_qp *responder;

static struct ibv_qp *create_qp(const struct rig *on)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(on, 16);

	return must(ibv_create_qp_ex(on->context, &attr));
}

static void connect_pair(void)
{
	rig = rig_open(NULL);
	requester = create_qp(&rig);
	responder = create_qp(&rig);
	rig_connect(&rig, requester, responder->qp_num);
	rig_connect(&rig, responder, requester->qp_num);
}

static enum ibv_wc_status execute(struct ibv_send_wr wr, uint32_t length)
{
	struct ibv_sge sge = rig_sge(&rig, length);
	struct ibv_send_wr *bad;

	wr.sg_list = &sge;
	wr.num_sge = length ? 1 : 0;
	wr.send_flags |= IBV_SEND_SIGNALED;
	must_succeed(ibv_post_send(requester, &wr, &bad));
	return rig_wait(requester->send_cq).status;
}

static enum ibv_wc_status write_to(const void *address, uint32_t rkey)
{
	return execute((struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE,
					     .wr.rdma = { (uintptr_t)address, rkey } },
		       8);
}

static struct ibv_async_event next_event(void)
{
	struct ibv_async_event event;

	must_succeed(ibv_get_async_event(rig.context, &event));
	ibv_ack_async_event(&event);
	return event;
}

static bool is_readable(int fd)
{
	/* The first yield executes requests, and the second raises their events. */
	sched_yield();
	sched_yield();
	return poll(&(struct pollfd){ fd, POLLIN }, 1, 0);
}

static void data_moves(void)
{
	connect_pair();

	uint64_t *words = (uint64_t *)rig.buffer;
	struct ibv_send_wr atomic = {
		.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
		.wr.atomic = { (uintptr_t)&words[1], 5, 9, rig.mr->rkey },
	};

	words[0] = 37;
	expect(write_to(&words[1], rig.mr->rkey), IBV_WC_SUCCESS);
	expect(execute(atomic, 8), IBV_WC_SUCCESS);
	expect(words[1], 42);
	atomic.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
	atomic.wr.atomic.compare_add = 42;
	expect(execute(atomic, 8), IBV_WC_SUCCESS);
	expect(words[0], 42);
	expect(execute((struct ibv_send_wr){ .opcode = IBV_WR_RDMA_READ,
					     .wr.rdma = { (uintptr_t)&words[1], rig.mr->rkey } },
		       8),
	       IBV_WC_SUCCESS);
	expect(words[0], 9);
}

static void arguments(void)
{
	rig = rig_open(NULL);

	struct ibv_qp *qp = create_qp(&rig);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	const int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	void *read_only = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	expect_refusal(ibv_reg_mr(rig.pd, rig.buffer, 8, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	expect_refusal(ibv_reg_mr(rig.pd, (void *)4096, 8, 0), EFAULT);
	expect_refusal(ibv_reg_mr(rig.pd, read_only, 8, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	must(ibv_reg_mr(rig.pd, read_only, 8, IBV_ACCESS_REMOTE_READ));
	must(ibv_reg_mr(rig.pd, NULL, SIZE_MAX, IBV_ACCESS_ON_DEMAND));
	expect_refusal(ibv_create_cq(rig.context, 8, NULL, NULL, 99), EINVAL);
	expect(ibv_modify_qp(qp, &attr, mask & ~IBV_QP_PORT), EINVAL);
	expect(ibv_modify_qp(qp, &attr, mask | IBV_QP_QKEY), EINVAL);
	expect(ibv_modify_qp(qp, &attr, mask), 0);
	expect(ibv_destroy_cq(rig.cq), EBUSY);
	expect(ibv_dealloc_pd(rig.pd), EBUSY);
}

static void remote_error(void)
{
	connect_pair();
	must_succeed(rig_receive(&rig, responder, 7));
	expect(write_to(rig.buffer + RIG_BUFFER - 4, rig.mr->rkey), IBV_WC_REM_ACCESS_ERR);
	expect(rig_wait(rig.cq).status, IBV_WC_WR_FLUSH_ERR);

	struct ibv_async_event event = next_event();

	expect(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
	must(event.element.qp == responder);
	expect(write_to(rig.buffer, rig.mr->rkey), IBV_WC_WR_FLUSH_ERR);
	expect(ibv_destroy_qp(responder), 0);
}

static void unread_event(void)
{
	connect_pair();
	expect(write_to(rig.buffer, 1), IBV_WC_REM_ACCESS_ERR);
	must(is_readable(rig.context->async_fd));
	expect(ibv_destroy_qp(responder), 0);
	must(!is_readable(rig.context->async_fd));
}

static void key_reuse(void)
{
	static char large[1 << 20];

	rig = rig_open(NULL);

	const uint32_t key = rig.mr->rkey;

	must_succeed(ibv_dereg_mr(rig.mr));
	must(ibv_reg_mr(rig.pd, large, sizeof(large), 0)->rkey != key);
	expect(ibv_reg_mr(rig.pd, large, 8, 0)->rkey, key);
}

static void window(void)
{
	connect_pair();

	struct ibv_mr *mr = must(ibv_reg_mr(rig.pd, rig.buffer, RIG_BUFFER,
					    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND));
	struct ibv_mw *mw = must(ibv_alloc_mw(rig.pd, IBV_MW_TYPE_2));
	const uint32_t rkey = ibv_inc_rkey(mw->rkey);
	const struct ibv_mw_bind_info range = { mr, (uintptr_t)rig.buffer + 64, 8,
						IBV_ACCESS_REMOTE_WRITE };

	expect(execute((struct ibv_send_wr){ .opcode = IBV_WR_BIND_MW,
					     .bind_mw = { mw, rkey, range } },
		       0),
	       IBV_WC_SUCCESS);
	rig.buffer[0] = 'w';
	expect(write_to(rig.buffer + 64, rkey), IBV_WC_SUCCESS);
	expect(rig.buffer[64], 'w');
	expect(execute((struct ibv_send_wr){ .opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = rkey },
		       0),
	       IBV_WC_SUCCESS);
	expect(write_to(rig.buffer + 64, rkey), IBV_WC_REM_ACCESS_ERR);
}

static void completion_events(void)
{
	rig = rig_open(NULL);

	struct ibv_comp_channel *channel = must(ibv_create_comp_channel(rig.context));
	void *unused;

	rig.cq = must(ibv_create_cq(rig.context, 3, NULL, channel, 0));

	struct ibv_qp *qp = rig_loop(&rig, 16);

	must_succeed(rig_write(&rig, qp, 1));
	must(!is_readable(channel->fd));
	must_succeed(ibv_req_notify_cq(rig.cq, 1));
	must(!is_readable(channel->fd));
	/* The completion that is already there raises the event. */
	must_succeed(ibv_req_notify_cq(rig.cq, 0));
	must_succeed(ibv_get_cq_event(channel, &rig.cq, &unused));
	ibv_ack_cq_events(rig.cq, 1);
	for (int i = 0; i < 4; i++)
		must_succeed(rig_write(&rig, qp, 2));
	must(!is_readable(channel->fd));

	int first = next_event().event_type;

	expect(1 << first | 1 << next_event().event_type,
	       1 << IBV_EVENT_CQ_ERR | 1 << IBV_EVENT_QP_FATAL);
	expect(ibv_destroy_qp(qp), 0);
	expect(ibv_destroy_cq(rig.cq), 0);
}

static void shared_receives(void)
{
	rig = rig_open(NULL);

	struct ibv_srq_attr limits = { .max_wr = 4, .max_sge = 1, .srq_limit = 1 };
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, 4);
	struct ibv_sge sge = rig_sge(&rig, 64);
	struct ibv_recv_wr *bad;

	attr.srq = must(ibv_create_srq(rig.pd, &(struct ibv_srq_init_attr){ .attr = limits }));
	requester = must(ibv_create_qp_ex(rig.context, &attr));
	rig_connect(&rig, requester, requester->qp_num);
	must_succeed(ibv_post_srq_recv(attr.srq, &(struct ibv_recv_wr){ 5, NULL, &sge, 1 }, &bad));
	must_succeed(ibv_modify_srq(attr.srq, &limits, IBV_SRQ_LIMIT));
	must_succeed(rig_send(&rig, requester, 6));
	expect(rig_wait(rig.cq).wr_id, 5);
	expect(next_event().event_type, IBV_EVENT_SRQ_LIMIT_REACHED);
	rig_move(requester, IBV_QPS_ERR);
	expect(next_event().event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
}

struct peer {
	uint32_t qp_num;
	uint32_t rkey;
	void *address;
};

static void serve_writes(int fd)
{
	struct rig own = rig_open(NULL);
	struct ibv_qp *qp = create_qp(&own);

	rig_connect(&own, qp, requester->qp_num);
	must(write(fd, &(struct peer){ qp->qp_num, own.mr->rkey, own.buffer },
		   sizeof(struct peer)));
}

/* The peer stays a zombie, which kill() would take for alive. */
static void killed_peer(void)
{
	struct peer peer;

	rig = rig_open(NULL);
	requester = create_qp(&rig);

	pid_t child = start_peer(serve_writes, &peer, sizeof(peer));

	rig_connect(&rig, requester, peer.qp_num);
	expect(write_to(peer.address, peer.rkey), IBV_WC_SUCCESS);
	kill(child, SIGKILL);
	waitid(P_PID, child, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
	expect(write_to(peer.address, peer.rkey), IBV_WC_RETRY_EXC_ERR);
}

static void set_port_state(const char *state)
{
	FILE *file = must(fopen("/sys/class/infiniband/mlx5_0/ports/1/state", "we"));

	fputs(state, file);
	fclose(file);
}

static void port_down(void)
{
	connect_pair();
	set_port_state("1: DOWN\n");
	expect(next_event().event_type, IBV_EVENT_PORT_ERR);
	expect(write_to(rig.buffer, rig.mr->rkey), IBV_WC_RETRY_EXC_ERR);
	set_port_state("4: ACTIVE\n");
	expect(next_event().event_type, IBV_EVENT_PORT_ACTIVE);
}

static enum ibv_wc_status write_between(const char *from, const char *to)
{
	struct rig other = rig_open(to);

	rig = rig_open(from);
	requester = create_qp(&rig);
	responder = create_qp(&other);

	struct rig towards_other = { .address = other.address };

	rig_connect(&towards_other, requester, responder->qp_num);
	rig_connect(&rig, responder, requester->qp_num);
	return write_to(other.buffer, other.mr->rkey);
}

/* With four devices in two subnets, mlx5_3 has the LID of mlx5_2. */
static void subnets(void)
{
	expect(write_between("mlx5_0", "mlx5_2"), IBV_WC_SUCCESS);
	expect(write_between("mlx5_0", "mlx5_3"), IBV_WC_RETRY_EXC_ERR);
}

static void roce_addresses(void)
{
	rig = rig_open(NULL);

	struct ibv_ah_attr address = rig.address;
	struct ibv_gid_entry entry;

	must_succeed(ibv_query_gid_ex(rig.context, 1, 3, &entry, 0));
	expect(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
	address.grh.sgid_index = 3;
	expect_refusal(ibv_create_ah(rig.pd, &address), EINVAL);
	address.grh.dgid = entry.gid;
	must(ibv_create_ah(rig.pd, &address));
	address.grh.dgid.raw[15] = 200;
	expect_refusal(ibv_create_ah(rig.pd, &address), ETIMEDOUT);
	expect(write_between("mlx5_0", "mlx5_1"), IBV_WC_SUCCESS);
}

const struct behaviour behaviours[] = {
	{ "data_moves", data_moves },
	{ "arguments", arguments },
	{ "remote_error", remote_error },
	{ "unread_event", unread_event },
	{ "key_reuse", key_reuse },
	{ "window", window },
	{ "completion_events", completion_events },
	{ "shared_receives", shared_receives },
	{ "killed_peer", killed_peer },
	{ "port_down", port_down },
	{ "subnets", subnets },
	{ "roce_addresses", roce_addresses },
	{ "devx_refusals", devx_refusals },
	{ 0 },
};
