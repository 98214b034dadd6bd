// SPDX-License-Identifier: MIT
/* Datagram mode: each read of stdin is one datagram, and each that arrives goes to stdout. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "rdmacat.h"

#define MAX_MTU 4096

struct exchange {
	const struct command *command;
	struct rdmamsg *endpoint;
	struct rdmamsg_peer to;
	bool has_destination;
	bool input_ended;
	uint64_t received;
};

static int join(struct exchange *exchange)
{
	const struct command *command = exchange->command;
	struct rdmamsg *endpoint = exchange->endpoint;
	int flags = command->group_flags | (command->listens ? 0 : RDMAMSG_SEND_ONLY);
	uint32_t qkey;
	int err = rdmamsg_join(endpoint, &exchange->to, command->host, flags);

	if (!err && command->has_qkey)
		err = rdmamsg_set_qkey(endpoint, &exchange->to, command->qkey);
	if (!err)
		err = rdmamsg_get_qkey(endpoint, &exchange->to, &qkey);
	if (!err && !command->quiet)
		report("joined %s with Q_Key %#x, using %s", command->host, qkey,
		       rdmamsg_transport_reason(endpoint));
	return err;
}

static int open_exchange(struct exchange *exchange)
{
	const struct command *command = exchange->command;
	bool only_answers = command->listens && !command->is_group;
	struct rdmamsg_options options = command->options;
	struct sockaddr_storage address;

	options.toward = only_answers ? NULL : command->host;
	exchange->has_destination = !only_answers;

	int err = only_answers ? rdmamsg_bind(&exchange->endpoint, command->host, command->port,
					      &options) :
				 rdmamsg_bind(&exchange->endpoint, options.source, NULL, &options);

	if (err || command->is_group)
		return err ? err : join(exchange);
	if (!only_answers)
		err = rdmamsg_add_peer(exchange->endpoint, &exchange->to, command->host,
				       command->port);
	if (!err)
		err = rdmamsg_local_address(exchange->endpoint, &address);
	if (!err && !command->quiet)
		report("%s %s, using %s",
		       only_answers ? "listening for datagrams on" : "sending datagrams from",
		       address_text(&address), rdmamsg_transport_reason(exchange->endpoint));
	return err;
}

static int pass_output(struct exchange *exchange)
{
	struct rdmamsg_peer from;
	char data[MAX_MTU];
	ssize_t size = rdmamsg_recvfrom(exchange->endpoint, data, sizeof(data), &from, 0);

	if (size < 0)
		return report_failure();
	if (!exchange->command->receives)
		size = 0;

	/* A listener answers whoever spoke last. */
	if (exchange->command->listens && !exchange->command->is_group) {
		exchange->to = from;
		exchange->has_destination = true;
	}
	exchange->received++;
	progress_add(0, size);
	return write_output(data, size) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int pass_input(struct exchange *exchange)
{
	uint64_t wanted = exchange->command->size ? exchange->command->size : MAX_MTU;
	size_t limit = MIN(rdmamsg_max_message(exchange->endpoint), MAX_MTU);
	char data[MAX_MTU];
	ssize_t size = read_input(data, MIN(wanted, limit));

	exchange->input_ended = size == 0;
	if (size <= 0)
		return size && size != -EAGAIN ? EXIT_FAILURE : EXIT_SUCCESS;
	if (rdmamsg_sendto(exchange->endpoint, data, size, &exchange->to, 0))
		return report_failure();
	progress_add(size, 0);
	return EXIT_SUCCESS;
}

static bool is_finished(const struct exchange *exchange)
{
	const struct command *command = exchange->command;

	if (command->count)
		return exchange->received >= command->count;
	return exchange->input_ended && command->sends && !(command->listens && command->receives);
}

static int copy(struct exchange *exchange)
{
	int fd = rdmamsg_fd(exchange->endpoint);
	int status = fd < 0 ? report_failure() : EXIT_SUCCESS;

	while (status == EXIT_SUCCESS && !is_finished(exchange)) {
		bool wants_input = exchange->has_destination && !exchange->input_ended;
		struct pollfd watched[] = { { fd, POLLIN },
					    { wants_input ? STDIN_FILENO : -1, POLLIN } };

		if (poll(watched, 2, -1) < 0 && errno != EINTR) {
			report("cannot poll: %s", strerror(errno));
			return EXIT_FAILURE;
		}
		if (watched[0].revents)
			status = pass_output(exchange);
		if (watched[1].revents && status == EXIT_SUCCESS)
			status = pass_input(exchange);
	}
	return status;
}

int run_datagrams(const struct command *command)
{
	struct exchange exchange = { .command = command, .input_ended = !command->sends };
	struct rdmamsg_stats stats;

	if (!command->quiet)
		progress_start();

	int status = open_exchange(&exchange) ? report_failure() : copy(&exchange);

	if (rdmamsg_get_stats(exchange.endpoint, &stats) == 0 && stats.datagrams_dropped)
		report("dropped %ju datagrams, which came faster than stdout took them",
		       (uintmax_t)stats.datagrams_dropped);
	if (rdmamsg_close(exchange.endpoint) && status == EXIT_SUCCESS)
		status = report_failure();
	progress_end();
	return status;
}
