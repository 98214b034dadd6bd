// SPDX-License-Identifier: MIT
/* The state of the library, and its channel to rdmarun. */
#include "preload.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/smc.h"

/* Linux's default for fs.nr_open. Pages of the table that are never written cost no memory. */
#define MAX_DESCRIPTORS (1 << 20)

#define DEFINE_REAL(name) void *real_##name;
WRAPPED(DEFINE_REAL)

static struct descriptor descriptors[MAX_DESCRIPTORS];
static char channel[NAME_LENGTH + SECRET_LENGTH];
bool rdma_is_required, is_supervised;

/* Servers overwrite their environment to set their titles, so it is read once. */
__attribute__((constructor)) static void start(void)
{
	const char *value = getenv(CHANNEL_VARIABLE);

#define FIND_REAL(name) real_##name = dlsym(RTLD_NEXT, #name);
	WRAPPED(FIND_REAL)
	is_supervised = !value || strlen(value) != sizeof(channel);
	if (!is_supervised)
		memcpy(channel, value, sizeof(channel));
	rdma_is_required = getenv(REQUIRE_VARIABLE) != NULL;
}

struct descriptor *descriptor(int fd)
{
	return fd >= 0 && fd < MAX_DESCRIPTORS ? &descriptors[fd] : NULL;
}

int socket_option(int fd, int name)
{
	int saved = errno, value = -1;

	real(getsockopt)(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
	errno = saved;
	return value;
}

bool is_smc(int fd)
{
	int domain = socket_option(fd, SO_DOMAIN);

	return domain == SMC_FAMILY ||
	       (domain >= 0 && socket_option(fd, SO_PROTOCOL) == SMC_IP_PROTOCOL);
}

bool needs_guard(int fd)
{
	return !is_supervised && is_smc(fd);
}

/* A socket is opened for each notice, since programs close descriptors that they do not know. */
bool notify(struct notice *notice, int fd)
{
	struct sockaddr_un address = channel_address(channel);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = "";
	struct msghdr message = {
		.msg_name = &address,
		.msg_namelen = sizeof(address),
		.msg_iov = &(struct iovec){ notice, sizeof(*notice) },
		.msg_iovlen = 1,
	};
	int saved = errno;

	memcpy(notice->secret, channel + NAME_LENGTH, SECRET_LENGTH);
	notice->sender = getpid();
	if (fd >= 0) {
		struct cmsghdr *header = (struct cmsghdr *)control;

		*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(header), &fd, sizeof(fd));
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
	}

	int sender = real(socket)(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool sent = sender >= 0 &&
		    TEMP_FAILURE_RETRY(real(sendmsg)(sender, &message, MSG_NOSIGNAL)) > 0;

	if (sender >= 0)
		real(close)(sender);
	errno = saved;
	return sent;
}
