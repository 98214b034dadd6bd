// SPDX-License-Identifier: MIT
#include "core/poll_fd.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/error.h"

#define FILLER_SIZE 4096

int poll_fd_open(struct poll_fd *poll_fd)
{
	int smallest = 1;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair))
		return fail_errno("open a descriptor");
	setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &smallest, sizeof(smallest));
	*poll_fd = (struct poll_fd){
		.is_open = true, .shown = POLLOUT, .near = pair[0], .far = pair[1]
	};
	return 0;
}

static void drain(int fd)
{
	char bytes[FILLER_SIZE];

	while (recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT) == sizeof(bytes))
		continue;
}

static void fill(int fd)
{
	static const char filler[FILLER_SIZE];

	while (send(fd, filler, sizeof(filler), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
		continue;
}

void poll_fd_show(struct poll_fd *poll_fd, int events)
{
	if (poll_fd->shown & POLLHUP)
		return;
	if (events & POLLHUP)
		events |= POLLIN | POLLOUT;

	int raised = events & ~poll_fd->shown;
	int lowered = poll_fd->shown & ~events;

	if (raised & POLLIN)
		send(poll_fd->far, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (lowered & POLLIN)
		drain(poll_fd->near);
	if (raised & POLLOUT)
		drain(poll_fd->far);
	if (lowered & POLLOUT)
		fill(poll_fd->near);
	if (raised & POLLHUP)
		shutdown(poll_fd->far, SHUT_RDWR);
	poll_fd->shown = events;
}

void poll_fd_close(struct poll_fd *poll_fd)
{
	if (!poll_fd->is_open)
		return;
	close(poll_fd->near);
	close(poll_fd->far);
	poll_fd->is_open = false;
}

bool is_readable(int fd)
{
	struct pollfd query = { .fd = fd, .events = POLLIN };

	return poll(&query, 1, 0) > 0;
}
