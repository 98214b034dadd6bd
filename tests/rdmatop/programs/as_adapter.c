// SPDX-License-Identifier: MIT
/*
 * A preload that makes Soft-RoCE's netlink replies look like those of the driver whose number is in
 * $AS_DRIVER. As Linux 6.10 does, it hides DRIVER QPs unless they are asked for: here, UD ones. An
 * MR of 12345 bytes is an implicit one. With $LOG_DUMPS, each dump of QPs is told on stderr.
 * Netdevs get some of a ConnectX's ethtool counters.
 */
#include <dlfcn.h>
#include <libmnl/libmnl.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <rdma/rdma_netlink.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DRIVER_DETAILS (RDMA_NLDEV_ATTR_STAT_HWCOUNTER_DYNAMIC + 2)
#define QPT_UD 4
#define QPT_DRIVER 0xff

static _Thread_local bool shows_details;

static bool is_rdma_netlink(int fd)
{
	int protocol = 0;

	getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){ sizeof(protocol) });
	return protocol == NETLINK_RDMA;
}

ssize_t sendto(int fd, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG to,
	       socklen_t to_size)
{
	typeof(sendto) *real = dlsym(RTLD_NEXT, "sendto");
	const struct nlmsghdr *request = data;
	const struct nlattr *attribute;

	if (is_rdma_netlink(fd) && request->nlmsg_flags & NLM_F_DUMP &&
	    RDMA_NL_GET_OP(request->nlmsg_type) == RDMA_NLDEV_CMD_RES_QP_GET) {
		shows_details = false;
		mnl_attr_for_each(attribute, request, 0) {
			shows_details |= attribute->nla_type == DRIVER_DETAILS;
			if (attribute->nla_type == RDMA_NLDEV_ATTR_DEV_INDEX && getenv("LOG_DUMPS"))
				fprintf(stderr, "dump of device %u by thread %d\n",
					mnl_attr_get_u32(attribute), gettid());
		}
	}
	return real(fd, data, size, flags, to, to_size);
}

static void rewrite(void *start, size_t length) // NOLINT(misc-no-recursion)
{
	struct nlattr *attr, *number = NULL;

	mnl_attr_for_each_payload(start, length)
	{
		uint16_t type = mnl_attr_get_type(attr);
		uint8_t *value = mnl_attr_get_payload(attr);

		if (type == RDMA_NLDEV_ATTR_RES_QP || type == RDMA_NLDEV_ATTR_RES_QP_ENTRY ||
		    type == RDMA_NLDEV_ATTR_RES_MR || type == RDMA_NLDEV_ATTR_RES_MR_ENTRY)
			rewrite(value, mnl_attr_get_payload_len(attr));
		if (type == RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID && getenv("AS_DRIVER"))
			*(uint32_t *)value = strtoul(getenv("AS_DRIVER") ?: "", NULL, 10);
		if (type == RDMA_NLDEV_ATTR_RES_MRLEN && mnl_attr_get_u64(attr) == 12345)
			memset(value, 0xff, sizeof(uint64_t));
		if (type == RDMA_NLDEV_ATTR_RES_LQPN)
			number = attr;
		if (type != RDMA_NLDEV_ATTR_RES_TYPE || *value != QPT_UD || !number)
			continue;
		*value = QPT_DRIVER;
		if (!shows_details)
			number->nla_type = RDMA_NLDEV_ATTR_PAD;
	}
}

ssize_t recvmsg(int fd, struct msghdr *header, int flags)
{
	typeof(recvmsg) *real = dlsym(RTLD_NEXT, "recvmsg");
	ssize_t size = real(fd, header, flags);
	int left = is_rdma_netlink(fd) ? (int)size : 0;

	for (struct nlmsghdr *message = header->msg_iov->iov_base; mnl_nlmsg_ok(message, left);
	     message = mnl_nlmsg_next(message, &left)) {
		if (message->nlmsg_type >= NLMSG_MIN_TYPE)
			rewrite(mnl_nlmsg_get_payload(message), mnl_nlmsg_get_payload_len(message));
	}
	return size;
}

static int answer_ethtool(void *command)
{
	static const char names[][ETH_GSTRING_LEN] = {
		"rx_packets",	     "rx_prio3_pause",	      "rx_prio3_pause_duration",
		"rx_crc_errors_phy", "rx_corrected_bits_phy", "rx0_xdp_tx_err",
	};
	const uint32_t count = sizeof(names) / sizeof(*names);
	struct ethtool_gstrings *strings = command;
	struct ethtool_stats *stats = command;

	if (stats->cmd == ETHTOOL_GDRVINFO) {
		((struct ethtool_drvinfo *)command)->n_stats = count;
	} else if (stats->cmd == ETHTOOL_GSTRINGS) {
		strings->len = count;
		memcpy(strings->data, names, sizeof(names));
	} else {
		for (stats->n_stats = 0; stats->n_stats < count; stats->n_stats++)
			stats->data[stats->n_stats] = 100 + stats->n_stats;
	}
	return 0;
}

int ioctl(int fd, unsigned long request, ...)
{
	typeof(ioctl) *real = dlsym(RTLD_NEXT, "ioctl");
	va_list args;

	va_start(args, request);

	struct ifreq *argument = va_arg(args, struct ifreq *);

	va_end(args);
	return request == SIOCETHTOOL ? answer_ethtool(argument->ifr_data) :
					real(fd, request, argument);
}
