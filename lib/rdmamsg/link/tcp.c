// SPDX-License-Identifier: MIT
/* The TCP transport. */
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "link/link.h"

#define READ_SIZE (64 << 10)
/* So that one busy peer cannot keep the engine from the others. */
#define READS_PER_POLL 16
#define MAX_KEEPALIVE_SECONDS 32767

struct tcp_link {
	struct link link;
	int fd;
	unsigned int unanswered_checks;
	char input[READ_SIZE];
};

static struct tcp_link *tcp_of(struct link *link)
{
	return container_of(link, struct tcp_link, link);
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

static int open_socket(const union address *address)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	return fd < 0 ? fail_errno("open a socket") : fd;
}

static void tcp_unlisten(struct acceptor *acceptor)
{
	/* A forked child may hold the socket too. */
	if (!acceptor->is_shared)
		shutdown(acceptor->fd, SHUT_RDWR);
	close(acceptor->fd);
	free(acceptor);
}

static int tcp_listen(struct acceptor **acceptor, const union address *address)
{
	union address bound = {};
	socklen_t size = sizeof(bound);
	int fd = open_socket(address);

	if (fd < 0)
		return fd;
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (address->any.sa_family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);

	if (bind(fd, &address->any, address_size(address)) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, &bound.any, &size) || !(*acceptor = malloc(sizeof(**acceptor)))) {
		int err = fail_errno("listen");

		close(fd);
		return err;
	}
	**acceptor = (struct acceptor){ &tcp_transport, fd, address_port(&bound) };
	return 0;
}

/* Takes over `fd`. */
static int new_link(struct link **link, struct rdmamsg *owner, int fd)
{
	uint64_t interval = owner->settings.peer_timeout / CHECKS_PER_TIMEOUT / SECOND;
	int seconds = (int)MIN(MAX(interval, 1), MAX_KEEPALIVE_SECONDS);
	struct tcp_link *tcp = calloc(1, sizeof(*tcp));

	if (!tcp) {
		close(fd);
		return fail(ENOMEM, "no memory for a connection");
	}
	tcp->link = (struct link){ .transport = &tcp_transport, .owner = owner };
	tcp->link.traffic = (struct pollfd){ fd, POLLIN | POLLOUT };
	tcp->fd = fd;
	*link = &tcp->link;

	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
	return 0;
}

static int tcp_accept(struct link **link, struct rdmamsg *owner, struct acceptor *acceptor)
{
	int fd = accept4(acceptor->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	return fd < 0 ? fail_errno("accept") : new_link(link, owner, fd);
}

static int connect_failure(int code)
{
	if (code == ECONNREFUSED)
		return fail(ECONNREFUSED, "nobody listens on that port");
	return fail_code(code, "connect");
}

static int tcp_dial(struct link **link, struct rdmamsg *owner, const union address *source,
		    const union address *destination)
{
	int fd = open_socket(destination);
	int err = fd < 0 ? fd : new_link(link, owner, fd);

	if (err)
		return err;
	if (source && bind(fd, &source->any, address_size(source)))
		return fail_errno("use the source address");
	if (connect(fd, &destination->any, address_size(destination)) && errno != EINPROGRESS)
		return connect_failure(errno);
	return 0;
}

static void tcp_destroy(struct link *link)
{
	struct tcp_link *tcp = tcp_of(link);

	engine_unwatch(tcp->fd);
	shutdown(tcp->fd, SHUT_RDWR);
	close(tcp->fd);
	free(tcp);
}

static int stream_failure(const char *action)
{
	if (errno == ECONNRESET || errno == EPIPE)
		return link_fail_reset();
	fail_errno(action);
	return -ECONNRESET;
}

static ssize_t tcp_send(struct link *link, const struct iovec *parts, int count)
{
	struct tcp_link *tcp = tcp_of(link);
	struct msghdr message = { .msg_iov = (struct iovec *)parts, .msg_iovlen = count };
	size_t total = 0;

	for (int i = 0; i < count; i++)
		total += parts[i].iov_len;

	ssize_t sent = sendmsg(tcp->fd, &message, MSG_NOSIGNAL);

	/* The peer's last words may still be unread: leave it to tcp_poll() to report its going. */
	if (sent < 0 && errno != EAGAIN && errno != EPIPE && errno != ECONNRESET)
		return stream_failure("send");
	sent = MAX(sent, 0);
	link->traffic.events = POLLIN | ((size_t)sent < total ? POLLOUT : 0);
	return sent;
}

/* Returns 1 once the connection is made. */
static int finish_connecting(struct tcp_link *tcp)
{
	union address address = {};
	socklen_t size = sizeof(int);
	int code = 0;

	getsockopt(tcp->fd, SOL_SOCKET, SO_ERROR, &code, &size);
	if (code)
		return connect_failure(code);

	size = sizeof(address);
	if (getpeername(tcp->fd, &address.any, &size))
		return 0;
	address_copy(&tcp->link.remote, &address.any);
	size = sizeof(address);
	getsockname(tcp->fd, &address.any, &size);
	address_copy(&tcp->link.local, &address.any);
	tcp->link.is_up = true;
	return 1;
}

static int tcp_poll(struct link *link)
{
	struct tcp_link *tcp = tcp_of(link);

	if (!link->is_up)
		return finish_connecting(tcp);

	for (int reads = 0; reads < READS_PER_POLL; reads++) {
		ssize_t count = recv(tcp->fd, tcp->input, sizeof(tcp->input), 0);

		if (count < 0)
			return errno == EAGAIN ? reads > 0 : stream_failure("receive");
		if (count == 0)
			return link_fail_reset();

		int result = link->deliver(link->owner, tcp->input, count);

		if (result < 0)
			return result;
		if (result == DELIVER_PAUSE || count < READ_SIZE)
			break;
	}
	return 1;
}

/* TCP_USER_TIMEOUT would also give up on a peer that is only stopped, with its window shut. */
static int tcp_check_peer(struct link *link)
{
	struct tcp_link *tcp = tcp_of(link);
	uint64_t timeout = link->owner->settings.peer_timeout;
	struct tcp_info info;
	socklen_t size = sizeof(info);

	if (getsockopt(tcp->fd, IPPROTO_TCP, TCP_INFO, &info, &size))
		return fail_errno("read the socket's state");

	uint64_t silence = MIN(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) * MILLISECOND;
	bool is_asking = info.tcpi_retransmits || info.tcpi_probes;

	/* One check may catch a probe whose answer is on its way. */
	tcp->unanswered_checks = is_asking ? tcp->unanswered_checks + 1 : 0;
	return tcp->unanswered_checks > 1 && silence >= timeout - timeout / CHECKS_PER_TIMEOUT;
}

const struct transport tcp_transport = {
	.id = RDMAMSG_TCP,
	.name = "TCP",
	.listen = tcp_listen,
	.unlisten = tcp_unlisten,
	.accept = tcp_accept,
	.dial = tcp_dial,
	.destroy = tcp_destroy,
	.send = tcp_send,
	.poll = tcp_poll,
	.check_peer = tcp_check_peer,
};
