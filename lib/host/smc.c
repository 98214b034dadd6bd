// SPDX-License-Identifier: MIT
#include "smc.h"

#include <errno.h>
#include <linux/genetlink.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/smc_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* From linux/smc.h, which has had these only since Linux 5.16. */
#define GENERIC_FAMILY "SMC_GEN_NETLINK"
#define COMMAND_DUMP_EIDS 9
#define COMMAND_ADD_EID 10
#define ATTRIBUTE_EID 1

#define REPLY_SIZE 65536

#define STATE_INIT 2
#define STATE_CLOSED 7
#define STATE_LISTEN 10

/* Returns false to end the exchange early. */
typedef bool reply_handler(struct nlmsghdr *reply, void *context);

static int read_replies(int fd, char *buffer, reply_handler *handle, void *context)
{
	for (;;) {
		ssize_t left = TEMP_FAILURE_RETRY(recv(fd, buffer, REPLY_SIZE, 0));

		if (left < 0)
			return -errno;
		for (struct nlmsghdr *reply = (void *)buffer; NLMSG_OK(reply, left);
		     reply = NLMSG_NEXT(reply, left)) {
			if (reply->nlmsg_type == NLMSG_DONE || reply->nlmsg_type == NLMSG_ERROR)
				return *(int *)NLMSG_DATA(reply) < 0 ? *(int *)NLMSG_DATA(reply) :
								       0;
			if (handle && !handle(reply, context))
				return 0;
		}
	}
}

static int exchange(int protocol, const struct nlmsghdr *request, reply_handler *handle,
		    void *context)
{
	/* The caller's stack may be too small for a reply. */
	char *buffer =
		mmap(NULL, REPLY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (buffer == MAP_FAILED)
		return -errno;

	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);
	bool sent = fd >= 0 && send(fd, request, request->nlmsg_len, 0) >= 0;
	int err = sent ? read_replies(fd, buffer, handle, context) : -errno;

	if (fd >= 0)
		close(fd);
	munmap(buffer, REPLY_SIZE);
	return err;
}

/* Returns the payload of the attribute of that type, if it has at least that size. */
static void *find_attribute(struct nlmsghdr *reply, size_t header, int type, size_t size)
{
	int left = reply->nlmsg_len - NLMSG_SPACE(header);

	for (struct rtattr *each = (void *)((char *)reply + NLMSG_SPACE(header));
	     RTA_OK(each, left); each = RTA_NEXT(each, left)) {
		if (each->rta_type == type && RTA_PAYLOAD(each) >= size)
			return RTA_DATA(each);
	}
	return NULL;
}

static struct in6_addr address_of(const __be32 words[4])
{
	struct in6_addr address = { 0 };

	if (words[1] || words[2] || words[3]) {
		memcpy(&address, words, sizeof(address));
	} else if (words[0]) {
		address.s6_addr32[2] = htonl(0xffff);
		address.s6_addr32[3] = words[0];
	}
	return address;
}

struct visitor {
	bool (*visit)(const struct smc_socket *socket, void *context);
	void *context;
};

static bool handle_socket(struct nlmsghdr *reply, void *context)
{
	const struct visitor *visitor = context;
	struct smc_diag_msg message;

	memcpy(&message, NLMSG_DATA(reply), sizeof(message));

	const struct smc_diag_fallback *fallback =
		find_attribute(reply, sizeof(message), SMC_DIAG_FALLBACK, sizeof(*fallback));
	const struct smc_diag_linkinfo *link =
		find_attribute(reply, sizeof(message), SMC_DIAG_LGRINFO, sizeof(*link));
	struct smc_socket socket = {
		.inode = message.diag_inode,
		.is_connected = message.diag_state != STATE_INIT &&
				message.diag_state != STATE_CLOSED &&
				message.diag_state != STATE_LISTEN,
		.mode = message.diag_mode,
		.reason = fallback ? fallback->reason : 0,
		.peer_reason = fallback ? fallback->peer_diagnosis : 0,
		.local = address_of(message.id.idiag_src),
		.remote = address_of(message.id.idiag_dst),
		.local_port = ntohs(message.id.idiag_sport),
		.remote_port = ntohs(message.id.idiag_dport),
	};

	if (link) {
		memcpy(socket.device, link->ibname, sizeof(socket.device) - 1);
		socket.device_port = link->ibport;
	}
	return visitor->visit(&socket, visitor->context);
}

int smc_visit_sockets(bool (*visit)(const struct smc_socket *socket, void *context), void *context)
{
	struct visitor visitor = { visit, context };
	struct {
		struct nlmsghdr header;
		struct smc_diag_req body;
	} request = {
		{ sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP },
		{ .diag_family = SMC_FAMILY, .diag_ext = 1 << (SMC_DIAG_LGRINFO - 1) },
	};

	return exchange(NETLINK_SOCK_DIAG, &request.header, handle_socket, &visitor);
}

