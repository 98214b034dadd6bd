// SPDX-License-Identifier: MIT
/* librdmacm, on Soft-RoCE. Only the outermost calls are predicted. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <rdma/rdma_verbs.h>
#include <rdma/rsocket.h>

#include "predict.h"

#define HERE "192.0.2.1"

static struct sockaddr *address(const char *text, uint16_t port)
{
	static struct sockaddr_in in;

	in = (struct sockaddr_in){ AF_INET, htons(port), { inet_addr(text) } };
	return (struct sockaddr *)&in;
}

/* `rest` is what follows the id in the event's line. */
static struct rdma_cm_id *take_event(struct rdma_event_channel *channel, const char *type, int id,
				     const char *rest)
{
	struct rdma_cm_event *event;

	must_succeed(rdma_get_cm_event(channel, &event));
	predict("rdma_get_cm_event(cm_channel*) = 0 {event_type=%s, cm_id%d, %s}", type, id, rest);

	struct rdma_cm_id *subject = event->id;

	rdma_ack_cm_event(event);
	predict("rdma_ack_cm_event(cm_id%d, event_type=%s) = 0", id, type);
	return subject;
}

static struct rdma_cm_id *new_id(enum rdma_port_space space, int channel_number, int number)
{
	struct rdma_event_channel *channel = must(rdma_create_event_channel());
	struct rdma_cm_id *id;

	predict("rdma_create_event_channel() = cm_channel%d {fd=%d}", channel_number, channel->fd);
	must_succeed(rdma_create_id(channel, &id, NULL, space));
	predict("rdma_create_id(cm_channel%d, ps=%s) = 0 {cm_id%d}", channel_number,
		space == RDMA_PS_TCP ? "TCP" : "UDP", number);
	return id;
}

static struct rdma_cm_id *listen_on(uint16_t port)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP, 1, 1);

	rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &(int){ 1 }, sizeof(int));
	predict("rdma_set_option(cm_id1, option=RDMA_OPTION_ID_REUSEADDR, value=1, optlen=4) = 0");
	rdma_bind_addr(id, address("203.0.113.1", port));
	predict("rdma_bind_addr(cm_id1, addr=203.0.113.1:%d) = -1 E*", port);
	must_succeed(rdma_bind_addr(id, address(HERE, port)));
	predict("rdma_bind_addr(cm_id1, addr=" HERE ":%d) = 0 {bound=" HERE ":%d, context*}", port,
		port);
	must_succeed(rdma_listen(id, 3));
	predict("rdma_listen(cm_id1, backlog=3) = 0 {bound=" HERE ":%d}", port);
	rdma_get_src_port(id);
	predict("rdma_get_src_port(cm_id1) {port=%d}", port);
	return id;
}

static void give_qp(struct rdma_cm_id *id, enum ibv_qp_type type, int number, int qp_number)
{
	struct ibv_qp_init_attr attr = { .cap = { 2, 2, 1, 1 }, .qp_type = type };

	must_succeed(rdma_create_qp(id, NULL, &attr));
	predict("rdma_create_qp(cm_id%d, qp_type=%s) = 0 {qp%d}", number,
		type == IBV_QPT_RC ? "RC" : "UD", qp_number);
}

static struct rdma_cm_id *connect_to(uint16_t port)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP, 2, 2);

	rdma_resolve_addr(id, NULL, address(HERE, port), 60000);
	predict("rdma_resolve_addr(cm_id2, dst_addr=" HERE ":%d, timeout_ms=60000) = 0", port);
	take_event(id->channel, "ADDR_RESOLVED", 2,
		   "status=0, src_addr=" HERE ":*, dst_addr=" HERE ":*");
	rdma_resolve_route(id, 60000);
	predict("rdma_resolve_route(cm_id2, timeout_ms=60000) = 0");
	take_event(id->channel, "ROUTE_RESOLVED", 2, "status=0, *");
	rdma_get_dst_port(id);
	predict("rdma_get_dst_port(cm_id2) {port=%d}", port);
	rdma_set_local_ece(id, &(struct ibv_ece){ 1, 2 });
	predict("rdma_set_local_ece(cm_id2, vendor_id=0x1, options=0x2) = 0");
	give_qp(id, IBV_QPT_RC, 2, 1);
	rdma_connect(id, &(struct rdma_conn_param){ "hi\n", 3, 1, 2, 0, 3, 4 });
	predict("rdma_connect(cm_id2, responder_resources=1, initiator_depth=2, retry_count=3, rnr_retry_count=4, private_data=\"hi\\n\") = 0");
	return id;
}

