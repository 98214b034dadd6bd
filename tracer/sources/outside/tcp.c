// SPDX-License-Identifier: MIT
/* What a process has sent to other hosts over TCP, from the kernel's socket diagnostics. */
#include <dirent.h>
#include <libmnl/libmnl.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "host/proc.h"
#include "outside.h"

#define SOCKET_LINK "socket:["
#define ESTABLISHED 1

struct search {
	struct map inodes;
	tcp_traffic_event *traffic;
	uint64_t most;
};

static void find_sockets(struct map *inodes, pid_t pid)
{
	DIR *descriptors = opendir(proc_path(pid, "fd").text);

	for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
		char link[32] = "";

		if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof(link) - 1) > 0 &&
		    !strncmp(link, SOCKET_LINK, strlen(SOCKET_LINK)))
			map_put(inodes, strtoull(link + strlen(SOCKET_LINK), NULL, 10), inodes);
	}
	if (descriptors)
		closedir(descriptors);
}

/*
 * The kernel gives a connection within the host the same address at both ends, or a loopback one.
 */
static bool leaves_host(const struct inet_diag_msg *socket)
{
	const uint32_t *peer = socket->id.idiag_dst;
	uint32_t ipv4 = socket->idiag_family == AF_INET ? peer[0] :
			IN6_IS_ADDR_V4MAPPED(peer)	? peer[3] :
							  0;

	return memcmp(socket->id.idiag_src, peer, sizeof(socket->id.idiag_dst)) != 0 &&
	       ntohl(ipv4) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET;
}

static void add_connection(struct search *search, const struct inet_diag_msg *socket,
			   const struct tcp_info *info)
{
	tcp_traffic_event *traffic = search->traffic;
	uint64_t bytes = info->tcpi_bytes_acked + info->tcpi_bytes_received;

	traffic->connections++;
	traffic->sent += info->tcpi_bytes_acked;
	traffic->received += info->tcpi_bytes_received;
	if (bytes < search->most)
		return;
	search->most = bytes;
	traffic->peer = (struct net_address){ socket->idiag_family, ntohs(socket->id.idiag_dport) };
	memcpy(traffic->peer.bytes, socket->id.idiag_dst, sizeof(socket->id.idiag_dst));
}

static int take_socket(const struct nlmsghdr *message, void *context)
{
	const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
	struct search *search = context;
	const struct nlattr *attribute;

	if (!map_get(&search->inodes, socket->idiag_inode) || !leaves_host(socket))
		return MNL_CB_OK;
	mnl_attr_for_each(attribute, message, sizeof(*socket)) {
		struct tcp_info info = { 0 };
		size_t length = mnl_attr_get_payload_len(attribute);

		if (mnl_attr_get_type(attribute) != INET_DIAG_INFO)
			continue;
		memcpy(&info, mnl_attr_get_payload(attribute),
		       length < sizeof(info) ? length : sizeof(info));
		add_connection(search, socket, &info);
	}
	return MNL_CB_OK;
}

static void list_sockets(struct search *search, struct mnl_socket *netlink, int family)
{
	_Alignas(struct nlmsghdr) char buffer[32768];
	struct nlmsghdr *header = mnl_nlmsg_put_header(buffer);
	struct inet_diag_req_v2 *request = mnl_nlmsg_put_extra_header(header, sizeof(*request));

	header->nlmsg_type = SOCK_DIAG_BY_FAMILY;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	*request = (struct inet_diag_req_v2){ family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1),
					      .idiag_states = 1 << ESTABLISHED };

	ssize_t length = mnl_socket_sendto(netlink, header, header->nlmsg_len);

	while (length > 0 && (length = mnl_socket_recvfrom(netlink, buffer, sizeof(buffer))) > 0)
		length = mnl_cb_run(buffer, length, 0, 0, take_socket, search);
}

bool read_tcp_traffic(tcp_traffic_event *traffic, pid_t pid)
{
	struct search search = { .traffic = traffic };

	*traffic = (tcp_traffic_event){ { .size = sizeof(*traffic), .event = EVENT_tcp_traffic } };
	find_sockets(&search.inodes, pid);

	struct mnl_socket *netlink =
		search.inodes.count ? mnl_socket_open2(NETLINK_SOCK_DIAG, SOCK_CLOEXEC) : NULL;

	if (netlink) {
		list_sockets(&search, netlink, AF_INET);
		list_sockets(&search, netlink, AF_INET6);
		mnl_socket_close(netlink);
	}
	map_free(&search.inodes);
	return traffic->connections && host_has_active_port();
}
