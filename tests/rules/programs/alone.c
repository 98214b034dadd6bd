// SPDX-License-Identifier: MIT
/* Mistakes that need no other process. */
#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>

#include "mishaps.h"

#define PAGE 4096UL

static void no_device_nodes(void)
{
	must_succeed(unshare(CLONE_NEWNS));
	must_succeed(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must_succeed(mount("none", "/dev/infiniband", "tmpfs", 0, NULL));
	open_rig("rxe0");
}

static void cq_too_large(void)
{
	ibv_create_cq(open_rig("rxe0").context, 1 << 24, NULL, NULL, 0);
}

static void no_neighbour(void)
{
	struct rig rig = open_rig("rxea");

	inet_pton(AF_INET6, "::ffff:198.51.100.77", &rig.address.grh.dgid);
	rig_connect(&rig, make_qp(&rig, NULL), 17);
}

static void half_mapped(void)
{
	struct rig rig = open_rig("rxe0");
	char *pages = mmap(NULL, 3 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must_succeed(munmap(pages + PAGE, PAGE));
	ibv_reg_mr(rig.pd, pages, 3 * PAGE, 0);
}

static void string_constant(void)
{
	ibv_reg_mr(open_rig("rxe0").pd, "hello", 5, IBV_ACCESS_LOCAL_WRITE);
}

static void too_many_receives(void)
{
	struct rig rig = open_rig("rxe0");
	struct ibv_qp *qp = rig_loop(&rig, 8);

	while (!rig_receive(&rig, qp, 1))
		continue;
}

static void too_many_shared_receives(void)
{
	struct rig rig = open_rig("rxe0");
	struct ibv_srq *srq = make_srq(&rig);

	while (!post_shared_receive(&rig, srq, 64))
		continue;
}

static void destroys_null(void)
{
	open_rig("rxe0");
	ibv_destroy_qp(NULL);
}

static void unicast_group(void)
{
	struct rig rig = open_rig("rxe0");
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, 8);

	attr.qp_type = IBV_QPT_UD;
	ibv_attach_mcast(must(ibv_create_qp_ex(rig.context, &attr)), &rig.address.grh.dgid, 0);
}

static void peer_left_in_reset(void)
{
	struct rig rig = open_rig("rxe0");
	struct ibv_qp *qp = make_qp(&rig, NULL);

	rig_connect(&rig, qp, make_qp(&rig, NULL)->qp_num);
	must_succeed(rig_write(&rig, qp, 1));
	await_completion(rig.cq);
}

static struct ibv_comp_channel *add_channel(struct rig *rig)
{
	struct ibv_comp_channel *channel = must(ibv_create_comp_channel(rig->context));

	rig->cq = must(ibv_create_cq(rig->context, 16, NULL, channel, 0));
	return channel;
}

static void never_rearms(void)
{
	struct rig rig = open_rig("rxe0");
	struct ibv_comp_channel *channel = add_channel(&rig);
	struct ibv_qp *qp = rig_loop(&rig, 8);
	struct ibv_cq *cq;
	void *context;

	must_succeed(ibv_req_notify_cq(rig.cq, 0));
	for (;;) {
		must_succeed(rig_write(&rig, qp, 1));
		must_succeed(ibv_get_cq_event(channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
		await_completion(cq);
	}
}

static void polls_unarmed_channel(void)
{
	struct rig rig = open_rig("rxe0");
	struct ibv_comp_channel *channel = add_channel(&rig);

	must_succeed(rig_write(&rig, rig_loop(&rig, 8), 1));
	poll(&(struct pollfd){ channel->fd, POLLIN }, 1, -1);
}

static void keeps_async_event(void)
{
	struct rig rig = open_rig("rxe0");
	struct ibv_srq *srq = make_srq(&rig);
	struct ibv_qp *qp = make_qp(&rig, srq);
	struct ibv_async_event event;

	rig_connect(&rig, qp, qp->qp_num);
	must_succeed(post_shared_receive(&rig, srq, 64));
	must_succeed(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = 1 }, IBV_SRQ_LIMIT));
	must_succeed(rig_send(&rig, qp, 1));
	must_succeed(ibv_get_async_event(rig.context, &event));
	must_succeed(ibv_destroy_qp(qp));
	ibv_destroy_srq(srq);
}

static struct sockaddr *own_address(uint16_t port)
{
	static struct sockaddr_in address = { AF_INET };

	address.sin_port = htons(port);
	inet_pton(AF_INET, "192.0.2.1", &address.sin_addr);
	return (struct sockaddr *)&address;
}

static struct rdma_cm_id *make_id(void)
{
	struct rdma_event_channel *channel = must(rdma_create_event_channel());
	struct rdma_cm_id *id;

	must_succeed(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	let_next_start();
	return id;
}

static struct rdma_cm_event *take_event(struct rdma_cm_id *id)
{
	struct rdma_cm_event *event;

	must_succeed(rdma_get_cm_event(id->channel, &event));
	return event;
}

static void keeps_cm_event(void)
{
	struct rdma_cm_id *id = make_id();

	must_succeed(rdma_resolve_addr(id, NULL, own_address(1), 60000));
	take_event(id);
	rdma_destroy_id(id);
}

static void port_in_use(void)
{
	must_succeed(rdma_bind_addr(make_id(), own_address(7601)));
	rdma_bind_addr(make_id(), own_address(7601));
}

static void rejected_with_data(void)
{
	struct rdma_cm_id *listener = make_id();
	struct rdma_cm_id *id = make_id();
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC };

	must_succeed(rdma_bind_addr(listener, own_address(7602)));
	must_succeed(rdma_listen(listener, 1));
	must_succeed(rdma_resolve_addr(id, NULL, own_address(7602), 60000));
	rdma_ack_cm_event(take_event(id));
	must_succeed(rdma_resolve_route(id, 60000));
	rdma_ack_cm_event(take_event(id));
	must_succeed(rdma_create_qp(id, NULL, &attr));
	must_succeed(rdma_connect(id, NULL));
	must_succeed(rdma_reject(take_event(listener)->id, "too busy", 8));
	take_event(id);
}

const struct mishap lone_mishaps[] = {
	MISHAP(no_device_nodes),
	MISHAP(cq_too_large),
	MISHAP(no_neighbour),
	MISHAP(half_mapped),
	MISHAP(string_constant),
	MISHAP(too_many_receives),
	MISHAP(too_many_shared_receives),
	MISHAP(destroys_null),
	MISHAP(unicast_group),
	MISHAP(peer_left_in_reset),
	MISHAP(never_rearms),
	MISHAP(polls_unarmed_channel),
	MISHAP(keeps_async_event),
	MISHAP(keeps_cm_event),
	MISHAP(port_in_use),
	MISHAP(rejected_with_data),
	{ 0 },
};
