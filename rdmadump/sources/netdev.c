// SPDX-License-Identifier: MIT
/* Captures a netdev with libpcap: Soft-RoCE, siw and mirror ports. */
#include <inttypes.h>
#include <linux/filter.h>
#include <pcap/pcap.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "source.h"
#include "text/message.h"
#include "wire/packet.h"

#define DEFAULT_BUFFER_SIZE (64 * 1024 * 1024)
/* How long the kernel may keep frames back. A QP's owner can be found only while it lives. */
#define DELIVERY_MS 10
#define BATCH 4096

#define TEXT(number) #number
#define NUMBER(macro) TEXT(macro)

/*
 * The kernel takes off one VLAN tag before it filters. What has more, or is tunnelled, is let by.
 */
#define TUNNELS                                                \
	"ip proto 47 or ip6 proto 47 or udp dst port " NUMBER( \
		VXLAN_UDP_PORT) " or "                         \
				"udp dst port " NUMBER(VXLAN_LINUX_UDP_PORT)
#define TAGS "ether proto 0x8100 or ether proto 0x88a8 or ether proto 0x9100"
#define ROCE_LINK \
	"ether proto " NUMBER(ETHERTYPE_ROCE) " or ether proto " NUMBER(ETHERTYPE_MAC_CONTROL)

struct netdev_source {
	struct source source;
	pcap_t *pcap;
	uint64_t ns_per_tick;
	uint64_t delivered;
	uint64_t received;
	uint64_t dropped;
	uint64_t dropped_by_netdev;
	struct pcap_stat last; /* libpcap's counters are of 32 bits, and wrap */

	frame_handler *handler;
	void *context;
	uint64_t boot_time;
};

static void on_packet(u_char *user, const struct pcap_pkthdr *header, const u_char *data)
{
	struct netdev_source *netdev = (struct netdev_source *)user;
	struct frame frame = {
		.time = header->ts.tv_sec * SECOND + header->ts.tv_usec * netdev->ns_per_tick,
		.data = data,
		.captured = header->caplen,
		.length = header->len,
	};

	/* A packet that crossed a veth can still bear its time of sending, counted from boot. */
	if (frame.time < netdev->boot_time / 2)
		frame.time += netdev->boot_time;
	netdev->delivered++;
	netdev->handler(netdev->context, &frame);
}

static int netdev_read(struct source *source, frame_handler *handler, void *context)
{
	struct netdev_source *netdev = (struct netdev_source *)source;

	netdev->handler = handler;
	netdev->context = context;
	netdev->boot_time = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);

	int count = pcap_dispatch(netdev->pcap, BATCH, on_packet, (u_char *)netdev);

	if (count < 0)
		print_message("%s: %s", source->interface.name, pcap_geterr(netdev->pcap));
	return count < 0 ? -1 : count;
}

