// SPDX-License-Identifier: MIT
/* Copies stdin to a connection and the connection to stdout, in one poll loop. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "rdmacat.h"

#define DEFAULT_CHUNK (256 << 10)
#define INPUT_PATIENCE_S 5

struct pipe {
	const struct command *command;
	struct rdmamsg *conn;
	char *chunk;
	size_t capacity;
	size_t unsent;

	bool input_ended;
	bool peer_ended;
	bool has_sent;
	bool has_received;
};

static bool pass_output(struct pipe *pipe)
{
	void *data;
	ssize_t size = rdmamsg_recv_alloc(pipe->conn, &data, RDMAMSG_DONTWAIT);

	if (size == RDMAMSG_EOF) {
		pipe->peer_ended = true;
		end_output();
	}
	if (size == RDMAMSG_EOF || size == -EAGAIN)
		return true;
	if (size < 0) {
		report_failure();
		return false;
	}

	bool is_written = true;

	if (pipe->command->receives) {
		progress_add(0, size);
		is_written = write_output(data, size);
	}
	pipe->has_received = true;
	free(data);
	return is_written;
}

static bool send_chunk(struct pipe *pipe)
{
	int err = rdmamsg_send(pipe->conn, pipe->chunk, pipe->unsent, RDMAMSG_DONTWAIT);

	/* What a peer sent before it closed is written out first. */
	if (err == -EAGAIN || (err == -EPIPE && !pipe->peer_ended))
		return true;
	if (err) {
		report_failure();
		return false;
	}
	progress_add(pipe->unsent, 0);
	pipe->unsent = 0;
	pipe->has_sent = true;
	return true;
}

static void end_input(struct pipe *pipe)
{
	/* If this fails, so will the next receive, which says why. */
	rdmamsg_shutdown(pipe->conn);
	pipe->input_ended = true;
}

static bool pass_input(struct pipe *pipe)
{
	ssize_t size = read_input(pipe->chunk, pipe->capacity);

	if (size < 0)
		return size == -EAGAIN;
	pipe->unsent = size;
	if (size)
		return send_chunk(pipe);
	/* An empty message tells a listener that this is an upload, although of nothing. */
	if (!pipe->command->listens && !pipe->has_sent && !input_is_device())
		rdmamsg_send(pipe->conn, "", 0, 0);
	end_input(pipe);
	return true;
}

/* Once the peer has no more to say, an input that is plainly not in use is not waited for. */
static bool is_finished(const struct pipe *pipe)
{
	if (pipe->input_ended)
		return pipe->peer_ended || !pipe->command->receives;
	if (!pipe->peer_ended || pipe->unsent || input_is_waiting())
		return false;
	return (pipe->command->listens || pipe->has_received) && isatty(STDIN_FILENO);
}

/*
 * How long to wait for stdin, in milliseconds, or -1. After an upload, a pipe that ssh or a job's
 * launcher holds open may be about to bring an answer, or may stay silent and open for ever.
 */
static int input_patience(const struct pipe *pipe)
{
	bool may_be_unused = pipe->command->listens && pipe->peer_ended && pipe->has_received &&
			     !pipe->has_sent && !pipe->unsent && input_is_inherited();

	return may_be_unused ? INPUT_PATIENCE_S * 1000 : -1;
}

static bool copy(struct pipe *pipe, int fd)
{
	while (!is_finished(pipe)) {
		struct pollfd watched[] = {
			{ fd, (pipe->peer_ended ? 0 : POLLIN) | (pipe->unsent ? POLLOUT : 0) },
			{ pipe->input_ended || pipe->unsent ? -1 : STDIN_FILENO, POLLIN },
		};
		int ready = poll(watched, 2, input_patience(pipe));

		if (!ready) {
			if (!pipe->command->quiet)
				report("sent nothing: stdin was silent for %d s (--recv-only does not wait)",
				       INPUT_PATIENCE_S);
			break;
		}
		if (ready < 0 && errno != EINTR) {
			report("cannot poll: %s", strerror(errno));
			return false;
		}
		if (watched[0].revents & POLLIN && !pass_output(pipe))
			return false;

		/* What a peer sent before it went is written out before its going is reported. */
		bool is_over = watched[0].revents & POLLHUP;

		if (is_over && !pipe->peer_ended)
			continue;
		if (watched[0].revents && pipe->unsent && !send_chunk(pipe))
			return false;
		if (watched[1].revents && !pass_input(pipe))
			return false;
		if (is_over && !pipe->unsent)
			break;
	}
	return true;
}

int run_pipe(const struct command *command, struct rdmamsg *conn)
{
	size_t wanted = command->size ? command->size : DEFAULT_CHUNK;
	size_t limit = MAX(rdmamsg_max_message(conn), 1);
	struct pipe pipe = { .command = command, .conn = conn, .capacity = MIN(wanted, limit) };
	int fd = rdmamsg_fd(conn);

	if (fd < 0)
		return report_failure();
	pipe.chunk = allocate(pipe.capacity);
	if (!command->quiet)
		progress_start();
	if (!command->sends)
		end_input(&pipe);

	bool is_copied = copy(&pipe, fd);

	free(pipe.chunk);
	return is_copied ? EXIT_SUCCESS : EXIT_FAILURE;
}
