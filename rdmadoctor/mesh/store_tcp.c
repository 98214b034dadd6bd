// SPDX-License-Identifier: MIT
/* A rank's connection to the server in rank 0, which uses one too. */
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/proc.h"
#include "report.h"
#include "store_protocol.h"

#define CONNECT_SECONDS 3
#define REPLY_SECONDS 60
#define RETRY_PAUSE (100 * MILLISECOND)

/* A process has one store. */
static int connection = -1;
static uint64_t our_run;

static bool exchange(struct store *store, enum store_operation operation, const char *key,
		     const void *value, size_t size, struct buf *answer)
{
	struct store_request request = { our_run, operation, size };
	struct store_reply reply;

	snprintf(request.key, sizeof(request.key), "%s", key);
	errno = ECONNRESET;
	if (send(connection, &request, sizeof(request), MSG_NOSIGNAL | (size ? MSG_MORE : 0)) !=
		    sizeof(request) ||
	    (size && send(connection, value, size, MSG_NOSIGNAL) != (ssize_t)size) ||
	    recv(connection, &reply, sizeof(reply), MSG_WAITALL) != sizeof(reply) ||
	    reply.size > (answer ? LARGEST_VALUE : 0) ||
	    (reply.size && recv(connection, buf_reserve(answer, reply.size), reply.size,
				MSG_WAITALL) != reply.size))
		exit_with_message(EXIT_TROUBLE,
				  "lost rank 0 at %s: it has ended, or belongs to another run (%s)",
				  store->place, strerror(errno == EAGAIN ? ETIMEDOUT : errno));
	if (answer)
		answer->length = reply.size;
	return reply.found;
}

static void put(struct store *store, const char *key, const void *value, size_t size)
{
	exchange(store, STORE_PUT, key, value, size, NULL);
}

static bool get(struct store *store, const char *key, struct buf *value)
{
	value->length = 0;
	return exchange(store, STORE_GET, key, NULL, 0, value);
}

static void close_store(struct store *store, const char *prefix)
{
	close(connection);
}

static void set_timeouts(int socket, int seconds)
{
	struct timeval limit = { seconds };

	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
}

/* Debian gives a host's own name the address 127.0.1.1, which is not the one that others use. */
static void widen_own_name(struct addrinfo *address)
{
	struct sockaddr_in *ipv4 = (struct sockaddr_in *)address->ai_addr;

	if (address->ai_family == AF_INET && ipv4->sin_addr.s_addr == htonl(0x7f000101))
		ipv4->sin_addr.s_addr = htonl(INADDR_ANY);
}

static int listen_at(struct addrinfo *addresses)
{
	for (struct addrinfo *address = addresses; address; address = address->ai_next) {
		int listener =
			socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

		widen_own_name(address);
		setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
		if (!bind(listener, address->ai_addr, address->ai_addrlen) &&
		    !listen(listener, SOMAXCONN))
			return listener;

		int error = errno;

		close(listener);
		errno = error;
	}
	return -1;
}

static int connect_to(const struct addrinfo *addresses)
{
	for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
		int attempt = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

		set_timeouts(attempt, CONNECT_SECONDS);
		if (connect(attempt, address->ai_addr, address->ai_addrlen) == 0)
			return attempt;

		int error = errno == EINPROGRESS ? ETIMEDOUT : errno;

		close(attempt);
		errno = error;
	}
	return -1;
}

/* In Kubernetes, rank 0's name resolves only once its pod runs. */
static int resolve(const char *host, const char *port, struct addrinfo **addresses,
		   uint64_t deadline)
{
	for (;; sleep(1)) {
		int error = getaddrinfo(
			host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, addresses);

		if ((error != EAI_NONAME && error != EAI_AGAIN) ||
		    clock_ns(CLOCK_MONOTONIC) > deadline)
			return error;
	}
}

struct store *open_tcp_store(const char *host, const char *port, uint64_t run, bool serves,
			     uint64_t deadline)
{
	static struct store store = { NULL, put, get, NULL, close_store };
	struct addrinfo *addresses;
	int error = resolve(host, port, &addresses, serves ? 0 : deadline);

	store.place = phrase(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
	our_run = run;
	if (error)
		exit_with_message(EXIT_TROUBLE, "cannot resolve %s: %s", store.place,
				  gai_strerror(error));
	if (serves) {
		int listener = listen_at(addresses);

		if (listener < 0)
			exit_with_errno(EXIT_TROUBLE, "rank 0, on %s, cannot listen at %s",
					this_host(), store.place);
		start_store_server(listener, run);
	}
	while ((connection = connect_to(addresses)) < 0) {
		if (clock_ns(CLOCK_MONOTONIC) > deadline)
			exit_with_message(
				EXIT_UNFIT,
				"rank 0 never arrived at %s (%s); with --dir, the others can run "
				"without it",
				store.place, strerror(errno));
		usleep(RETRY_PAUSE / MICROSECOND);
	}
	freeaddrinfo(addresses);
	set_timeouts(connection, REPLY_SECONDS);
	setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return &store;
}