static bool handle_tcp_socket(struct nlmsghdr *reply, void *context)
{
	const struct visitor *visitor = context;
	const struct inet_diag_msg *message = NLMSG_DATA(reply);
	struct smc_socket socket = {
		.local = address_of(message->id.idiag_src),
		.remote = address_of(message->id.idiag_dst),
		.local_port = ntohs(message->id.idiag_sport),
		.remote_port = ntohs(message->id.idiag_dport),
	};

	return visitor->visit(&socket, visitor->context);
}

/* This older request covers IPv4 and IPv6 at once. */
int smc_visit_tcp_sockets(bool (*visit)(const struct smc_socket *socket, void *context),
			  void *context)
{
	struct visitor visitor = { visit, context };
	struct {
		struct nlmsghdr header;
		struct inet_diag_req body;
	} request = {
		{ sizeof(request), TCPDIAG_GETSOCK, NLM_F_REQUEST | NLM_F_DUMP },
		{ .idiag_states = ~(1U << TCP_LISTEN | 1U << TCP_TIME_WAIT) },
	};

	return exchange(NETLINK_SOCK_DIAG, &request.header, handle_tcp_socket, &visitor);
}

/* The codes are those of Linux's net/smc/smc_clc.h. Their upper half gives the kind. */
const char *smc_reason_text(uint32_t reason)
{
	if (reason == 0x03030008)
		return "the hosts share no enterprise ID; run 'rdmarun --setup' as root on both";
	switch (reason >> 16) {
	case 0x0101:
		return "the kernel had no memory for the buffers";
	case 0x0201:
	case 0x0202:
		return "the RDMA link did not come up in time; try 'rdmadoctor mesh'";
	case 0x0301:
		return "the peer uses plain TCP, or something on the way drops SMC's TCP option";
	case 0x0302:
		return "the connection uses IPsec";
	case 0x0303:
		return "no RoCE device serves this route, the hosts share no enterprise ID, or the socket is IPv6";
	case 0x0304:
	case 0x030c:
		return "the hosts have no version of SMC in common";
	case 0x0306:
		return "the socket uses TCP Fast Open";
	case 0x0307:
		return "the hosts are in different subnets, and share no enterprise ID";
	case 0x030a:
	case 0x030b:
		return "the RDMA link to the peer is down";
	case 0x030e:
	case 0x030f:
		return "the RoCE devices have no route to each other";
	case 0x0400:
		return "the hosts disagree about the state of their RDMA link";
	case 0x0500:
		return "the peer declined";
	case 0x0999:
		return "the kernel could not set up the queue pair or register the buffers";
	default:
		return "the kernel declined";
	}
}

bool smc_is_loaded(void)
{
	return access("/sys/module/smc", F_OK) == 0 || access("/proc/sys/net/smc", F_OK) == 0;
}

/* Sends a generic netlink command with at most one attribute, a string. */
static int command(int family, int number, int flags, int attribute, const char *text,
		   reply_handler *handle, void *context)
{
	struct {
		struct nlmsghdr header;
		struct genlmsghdr generic;
		struct nlattr attribute;
		char text[NLA_ALIGN(SMC_EID_LENGTH + 1)];
	} request = {
		{ NLMSG_LENGTH(GENL_HDRLEN), family, NLM_F_REQUEST | flags },
		{ .cmd = number, .version = 1 },
	};

	if (text) {
		request.attribute = (struct nlattr){ NLA_HDRLEN + strlen(text) + 1, attribute };
		memcpy(request.text, text, strlen(text));
		request.header.nlmsg_len += NLA_ALIGN(request.attribute.nla_len);
	}
	return exchange(NETLINK_GENERIC, &request.header, handle, context);
}

static bool handle_family(struct nlmsghdr *reply, void *family)
{
	const uint16_t *id = find_attribute(reply, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID, sizeof(*id));

	if (id)
		*(int *)family = *id;
	return false;
}

static int find_family(void)
{
	int family = -ENOENT;
	int err = command(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0, CTRL_ATTR_FAMILY_NAME,
			  GENERIC_FAMILY, handle_family, &family);

	return err ? err : family;
}

static bool count_reply(struct nlmsghdr *reply, void *count)
{
	++*(int *)count;
	return true;
}

int smc_count_eids(void)
{
	int family = find_family(), count = 0;

	if (family < 0)
		return family;

	int err = command(family, COMMAND_DUMP_EIDS, NLM_F_DUMP, 0, NULL, count_reply, &count);

	return err ? err : count;
}

int smc_add_eid(const char *name)
{
	char padded[SMC_EID_LENGTH + 1] = "";
	int family = find_family();

	if (family < 0)
		return family;
	memset(padded, ' ', SMC_EID_LENGTH);
	memcpy(padded, name, strnlen(name, SMC_EID_LENGTH));
	return command(family, COMMAND_ADD_EID, NLM_F_ACK, ATTRIBUTE_EID, padded, NULL, NULL);
}
