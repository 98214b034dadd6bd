// SPDX-License-Identifier: MIT
#include "netlink.h"

#include <errno.h>
#include <rdma/rdma_netlink.h>
#include <stdbool.h>
#include <string.h>

#include "reply.h"

int nldev_open(struct nldev *nldev)
{
	nldev->sequence = 0;
	nldev->socket = mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC);
	if (!nldev->socket)
		return -errno;
	if (mnl_socket_bind(nldev->socket, 0, MNL_SOCKET_AUTOPID) < 0) {
		int err = -errno;

		nldev_close(nldev);
		return err;
	}
	return 0;
}

void nldev_close(struct nldev *nldev)
{
	mnl_socket_close(nldev->socket);
}

struct nlmsghdr *nldev_request(struct nldev *nldev, uint16_t command, uint16_t flags)
{
	memset(nldev->request, 0, sizeof(nldev->request));

	struct nlmsghdr *request = mnl_nlmsg_put_header(nldev->request);

	request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	request->nlmsg_seq = ++nldev->sequence;
	return request;
}

/* Both NLMSG_ERROR and NLMSG_DONE start with an error number; mnl_cb_run() ignores the latter's. */
static int status_of(const struct nlmsghdr *message)
{
	int status = 0;

	if (mnl_nlmsg_get_payload_len(message) >= sizeof(status))
		memcpy(&status, mnl_nlmsg_get_payload(message), sizeof(status));
	return status < 0 ? status : 0;
}

static int receive(struct nldev *nldev)
{
	ssize_t length;

	do {
		length = mnl_socket_recvfrom(nldev->socket, nldev->reply, sizeof(nldev->reply));
	} while (length < 0 && errno == EINTR);
	return length < 0 ? -errno : (int)length;
}

int nldev_exchange(struct nldev *nldev, nldev_handler *handler, void *context)
{
	const struct nlmsghdr *request = (const struct nlmsghdr *)nldev->request;
	bool is_dump = request->nlmsg_flags & NLM_F_DUMP;
	int err = 0;

	if (mnl_socket_sendto(nldev->socket, request, request->nlmsg_len) < 0)
		return -errno;
	for (;;) {
		const struct nlmsghdr *message = (const struct nlmsghdr *)nldev->reply;
		int left = receive(nldev);

		if (left < 0)
			return left;
		for (; rdmares_message_fits(message, left);
		     message = mnl_nlmsg_next(message, &left)) {
			if (message->nlmsg_seq != request->nlmsg_seq)
				continue;
			if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE)
				return err ? err : status_of(message);
			if (!err)
				err = handler(message, context);
			if (!is_dump)
				return err;
		}
	}
}
