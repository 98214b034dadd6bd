// SPDX-License-Identifier: MIT
#include "listener.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "status.h"
#include "text/buf.h"
#include "text/message.h"

static int bind_name(const char *path, bool abstract)
{
	struct sockaddr_un address = { AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	memcpy(address.sun_path + abstract, path, strlen(path));
	if (fd < 0)
		return -1;
	if (setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)&address,
		 offsetof(struct sockaddr_un, sun_path) + strlen(path) + 1)) {
		close(fd);
		return -1;
	}
	return fd;
}

void listener_open(struct listener *listener)
{
	uint8_t random[8 + TOKEN_LENGTH / 2];
	struct buf text = { 0 };

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		exit_with_errno(EXIT_OURS, "cannot get random bytes");
	buf_hex_bytes(&text, random, sizeof(random));
	snprintf(listener->path, sizeof(listener->path), "/tmp/ibvtrace-%.16s", buf_text(&text));
	memcpy(listener->token, text.data + 16, sizeof(listener->token));
	buf_free(&text);

	/* Open to all, as the program may change its user. The token tells ours from strangers. */
	mode_t mask = umask(0);

	listener->fds[1] = bind_name(listener->path, false);
	umask(mask);
	listener->fds[0] = bind_name(listener->path, true);
	if (listener->fds[0] < 0 && listener->fds[1] < 0)
		exit_with_errno(EXIT_OURS, "cannot create the socket %s", listener->path);
}

void listener_close(struct listener *listener)
{
	if (listener->fds[1] >= 0)
		unlink(listener->path);
	for (int i = 0; i < 2; i++) {
		if (listener->fds[i] >= 0)
			close(listener->fds[i]);
		listener->fds[i] = -1;
	}
}

void listener_advertise(const struct listener *listener)
{
	char value[sizeof(listener->path) + sizeof(listener->token)];

	snprintf(value, sizeof(value), "%s %s", listener->path, listener->token);
	setenv(ENV_RECORDER, value, 1);
}

static void read_control(struct msghdr *message, struct offer *offer)
{
	for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part;
	     part = CMSG_NXTHDR(message, part)) {
		if (part->cmsg_type == SCM_CREDENTIALS)
			offer->pid = ((struct ucred *)CMSG_DATA(part))->pid;
		if (part->cmsg_type != SCM_RIGHTS)
			continue;

		const int *fds = (const int *)CMSG_DATA(part);

		for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len; i++) {
			if (offer->fd >= 0)
				close(offer->fd);
			offer->fd = fds[i];
		}
	}
}

static bool receive(const struct listener *listener, int fd, struct offer *offer)
{
	for (;;) {
		_Alignas(struct cmsghdr) char
			control[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
		struct segment_offer sent;
		struct iovec part = { &sent, sizeof(sent) };
		struct msghdr message = { .msg_iov = &part,
					  .msg_iovlen = 1,
					  .msg_control = control,
					  .msg_controllen = sizeof(control) };
		ssize_t length = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);

		if (length < 0)
			return false;
		*offer = (struct offer){ .fd = -1 };
		read_control(&message, offer);
		if (length == sizeof(sent) && !memcmp(sent.token, listener->token, TOKEN_LENGTH)) {
			offer->error = offer->fd < 0 ? sent.error ?: EMFILE : 0;
			return true;
		}
		if (offer->fd >= 0)
			close(offer->fd);
	}
}

bool listener_next(struct listener *listener, struct offer *offer)
{
	for (int i = 0; i < 2; i++) {
		if (listener->fds[i] >= 0 && receive(listener, listener->fds[i], offer))
			return true;
	}
	return false;
}
