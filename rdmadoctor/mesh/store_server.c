// SPDX-License-Identifier: MIT
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/count.h"
#include "base/descriptors.h"
#include "base/list.h"
#include "base/memory.h"
#include "report.h"
#include "store_protocol.h"

#define READ_SIZE 65536

struct stored {
	char key[LONGEST_KEY + 1]; /* first, so that an entry compares as its key */
	struct buf value;
};

struct client {
	struct link link;
	int socket;
	struct buf input;
	struct buf output;
};

static struct {
	int listener;
	int epoll;
	uint64_t run;
	void *entries;
	struct list clients;
} server;

static int compare_keys(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void answer(struct client *client, struct store_request *request, const char *value)
{
	request->key[LONGEST_KEY] = '\0';

	struct stored **found = tfind(request->key, &server.entries, compare_keys);
	struct stored *entry = found ? *found : NULL;

	if (!entry && request->operation == STORE_PUT) {
		entry = allocate(sizeof(*entry));
		memcpy(entry->key, request->key, sizeof(entry->key));
		tsearch(entry, &server.entries, compare_keys);
	}
	if (request->operation == STORE_PUT) {
		entry->value.length = 0;
		buf_bytes(&entry->value, value, request->size);
	}

	bool gives = request->operation == STORE_GET && entry;
	struct store_reply reply = { gives, gives ? entry->value.length : 0 };

	buf_bytes(&client->output, &reply, sizeof(reply));
	if (gives)
		buf_bytes(&client->output, entry->value.data, reply.size);
}

static void consume(struct buf *buf, size_t length)
{
	buf->length -= length;
	memmove(buf->data, buf->data + length, buf->length);
}

/* Returns false if the client is to be dropped. */
static bool receive(struct client *client)
{
	struct buf *input = &client->input;
	ssize_t length = recv(client->socket, buf_reserve(input, READ_SIZE), READ_SIZE, 0);
	struct store_request request;

	if (length <= 0)
		return length < 0 && errno == EAGAIN;
	input->length += length;
	while (input->length >= sizeof(request)) {
		memcpy(&request, input->data, sizeof(request));
		if (request.run != server.run || request.size > LARGEST_VALUE)
			return false;
		if (input->length < sizeof(request) + request.size)
			break;
		answer(client, &request, input->data + sizeof(request));
		consume(input, sizeof(request) + request.size);
	}
	return true;
}

static bool transmit(struct client *client)
{
	struct buf *output = &client->output;
	ssize_t length = output->length ?
				 send(client->socket, output->data, output->length, MSG_NOSIGNAL) :
				 0;

	if (length < 0 && errno != EAGAIN)
		return false;
	if (length > 0)
		consume(output, length);

	/* Nothing more is read from a client until it has taken its replies. */
	struct epoll_event wanted = { output->length ? EPOLLOUT : EPOLLIN, { client } };

	return epoll_ctl(server.epoll, EPOLL_CTL_MOD, client->socket, &wanted) == 0;
}

static void serve_client(struct client *client)
{
	if ((client->output.length || receive(client)) && transmit(client))
		return;
	close(client->socket);
	list_remove(&server.clients, &client->link);
	buf_free(&client->input);
	buf_free(&client->output);
	free(client);
}

static void accept_client(void)
{
	int socket = accept4(server.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (socket < 0 && errno == EMFILE)
		exit_with_message(EXIT_TROUBLE, "rank 0 needs a descriptor for each rank: raise "
						"'ulimit -n', or use --dir");
	if (socket < 0)
		return;

	struct client *client = allocate(sizeof(*client));

	client->socket = socket;
	list_append(&server.clients, &client->link);
	setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	epoll_ctl(server.epoll, EPOLL_CTL_ADD, socket,
		  &(struct epoll_event){ EPOLLIN, { client } });
}

static void *serve(void *unused)
{
	for (struct epoll_event events[64];;) {
		int count = epoll_wait(server.epoll, events, COUNT(events), -1);

		for (int i = 0; i < count; i++) {
			if (events[i].data.ptr)
				serve_client(events[i].data.ptr);
			else
				accept_client();
		}
	}
	return NULL;
}

void start_store_server(int listener, uint64_t run)
{
	pthread_t thread;

	/* The usual soft limit, 1024, is too low for a thousand ranks. */
	raise_descriptor_limit();

	server.listener = listener;
	server.run = run;
	server.epoll = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_ctl(server.epoll, EPOLL_CTL_ADD, listener, &(struct epoll_event){ EPOLLIN }) ||
	    (errno = pthread_create(&thread, NULL, serve, NULL)))
		exit_with_errno(EXIT_TROUBLE, "cannot serve the other ranks");
	pthread_detach(thread);
}
