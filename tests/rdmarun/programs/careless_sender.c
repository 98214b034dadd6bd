// SPDX-License-Identifier: MIT
/*
 * careless_sender ADDRESS PORT HOW...
 * For each HOW, a child connects and sends a pattern in a way that is safe on TCP: it never looks
 * at a blocking call's count, and leaves without waiting for the peer.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) (!strcmp(how, name))

static unsigned char data[400000];
static volatile ssize_t ignored;
static struct sockaddr_in peer = { AF_INET };

static void check_epoll_is_empty(int epoll)
{
	char path[64], set[4096] = "";

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", epoll);
	if (read(open(path, O_RDONLY), set, sizeof(set) - 1) <= 0 || strstr(set, "tfd:"))
		errx(1, "the closed socket is still in its epoll set");
}

/* Sends more than the peer has room for, which reads nothing until this process has ended. */
static void fill_and_leave(int fd, const char *how)
{
	struct epoll_event event = { EPOLLOUT | EPOLLIN };
	int epoll = epoll_create1(0);
	int unsent = 0;
	size_t sent = 0;

	epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
	while (sent < 100000) {
		poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);

		ssize_t more = send(fd, data + sent, 100000 - sent, MSG_DONTWAIT);

		if (more < 0 && errno != EAGAIN)
			err(1, "send");
		sent += more > 0 ? more : 0;
	}
	if (ioctl(fd, SIOCOUTQNSD, &unsent) || !unsent)
		errx(1, "the peer had room for everything");
	dprintf(STDOUT_FILENO, "%zu\n", sent);
	if (IS("close") || IS("raw-close")) {
		ignored = IS("close") ? close(fd) : syscall(SYS_close, fd);
		check_epoll_is_empty(epoll);
	} else if (IS("shutdown")) {
		if (shutdown(fd, SHUT_WR))
			err(1, "shutdown");
	} else if (IS("exec")) {
		execlp("true", "true", NULL);
	} else if (IS("kill")) {
		raise(SIGKILL);
	} else if (IS("_exit")) {
		_exit(0);
	} else if (!IS("exit")) {
		errx(1, "no such way: %s", how);
	}
}

/* As epoll(7) allows, it takes a short count to mean that the socket is full. */
static void send_on_edges(int fd)
{
	struct epoll_event event = { EPOLLOUT | EPOLLET };
	int epoll = epoll_create1(0);

	epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
	for (size_t sent = 0; sent < sizeof(data);) {
		ssize_t more = write(fd, data + sent, sizeof(data) - sent);

		if (more < 0 && errno != EAGAIN)
			err(1, "write");
		sent += more > 0 ? more : 0;
		if (sent < sizeof(data))
			epoll_wait(epoll, &event, 1, -1);
	}
}

static void do_nothing(int number)
{
}

/* The peer reads nothing, so only the signal or the time limit can end the call. */
static void send_until_interrupted(int fd, const char *how)
{
	struct timeval period = { 0, 300000 };

	if (IS("timeout")) {
		setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &period, sizeof(period));
	} else {
		sigaction(SIGALRM, &(struct sigaction){ .sa_handler = do_nothing }, NULL);
		setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
	}
	printf("%zd\n", write(fd, data, sizeof(data)));
}

static void send_pattern(int fd, const char *how)
{
	struct iovec parts[] = { { data, 1000 },
				 { data + 1000, 299000 },
				 { data + 300000, 100000 } };
	struct mmsghdr messages[] = { { { .msg_iov = parts, .msg_iovlen = 2 } },
				      { { .msg_iov = parts + 2, .msg_iovlen = 1 } } };

	if (IS("write")) {
		ignored = write(fd, data, sizeof(data));
	} else if (IS("send")) {
		ignored = send(fd, data, sizeof(data), 0);
	} else if (IS("writev")) {
		ignored = writev(fd, parts, 3);
	} else if (IS("sendmmsg")) {
		ignored = sendmmsg(fd, messages, 2, 0);
	} else if (IS("stdio")) {
		ignored = fwrite(data, 1, sizeof(data), fdopen(fd, "w"));
	} else if (IS("sendfile")) {
		int file = memfd_create("pattern", 0);

		ignored = write(file, data, sizeof(data));
		ignored = sendfile(fd, file, &(off_t){ 0 }, sizeof(data));
	} else if (IS("raw")) {
		if (syscall(SYS_sendmsg, fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 3 },
			    0) != sizeof(data))
			errx(1, "the count is not that of the data");
	} else if (IS("masked")) {
		sigset_t all;

		sigfillset(&all);
		sigprocmask(SIG_BLOCK, &all, NULL);
		ignored = write(fd, data, sizeof(data));
	} else if (IS("early")) {
		fcntl(fd, F_SETFL, 0);
		ignored = write(fd, data, sizeof(data));
	} else if (IS("alarm") || IS("timeout")) {
		send_until_interrupted(fd, how);
	} else if (IS("epoll")) {
		send_on_edges(fd);
	} else {
		fill_and_leave(fd, how);
	}
}

int main(int argc, char **argv)
{
	int status = 0;

	peer.sin_port = htons(strtol(argv[2], NULL, 10));
	inet_pton(AF_INET, argv[1], &peer.sin_addr);
	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = i % 251;
	for (int i = 3; i < argc && (status == 0 || status == SIGKILL); i++) {
		const char *how = argv[i];

		if (fork() == 0) {
			int mode = IS("epoll") || IS("early") ? SOCK_NONBLOCK : 0;
			int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | mode, 0);

			if (connect(fd, (struct sockaddr *)&peer, sizeof(peer)) < 0 &&
			    errno != EINPROGRESS)
				err(1, "connect");
			send_pattern(fd, how);
			return 0;
		}
		wait(&status);
	}
	return status != 0 && status != SIGKILL;
}