static struct rdma_cm_id *take_request(struct rdma_cm_id *listener)
{
	return take_event(
		listener->channel, "CONNECT_REQUEST", 3,
		"listen_id=cm_id1, status=0, *, responder_resources=2, initiator_depth=1, *, private_data=\"hi\\n\"");
}

static void connections(void)
{
	struct rdma_cm_id *listener = listen_on(7601);
	struct rdma_cm_id *client = connect_to(7601);
	struct rdma_cm_id *server = take_request(listener);
	struct rdma_event_channel *channel = client->channel;

	rdma_get_remote_ece(server, &(struct ibv_ece){ 0 });
	predict("rdma_get_remote_ece(cm_id3) = 0 {vendor_id=0x*, options=0x*}");
	rdma_init_qp_attr(server, &(struct ibv_qp_attr){ IBV_QPS_INIT }, &(int){ 0 });
	predict("rdma_init_qp_attr(cm_id3, qp_state=INIT) = 0 {attr_mask=STATE|ACCESS_FLAGS|PKEY_INDEX|PORT}");
	give_qp(server, IBV_QPT_RC, 3, 2);
	rdma_accept(server, NULL);
	predict("rdma_accept(cm_id3) = 0");
	take_event(channel, "ESTABLISHED", 2, "status=0, *");
	take_event(server->channel, "ESTABLISHED", 3, "status=0, *");
	rdma_notify(server, IBV_EVENT_COMM_EST);
	predict("rdma_notify(cm_id3, event_type=COMM_EST) = -1 EISCONN (*)");
	rdma_establish(client);
	predict("rdma_establish(cm_id2) = -1 EINVAL (*)");
	rdma_migrate_id(server, channel);
	predict("rdma_migrate_id(cm_id3, cm_channel2) = 0");
	rdma_disconnect(client);
	predict("rdma_disconnect(cm_id2) = 0");
	take_event(channel, "DISCONNECTED", 3, "status=0, *");
	rdma_destroy_qp(client);
	predict("rdma_destroy_qp(cm_id2)");
	rdma_destroy_id(client);
	predict("rdma_destroy_id(cm_id2) = 0");
	rdma_destroy_event_channel(channel);
	predict("rdma_destroy_event_channel(cm_channel2)");
}

static void rejections(void)
{
	struct rdma_cm_id *listener = listen_on(7602);
	struct rdma_cm_id *client = connect_to(7602);
	struct rdma_cm_id *server = take_request(listener);

	rdma_reject(server, "busy", 4);
	predict("rdma_reject(cm_id3, private_data=\"busy\") = 0");
	take_event(client->channel, "REJECTED", 2, "status=28*, private_data=\"busy\"");
	rdma_reject_ece(server, NULL, 0);
	predict("rdma_reject_ece(cm_id3) = -1 E*");
}

