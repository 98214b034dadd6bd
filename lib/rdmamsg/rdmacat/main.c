// SPDX-License-Identifier: MIT
/* rdmacat: netcat over librdmamsg. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "rdmacat.h"

/* `result` is the library's: a fall-back is said even with --quiet. */
static void announce(const struct command *command, int result, const char *what,
		     struct rdmamsg *handle)
{
	struct sockaddr_storage address;

	if (command->quiet && result != RDMAMSG_FELL_BACK)
		return;
	if (rdmamsg_remote_address(handle, &address) == 0 ||
	    rdmamsg_local_address(handle, &address) == 0)
		report("%s %s, %s %s", what, address_text(&address),
		       result == RDMAMSG_FELL_BACK ? "falling back to" : "using",
		       rdmamsg_transport_reason(handle));
}

static int accept_one(const struct command *command, struct rdmamsg **conn)
{
	struct rdmamsg *listener;
	int result = rdmamsg_listen(&listener, command->host, command->port, &command->options);

	if (result < 0)
		return result;
	announce(command, result, "listening on", listener);

	result = rdmamsg_accept(listener, conn, 0);
	rdmamsg_close(listener);
	return result;
}

/* Otherwise one of the library's descriptors would be taken for stdin or stdout. */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
			exit(EXIT_FAILURE);
	}
}

int main(int argc, char **argv)
{
	struct command command = parse_command(argc, argv);
	struct rdmamsg *conn;
	int result;

	fill_standard_descriptors();
	signal(SIGPIPE, SIG_IGN);
	if (command.datagrams)
		return run_datagrams(&command);

	/* The peer must not succeed before its data is written out here. */
	command.options.flags |= RDMAMSG_CONFIRM;
	if (command.listens)
		result = accept_one(&command, &conn);
	else
		result = rdmamsg_connect(&conn, command.host, command.port, &command.options);
	if (result < 0)
		return report_failure();
	announce(&command, result, command.listens ? "connection from" : "connected to", conn);

	int status = command.bench ? run_bench(&command, conn) : run_pipe(&command, conn);

	/* The peer must not take a transfer that failed here for a whole one. */
	if (status != EXIT_SUCCESS)
		rdmamsg_abort(conn);
	if (rdmamsg_close(conn) < 0 && status == EXIT_SUCCESS)
		status = report_failure();
	progress_end();
	return status;
}
