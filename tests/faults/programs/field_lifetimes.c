// SPDX-License-Identifier: MIT
/* Things that are used past their time, and calls whose findings used to mislead. */
#include <rdma/rdma_cma.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "field.h"

static struct rdma_cm_id *listener;
static struct rdma_event_channel *client_channel;

static void expect_segfault_if(bool dies, pid_t child)
{
	int status;

	must(waitpid(child, &status, 0) == child);
	must(WIFSIGNALED(status) == dies);
}

static char *register_beside_data(bool shares_page)
{
	char *pages = map_pages(NULL, 2 * PAGE, MAP_PRIVATE);
	struct ibv_device **devices;

	must_succeed(ibv_fork_init());
	devices = must(ibv_get_device_list(NULL));
	rig.context = must(ibv_open_device(rig_find(devices, NULL)));
	rig.pd = must(ibv_alloc_pd(rig.context));
	register_memory(shares_page ? pages + 512 : pages + PAGE, shares_page ? 512 : PAGE);
	return pages;
}

/* With fork protection on, a small registration shares its page with data that a child needs. */
static void fork_page(void)
{
	volatile char *data = register_beside_data(!is_twin);
	pid_t child = fork();

	if (!child)
		_exit(*data);
	expect_segfault_if(!is_twin, child);
}

/* This is always correct: the child that crashes is another program by then. */
static void crash_after_exec(void)
{
	register_beside_data(true);

	pid_t child = fork();

	if (!child)
		execl("/bin/sh", "sh", "-c", "kill -SEGV $$", NULL);
	expect_segfault_if(true, child);
}

static void wild_attributes(void)
{
	struct ibv_device_attr attr;

	rig = rig_open(NULL);
	ibv_query_device(rig.context, is_twin ? &attr : (void *)8);
}

/* All small requests are marked inline, reads too. */
static void inline_read(void)
{
	connect_ends(PAGE);
	post(rdma_at(IBV_WR_RDMA_READ, 0, is_twin ? 0 : IBV_SEND_INLINE), client.mr, client.buffer,
	     32);
	rig_wait(client.cq);
}

/* Reconnecting passes through RESET, which empties the receive queue; nobody fills it again. */
static void reset_receives(void)
{
	connect_ends(4 * PAGE);
	for (int i = 0; i < 4; i++)
		post_receive(i, server.mr, server.buffer + i * PAGE, PAGE);
	reconnect_ends();
	if (is_twin)
		post_receive(0, server.mr, server.buffer, PAGE);
	post_send(client.buffer, 64, 0);
	for (time_t end = time(NULL) + 3; time(NULL) < end; usleep(1000)) {
		if (ibv_poll_cq(client.cq, 1, &(struct ibv_wc){ 0 }))
			break;
	}
}

/* Soft-RoCE leaves the completion of the old receive in the CQ. */
static void old_completion(void)
{
	connect_ends(PAGE);
	post_receive(1, server.mr, server.buffer, 64);
	post_send(client.buffer, 64, 0);
	await(&client);
	reconnect_ends();
	if (is_twin)
		rig_wait(server.cq);
	post_receive(2, server.mr, server.buffer, 64);
	if (!is_twin)
		rig_wait(server.cq);
}

static struct rdma_cm_event *take_event(struct rdma_event_channel *channel,
					enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	must_succeed(rdma_get_cm_event(channel, &event));
	must(event->event == type);
	return event;
}

static void listen_on_device(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	struct rdma_event_channel *listener_channel;

	rig = rig_open(NULL);
	memcpy(&address.sin_addr, rig.address.grh.dgid.raw + 12, sizeof(address.sin_addr));
	client_channel = must(rdma_create_event_channel());
	listener_channel = must(rdma_create_event_channel());
	must_succeed(rdma_create_id(listener_channel, &listener, NULL, RDMA_PS_TCP));
	must_succeed(rdma_bind_addr(listener, (struct sockaddr *)&address));
	must_succeed(rdma_listen(listener, 8));
}

/* Returns what rdma_connect() did. */
static int request_connection(const void *data, uint8_t size)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC };
	struct rdma_cm_id *id;

	must_succeed(rdma_create_id(client_channel, &id, NULL, RDMA_PS_TCP));
	must_succeed(rdma_resolve_addr(id, NULL, rdma_get_local_addr(listener), 60000));
	rdma_ack_cm_event(take_event(client_channel, RDMA_CM_EVENT_ADDR_RESOLVED));
	must_succeed(rdma_resolve_route(id, 60000));
	rdma_ack_cm_event(take_event(client_channel, RDMA_CM_EVENT_ROUTE_RESOLVED));
	must_succeed(rdma_create_qp(id, NULL, &attr));
	return rdma_connect(
		id, &(struct rdma_conn_param){ .private_data = data, .private_data_len = size });
}

/* A greeting has grown beyond the private data that a request can carry. */
static void private_long(void)
{
	const char greeting[72] = "hello";

	listen_on_device();
	must((request_connection(greeting, is_twin ? 56 : sizeof(greeting)) == 0) == is_twin);
}

/* A request's event is acknowledged when it is taken, and again on the path that refuses it. */
static void ack_twice(void)
{
	listen_on_device();
	must_succeed(request_connection(NULL, 0));

	struct rdma_cm_event *event = take_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	struct rdma_cm_id *id = event->id;

	rdma_ack_cm_event(event);
	must_succeed(rdma_reject(id, NULL, 0));
	if (!is_twin)
		rdma_ack_cm_event(event);
	rdma_ack_cm_event(take_event(client_channel, RDMA_CM_EVENT_REJECTED));
}

/* A server refuses requests, and never destroys the ids that came with them. */
static void reject_leak(void)
{
	listen_on_device();
	for (int i = 0; i < 4; i++) {
		must_succeed(request_connection(NULL, 0));

		struct rdma_cm_event *event =
			take_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
		struct rdma_cm_id *id = event->id;

		must_succeed(rdma_reject(id, NULL, 0));
		rdma_ack_cm_event(event);
		if (is_twin)
			rdma_destroy_id(id);
		rdma_ack_cm_event(take_event(client_channel, RDMA_CM_EVENT_REJECTED));
	}
}

const struct field_case lifetime_cases[] = {
	CASE(fork_page),       CASE(crash_after_exec),
	CASE(wild_attributes), CASE(inline_read),
	CASE(reset_receives),  CASE(old_completion),
	CASE(private_long),    CASE(ack_twice),
	CASE(reject_leak),     { 0 },
};