/* pcap_setfilter() would apply the new filter to what is already in the ring, too. */
static void netdev_stop(struct source *source)
{
	struct sock_filter nothing = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog program = { 1, &nothing };

	setsockopt(source->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

static struct capfile_statistics netdev_statistics(struct source *source)
{
	struct netdev_source *netdev = (struct netdev_source *)source;
	struct pcap_stat now;

	if (pcap_stats(netdev->pcap, &now))
		return (struct capfile_statistics){ CAPFILE_UNKNOWN, CAPFILE_UNKNOWN };
	netdev->received += now.ps_recv - netdev->last.ps_recv;
	netdev->dropped += now.ps_drop - netdev->last.ps_drop;
	netdev->dropped_by_netdev += now.ps_ifdrop - netdev->last.ps_ifdrop;
	netdev->last = now;
	return (struct capfile_statistics){ netdev->received, netdev->dropped };
}

/* On the loopback device this stays true: the kernel counts two copies, and libpcap gives one. */
static bool netdev_expects_frames(struct source *source)
{
	struct netdev_source *netdev = (struct netdev_source *)source;

	netdev_statistics(source);
	return netdev->delivered + netdev->dropped < netdev->received;
}

static void netdev_report(struct source *source)
{
	struct netdev_source *netdev = (struct netdev_source *)source;
	const char *name = source->interface.name;
	uint64_t dropped = netdev_statistics(source).dropped;

	if (dropped == CAPFILE_UNKNOWN)
		print_message("%s: drops are unknown: %s", name, pcap_geterr(netdev->pcap));
	else
		print_message("%s: %" PRIu64 " packet%s dropped by the kernel%s", name, dropped,
			      plural(dropped),
			      dropped ? "; a larger -B or a smaller -s may help" : "");
	if (netdev->dropped_by_netdev)
		print_message("%s: %" PRIu64 " packet%s of any kind dropped by the interface", name,
			      netdev->dropped_by_netdev, plural(netdev->dropped_by_netdev));
}

static void netdev_close(struct source *source)
{
	struct netdev_source *netdev = (struct netdev_source *)source;

	pcap_close(netdev->pcap);
	free(netdev);
}

static const struct source_ops netdev_ops = {
	.read = netdev_read,
	.stop = netdev_stop,
	.expects_frames = netdev_expects_frames,
	.statistics = netdev_statistics,
	.report = netdev_report,
	.close = netdev_close,
};

static uint32_t link_type_of(pcap_t *pcap)
{
	return pcap_datalink(pcap) == DLT_RAW ? LINK_RAW : pcap_datalink(pcap);
}

/* The user's filter is not in this one: following a connection takes all of its packets. */
static bool set_filter(pcap_t *pcap, enum traffic traffic)
{
	bool has_ethertypes = link_type_of(pcap) != LINK_RAW;
	struct buf text = { 0 };
	struct bpf_program program;

	buf_str(&text, traffic & TRAFFIC_ROCE ? "udp dst port " NUMBER(ROCE_UDP_PORT) : "tcp");
	if (traffic == TRAFFIC_ANY)
		buf_str(&text, " or tcp or " TUNNELS);
	if (has_ethertypes)
		buf_str(&text, traffic & TRAFFIC_ROCE ? " or " TAGS " or " ROCE_LINK : " or " TAGS);

	bool done = !pcap_compile(pcap, &program, buf_text(&text), 1, PCAP_NETMASK_UNKNOWN);

	buf_free(&text);
	if (done) {
		done = !pcap_setfilter(pcap, &program);
		pcap_freecode(&program);
	}
	return done;
}

static bool activate(pcap_t *pcap, const char *netdev, const struct options *options,
		     struct buf *error)
{
	bool is_any = !strcmp(netdev, "any");

	pcap_set_snaplen(pcap, (int)options->snap_length);
	pcap_set_promisc(pcap, options->promiscuous && !is_any);
	pcap_set_timeout(pcap, DELIVERY_MS);
	pcap_set_buffer_size(pcap, options->buffer_size ? (int)options->buffer_size :
							  DEFAULT_BUFFER_SIZE);
	pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO);

	int status = pcap_activate(pcap);

	if (status == PCAP_ERROR_PERM_DENIED || status == PCAP_ERROR_PROMISC_PERM_DENIED)
		buf_str(error, "permission denied: capturing needs root, or CAP_NET_RAW");
	else if (status == PCAP_ERROR_IFACE_NOT_UP)
		buf_printf(error, "the netdev is down: try 'ip link set %s up'", netdev);
	else if (status < 0)
		buf_str(error, *pcap_geterr(pcap) ? pcap_geterr(pcap) : pcap_statustostr(status));
	else if (is_any) /* version 2 names the interface, which tells a packet's copies apart */
		pcap_set_datalink(pcap, DLT_LINUX_SLL2);
	return status >= 0;
}

struct source *netdev_open(const char *name, const char *netdev, enum traffic traffic,
			   const struct options *options, struct buf *error)
{
	char reason[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_create(netdev, reason);

	if (!pcap) {
		buf_str(error, reason);
		return NULL;
	}
	if (!activate(pcap, netdev, options, error))
		goto close;
	if (!link_type_supported(link_type_of(pcap))) {
		buf_printf(error, "link type %u cannot carry RDMA", link_type_of(pcap));
		goto close;
	}
	if (!set_filter(pcap, traffic) || pcap_setnonblock(pcap, 1, reason)) {
		buf_str(error, pcap_geterr(pcap));
		goto close;
	}

	struct netdev_source *opened = allocate(sizeof(*opened));

	struct capfile_interface *interface = &opened->source.interface;

	opened->pcap = pcap;
	opened->ns_per_tick =
		pcap_get_tstamp_precision(pcap) == PCAP_TSTAMP_PRECISION_NANO ? 1 : 1000;
	opened->source.ops = &netdev_ops;
	opened->source.fd = pcap_get_selectable_fd(pcap);
	interface->link_type = link_type_of(pcap);
	interface->snap_length = options->snap_length;
	snprintf(interface->name, sizeof(interface->name), "%s", name);
	snprintf(interface->description, sizeof(interface->description), "libpcap on %s", netdev);
	return &opened->source;

close:
	pcap_close(pcap);
	return NULL;
}
