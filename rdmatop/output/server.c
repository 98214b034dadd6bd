// SPDX-License-Identifier: MIT
/*
 * --listen. A scrape gets the latest sample and never causes one, so scrapes cannot pile them up.
 */
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "output.h"
#include "text/message.h"
#include "text/units.h"

#define EXIT_USAGE 2
#define MOST_CLIENTS 256
#define IDLE_SECONDS 10

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The library counts references, so a slow client keeps its sample and delays no other. */
static struct MHD_Response *metrics;

static enum MHD_Result answer_with_text(struct MHD_Connection *client, unsigned int status,
					const char *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);
	enum MHD_Result result = MHD_queue_response(client, status, response);

	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result answer(void *unused, struct MHD_Connection *client, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_size, void **state)
{
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return answer_with_text(client, MHD_HTTP_METHOD_NOT_ALLOWED,
					"Only GET works here.\n");
	if (strcmp(path, "/metrics") != 0)
		return answer_with_text(client, MHD_HTTP_NOT_FOUND, "rdmatop serves /metrics.\n");
	pthread_mutex_lock(&lock);

	enum MHD_Result result = MHD_queue_response(client, MHD_HTTP_OK, metrics);

	pthread_mutex_unlock(&lock);
	return result;
}

void server_publish(struct buf *page)
{
	struct MHD_Response *fresh =
		MHD_create_response_from_buffer(page->length, page->data, MHD_RESPMEM_MUST_FREE);

	if (!fresh)
		exit_with_message(EXIT_FAILURE, "out of memory");
	*page = (struct buf){ 0 };
	MHD_add_response_header(fresh, MHD_HTTP_HEADER_CONTENT_TYPE,
				"text/plain; version=0.0.4; charset=utf-8");
	pthread_mutex_lock(&lock);
	if (metrics)
		MHD_destroy_response(metrics);
	metrics = fresh;
	pthread_mutex_unlock(&lock);
}

/* As in Prometheus's own options, ":PORT" is every address. */
static struct addrinfo *resolve(const char *where)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(where, ':');
	const char *port = colon ? colon + 1 : where;
	char host[NI_MAXHOST] = "127.0.0.1";
	struct addrinfo *found;
	uint64_t number;

	if (!parse_number(port, UINT16_MAX, &number) || strpbrk(port, "xX"))
		exit_with_message(EXIT_USAGE, "--listen needs PORT or ADDRESS:PORT, not '%s'",
				  where);
	if (colon) {
		int brackets = *where == '[' && colon[-1] == ']';

		snprintf(host, sizeof(host), "%.*s", (int)(colon - where) - 2 * brackets,
			 where + brackets);
	}

	int code = getaddrinfo(*host ? host : "0.0.0.0", port, &hints, &found);

	if (code)
		exit_with_message(EXIT_FAILURE, "cannot listen on %s: %s", where,
				  gai_strerror(code));
	return found;
}

int server_bind(const char *where)
{
	struct addrinfo *address = resolve(where);
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, address->ai_addr, address->ai_addrlen) || listen(fd, SOMAXCONN))
		exit_with_errno(EXIT_FAILURE, "cannot listen on %s", where);
	freeaddrinfo(address);
	return fd;
}

void server_start(int fd)
{
	union rdmares_address bound = { 0 };
	struct buf text = { 0 };

	if (getsockname(fd, &bound.any, &(socklen_t){ sizeof(bound) }) ||
	    !MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, answer, NULL,
			      MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
			      MOST_CLIENTS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
			      MHD_OPTION_END))
		exit_with_errno(EXIT_FAILURE, "cannot start the HTTP server");
	buf_address(&text, &bound);
	print_message("serving http://%s/metrics", buf_text(&text));
	buf_free(&text);
}
