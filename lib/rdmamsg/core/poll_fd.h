/* SPDX-License-Identifier: MIT */
/*
 * A descriptor that shows poll and epoll whatever state it is given. It is one end of a socket
 * pair: a byte from the other end makes it readable, a full send buffer makes it unwritable, and
 * shutting the other end down hangs it up.
 */
#pragma once

#include <stdbool.h>

struct poll_fd {
	bool is_open;
	int shown;
	int near;
	int far;
};

int poll_fd_open(struct poll_fd *poll_fd);
/* POLLIN, POLLOUT and POLLHUP. The last is final, and implies the others. */
void poll_fd_show(struct poll_fd *poll_fd, int events);
void poll_fd_close(struct poll_fd *poll_fd);

/* Whether `fd` can be read now. */
bool is_readable(int fd);