static void multicast(void)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_UDP, 1, 1);
	struct rdma_cm_join_mc_attr_ex join = { 3, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER };

	must_succeed(rdma_bind_addr(id, address(HERE, 0)));
	predict("rdma_bind_addr(cm_id1, addr=" HERE "*) = 0 {*}");
	give_qp(id, IBV_QPT_UD, 1, 1);
	must_succeed(rdma_join_multicast(id, address("239.1.2.3", 0), NULL));
	predict("rdma_join_multicast(cm_id1, addr=239.1.2.3*) = 0");
	take_event(id->channel, "MULTICAST_JOIN", 1,
		   "status=0, *qp_num=16777215, qkey=0x1234567, *ah_dgid=::ffff:239.1.2.3, *");
	rdma_leave_multicast(id, address("239.1.2.3", 0));
	predict("rdma_leave_multicast(cm_id1, addr=239.1.2.3*) = 0");
	join.addr = address("239.1.2.4", 0);
	rdma_join_multicast_ex(id, &join, NULL);
	predict("rdma_join_multicast_ex(cm_id1, addr=239.1.2.4*, join_flags=SENDONLY_FULLMEMBER) = 0");
}

static void endpoints(void)
{
	struct rdma_addrinfo hints = { RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP };
	struct ibv_srq_init_attr_ex shared = { .attr = { 4, 1 } };
	struct ibv_qp_init_attr_ex attr = { .cap = { 2, 2, 1, 1 }, .qp_type = IBV_QPT_RC };
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	rdma_free_devices(rdma_get_devices(NULL));
	predict("rdma_get_devices() = 0x* {num_devices=*}");
	predict("rdma_free_devices()");
	must_succeed(rdma_getaddrinfo(HERE, "7603", &hints, &info));
	predict("rdma_getaddrinfo(service=\"7603\", ai_flags=PASSIVE, ai_port_space=TCP, node=\"" HERE
		"\") = 0 {src_addr=" HERE ":7603}");
	must_succeed(rdma_create_ep(&id, info, NULL, NULL));
	predict("rdma_create_ep(src_addr=" HERE ":7603, ai_flags=PASSIVE) = 0 {cm_id1}");
	rdma_freeaddrinfo(info);
	predict("rdma_freeaddrinfo()");
	must_succeed(rdma_create_srq(id, NULL, (struct ibv_srq_init_attr *)&shared));
	predict("rdma_create_srq(cm_id1) = 0 {srq1}");
	rdma_destroy_srq(id);
	predict("rdma_destroy_srq(cm_id1)");
	must_succeed(rdma_create_srq_ex(id, &shared));
	predict("rdma_create_srq_ex(cm_id1) = 0 {srq2}");
	must_succeed(rdma_create_qp_ex(id, &attr));
	predict("rdma_create_qp_ex(cm_id1, qp_type=RC) = 0 {qp1}");
	must_succeed(fcntl(id->channel->fd, F_SETFL, O_NONBLOCK));
	rdma_get_request(id, &(struct rdma_cm_id *){ NULL });
	predict("rdma_get_request(listen_id=cm_id1) = -1 EAGAIN (*)");
	rdma_destroy_ep(id);
	predict("rdma_destroy_ep(cm_id1)");
}

/* The other end, whose calls are on another thread and so not compared. */
static void *echo_back(void *listener)
{
	int fd = raccept(*(int *)listener, NULL, NULL);
	char bytes[64];

	for (ssize_t count; (count = rrecv(fd, bytes, sizeof(bytes), 0)) > 0;)
		must(rsend(fd, bytes, count, 0) == count);
	return NULL;
}

