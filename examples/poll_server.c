// SPDX-License-Identifier: MIT
/* Echoes for any number of clients from one thread, with poll():  poll_server PORT */
#include <poll.h>
#include <rdmamsg.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_CLIENTS 200

/* The listener is the first of each. */
static struct rdmamsg *handles[1 + MAX_CLIENTS];
static struct pollfd watched[1 + MAX_CLIENTS];
static int count;

static void watch(struct rdmamsg *handle)
{
	handles[count] = handle;
	watched[count++] = (struct pollfd){ .fd = rdmamsg_fd(handle), .events = POLLIN };
}

/* Waits in turn for a message and for room to answer it, so a slow client holds up no other. */
static void serve(int i)
{
	void *message;

	if (watched[i].events == POLLIN) {
		watched[i].events = POLLOUT;
		return;
	}
	watched[i].events = POLLIN;

	ssize_t result = rdmamsg_recv_alloc(handles[i], &message, RDMAMSG_DONTWAIT);

	if (result >= 0)
		result = rdmamsg_send(handles[i], message, result, RDMAMSG_DONTWAIT);
	free(message);
	if (result < 0) {
		rdmamsg_set_timeout(handles[i], 1000);
		rdmamsg_close(handles[i]);
		handles[i] = handles[--count];
		watched[i] = watched[count];
	}
}

int main(int argc, char **argv)
{
	struct rdmamsg *listener, *conn;

	if (argc != 2 || rdmamsg_listen(&listener, NULL, argv[1], NULL) < 0) {
		fprintf(stderr, "%s\n", argc != 2 ? "usage: PORT" : rdmamsg_reason());
		return 1;
	}
	fprintf(stderr, "using %s\n", rdmamsg_transport_reason(listener));
	watch(listener);

	while (poll(watched, count, -1) > 0) {
		for (int i = count - 1; i > 0; i--) {
			if (watched[i].revents)
				serve(i);
		}
		if (watched[0].revents && rdmamsg_accept(listener, &conn, RDMAMSG_DONTWAIT) >= 0)
			watch(conn);
		watched[0].events = count <= MAX_CLIENTS ? POLLIN : 0;
	}
	return 1;
}
