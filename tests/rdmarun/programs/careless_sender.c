// SPDX-License-Identifier: MIT
/*
 * careless_sender ADDRESS PORT HOW...
 * For each HOW, a child connects and sends a pattern in a way that is safe on TCP: it never looks
 * at a count, and leaves without waiting for the peer.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned char data[400000];
static volatile ssize_t ignored;

/* Fills the buffers of both ends, which the peer leaves alone until this process has ended. */
static void fill_and_leave(int fd, const char *how)
{
	struct epoll_event event = { EPOLLOUT | EPOLLIN };
	int epoll = epoll_create1(0);
	size_t sent = 0;

	epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
	while (sent < sizeof(data) && poll(&(struct pollfd){ fd, POLLOUT }, 1, 300) > 0) {
		ssize_t more = send(fd, data + sent, sizeof(data) - sent, MSG_DONTWAIT);

		if (more < 0 && errno != EAGAIN)
			err(1, "send");
		sent += more > 0 ? more : 0;
	}
	printf("%zu\n", sent);
	fflush(stdout);
	if (!strcmp(how, "close")) {
		char path[64], set[4096] = "";

		close(fd);
		snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", epoll);
		if (read(open(path, O_RDONLY), set, sizeof(set) - 1) <= 0 || strstr(set, "tfd:"))
			errx(1, "the closed socket is still in its epoll set");
	} else if (!strcmp(how, "shutdown")) {
		shutdown(fd, SHUT_WR);
	} else if (!strcmp(how, "_exit")) {
		_exit(0);
	}
}

static void send_pattern(int fd, const char *how)
{
	struct iovec parts[] = { { data, 1000 },
				 { data + 1000, 299000 },
				 { data + 300000, 100000 } };
	struct mmsghdr messages[] = { { { .msg_iov = parts, .msg_iovlen = 2 } },
				      { { .msg_iov = parts + 2, .msg_iovlen = 1 } } };

	if (!strcmp(how, "write")) {
		ignored = write(fd, data, sizeof(data));
	} else if (!strcmp(how, "send")) {
		ignored = send(fd, data, sizeof(data), 0);
	} else if (!strcmp(how, "writev")) {
		ignored = writev(fd, parts, 3);
	} else if (!strcmp(how, "sendmmsg")) {
		ignored = sendmmsg(fd, messages, 2, 0);
	} else if (!strcmp(how, "stdio")) {
		ignored = fwrite(data, 1, sizeof(data), fdopen(fd, "w"));
	} else if (!strcmp(how, "sendfile")) {
		int file = memfd_create("pattern", 0);

		ignored = write(file, data, sizeof(data));
		ignored = sendfile(fd, file, &(off_t){ 0 }, sizeof(data));
	} else {
		fill_and_leave(fd, how);
	}
}

int main(int argc, char **argv)
{
	struct sockaddr_in peer = { AF_INET, htons(strtol(argv[2], NULL, 10)) };
	int status = 0;

	inet_pton(AF_INET, argv[1], &peer.sin_addr);
	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = i % 251;
	for (int i = 3; i < argc && status == 0; i++) {
		if (fork() == 0) {
			int fd = socket(AF_INET, SOCK_STREAM, 0);

			if (connect(fd, (struct sockaddr *)&peer, sizeof(peer)) < 0)
				err(1, "connect");
			send_pattern(fd, argv[i]);
			return 0;
		}
		wait(&status);
	}
	return status != 0;
}
