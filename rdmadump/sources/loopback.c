// SPDX-License-Identifier: MIT
/* Captures the packets between two QPs of one Soft-RoCE device, which reach no netdev. */
#include <net/ethernet.h>
#include <stdio.h>

#include "probed.h"
#include "wire/build.h"

#define DEFAULT_BUFFER_SIZE (64 * 1024 * 1024)

struct loopback_source {
	struct probed_source probed;
	uint8_t frame[ETH_HLEN + PROBE_MAX_PACKET];
};

/* The driver leaves the link header and the checksums to the network stack, which never sees it. */
static uint64_t make_frame(struct probed_source *probed, const void *record, struct frame *frame)
{
	struct loopback_source *source = (struct loopback_source *)probed;
	const struct probe_packet *packet = record;
	uint8_t *ip = source->frame + ETH_HLEN;
	bool has_link = probed->source.interface.link_type == LINK_ETHERNET;
	size_t link_size = has_link ? ETH_HLEN : 0;

	memcpy(ip, packet->data, packet->captured);
	build_ethernet(source->frame, packet->mac, packet->mac,
		       ip[0] >> 4 == 6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP);
	build_checksums(ip, packet->captured);
	frame->data = ip - link_size;
	frame->captured = link_size + packet->captured;
	frame->length = link_size + packet->length;
	return packet->time;
}

struct source *loopback_open(const struct source *netdev, uint32_t device,
			     const struct options *options, struct buf *error)
{
	struct probes *probes = probes_capture_loopback(
		device, options->snap_length, options->buffer_size ?: DEFAULT_BUFFER_SIZE, error);
	struct loopback_source *opened =
		probed_source_new(sizeof(*opened), probes, make_frame, error);

	if (!opened)
		return NULL;

	struct capfile_interface *interface = &opened->probed.source.interface;

	/* A pcap file can hold only one link type. */
	*interface = netdev->interface;
	if (interface->link_type != LINK_ETHERNET)
		interface->link_type = LINK_RAW;
	snprintf(interface->description, sizeof(interface->description),
		 "kernel probe, for packets within the device");
	return &opened->probed.source;
}