static void transfer(int fd)
{
	char bytes[] = "1";
	struct iovec part = { bytes, 1 };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	fd_set readable = { 0 };

#define TRANSFER(function, shown, ...)        \
	must(function(fd, __VA_ARGS__) == 1); \
	predict(#function "(socket=%d, " shown ") = 1*", fd)
	TRANSFER(rsend, "buf=0x*, length=1, flags=MSG_DONTWAIT", bytes, 1, MSG_DONTWAIT);
	rpoll(&(struct pollfd){ fd, POLLIN }, 1, -1);
	predict("rpoll(nfds=1, timeout_ms=-1) = 1");
	FD_SET(fd, &readable);
	rselect(fd + 1, &readable, NULL, NULL, &(struct timeval){ 2 });
	predict("rselect(nfds=%d, timeout_ms=2000) = 1", fd + 1);
	TRANSFER(rrecv, "buf=0x*, length=1", bytes, 1, 0);
	TRANSFER(rsendto, "buf=0x*, length=1", bytes, 1, 0, NULL, 0);
	TRANSFER(rrecvfrom, "buf=0x*, length=1", bytes, 1, 0, NULL, NULL);
	TRANSFER(rsendmsg, "iovcnt=1, length=1", &message, 0);
	TRANSFER(rrecvmsg, "iovcnt=1, length=1", &message, 0);
	TRANSFER(rwrite, "buf=0x*, length=1", bytes, 1);
	TRANSFER(rread, "buf=0x*, length=1", bytes, 1);
	TRANSFER(rwritev, "iovcnt=1, length=1", &part, 1);
	TRANSFER(rreadv, "iovcnt=1, length=1", &part, 1);
	riomap(fd, bytes, 1, 0, 0, -1);
	predict("riomap(socket=%d, buf=%p, length=1, offset=-1, prot=0) = %lu", fd, bytes,
		(uintptr_t)bytes);
	riowrite(fd, bytes, 0, 8, 0);
	predict("riowrite(socket=%d, buf=%p, length=0, offset=8) = 0", fd, bytes);
	riounmap(fd, bytes, 1);
	predict("riounmap(socket=%d, buf=%p, length=1) = 0", fd, bytes);
}

static void rsockets(void)
{
	int listener = rsocket(AF_INET, SOCK_STREAM, 0);
	int fd = rsocket(AF_INET, SOCK_STREAM, 0);
	struct sockaddr_in found;
	socklen_t length = sizeof(found);
	pthread_t echo;

	predict("rsocket(domain=AF_INET, type=SOCK_STREAM, protocol=0) = %d", listener);
	predict("rsocket(domain=AF_INET, type=SOCK_STREAM, protocol=0) = %d", fd);
	must_succeed(rbind(listener, address(HERE, 7604), length));
	predict("rbind(socket=%d, addr=" HERE ":7604) = 0", listener);
	rlisten(listener, 1);
	predict("rlisten(socket=%d, backlog=1) = 0", listener);
	rgetsockname(listener, (void *)&found, &length);
	predict("rgetsockname(socket=%d) = 0 {addr=" HERE ":7604}", listener);
	raccept(-1, NULL, NULL);
	predict("raccept(socket=-1) = -1 EBADF (*)");
	rsetsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	predict("rsetsockopt(socket=%d, level=IPPROTO_TCP, option=TCP_NODELAY, value=1) = 0", fd);
	rgetsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 0 }, &(socklen_t){ sizeof(int) });
	predict("rgetsockopt(socket=%d, level=IPPROTO_TCP, option=TCP_NODELAY) = 0 {value=1}", fd);
	rfcntl(fd, F_SETFL, O_NONBLOCK);
	predict("rfcntl(socket=%d, cmd=F_SETFL, arg=O_NONBLOCK) = 0", fd);
	rfcntl(fd, F_SETFL, 0);
	predict("rfcntl(socket=%d, cmd=F_SETFL, arg=0) = 0", fd);
	must_succeed(pthread_create(&echo, NULL, echo_back, &listener));
	must_succeed(rconnect(fd, address(HERE, 7604), length));
	predict("rconnect(socket=%d, addr=" HERE ":7604) = 0", fd);
	rgetpeername(fd, (void *)&found, &length);
	predict("rgetpeername(socket=%d) = 0 {addr=" HERE ":7604}", fd);
	transfer(fd);
	rshutdown(fd, SHUT_WR);
	predict("rshutdown(socket=%d, how=SHUT_WR) = 0", fd);
	pthread_join(echo, NULL);
	rclose(fd);
	predict("rclose(socket=%d) = 0", fd);
}

const struct family families[] = {
	{ "connections", connections }, { "rejections", rejections }, { "multicast", multicast },
	{ "endpoints", endpoints },	{ "rsockets", rsockets },     { 0 },
};
