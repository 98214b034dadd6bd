// SPDX-License-Identifier: MIT
/* Captures management datagrams on any device. The kernel sees no packets, so they are rebuilt. */
#include <stdio.h>

#include "probed.h"
#include "rdmares/rdmares.h"
#include "wire/build.h"

#define DEFAULT_BUFFER_SIZE (16 * 1024 * 1024)
#define MOST_PORTS 256

struct port_lid {
	uint32_t device;
	uint32_t port;
	uint16_t lid;
};

struct mad_source {
	struct probed_source probed;
	struct port_lid lids[MOST_PORTS];
	size_t lid_count;
	uint64_t lids_read_at;
	uint8_t frame[DATAGRAM_OVERHEAD + PROBE_MAX_MAD];
};

/* Lists the InfiniBand ports of one device, or of all. */
static size_t read_lids(struct port_lid *lids, uint32_t wanted)
{
	struct rdmares res;
	size_t count = 0;

	if (rdmares_read_devices(&res))
		return 0;
	for (size_t i = 0; i < res.device_count; i++) {
		const struct rdmares_device *device = &res.devices[i];
		bool has_lids = !strcmp(device->protocol, "ib") || !strcmp(device->protocol, "opa");

		if (!has_lids || (wanted != PROBE_ANY_DEVICE && wanted != device->index))
			continue;
		for (size_t j = 0; j < device->port_count && count < MOST_PORTS; j++)
			lids[count++] = (struct port_lid){ device->index, device->ports[j].number,
							   device->ports[j].lid };
	}
	rdmares_free(&res);
	return count;
}

/* A subnet manager may change it at any time. */
static uint16_t own_lid(struct mad_source *source, const struct probe_mad *mad)
{
	if (mad->network != PROBE_INFINIBAND)
		return 0;
	if (mad->time > source->lids_read_at + SECOND) {
		source->lid_count = read_lids(source->lids, PROBE_ANY_DEVICE);
		source->lids_read_at = mad->time;
	}
	for (size_t i = 0; i < source->lid_count; i++) {
		if (source->lids[i].device == mad->device && source->lids[i].port == mad->port)
			return source->lids[i].lid;
	}
	return 0;
}

static enum protocol protocol_for(const struct mad_source *source, const struct probe_mad *mad)
{
	if (source->probed.source.interface.link_type == LINK_INFINIBAND)
		return PROTOCOL_INFINIBAND;
	return mad->network == PROBE_ROCE_V2 ? PROTOCOL_ROCE_V2 : PROTOCOL_ROCE_V1;
}

static uint64_t make_frame(struct probed_source *probed, const void *record, struct frame *frame)
{
	struct mad_source *source = (struct mad_source *)probed;
	const struct probe_mad *mad = record;
	struct datagram datagram = {
		.protocol = protocol_for(source, mad),
		.source_lid = mad->is_sent ? own_lid(source, mad) : mad->source_lid,
		.dest_lid = mad->is_sent ? mad->dest_lid : own_lid(source, mad),
		.sl = mad->sl,
		.has_gids = mad->has_gids,
		.traffic_class = mad->traffic_class,
		.flow_label = mad->flow_label,
		.hop_limit = mad->hop_limit,
		.pkey = mad->pkey,
		.source_qp = mad->source_qp,
		.dest_qp = mad->dest_qp,
		.qkey = mad->qkey,
		.payload = mad->data,
		.length = mad->length,
	};

	memcpy(&datagram.source, mad->source_gid, sizeof(datagram.source));
	memcpy(&datagram.destination, mad->dest_gid, sizeof(datagram.destination));
	frame->data = source->frame;
	frame->length = build_datagram(source->frame, &datagram);
	frame->captured = frame->length;
	frame->direction = mad->is_sent ? FRAME_OUTBOUND : FRAME_INBOUND;
	return mad->time;
}

struct source *mad_open(const char *name, uint32_t device, const struct options *options,
			struct buf *error)
{
	struct probes *probes =
		probes_capture_mads(device, options->buffer_size ?: DEFAULT_BUFFER_SIZE, error);
	struct mad_source *opened = probed_source_new(sizeof(*opened), probes, make_frame, error);

	if (!opened)
		return NULL;

	struct capfile_interface *interface = &opened->probed.source.interface;

	/* InfiniBand's framing can also carry RoCE's GIDs, but Ethernet's has no room for LIDs. */
	interface->link_type = read_lids(opened->lids, device) ? LINK_INFINIBAND : LINK_ETHERNET;
	interface->snap_length = options->snap_length;
	snprintf(interface->name, sizeof(interface->name), "%s", name);
	snprintf(interface->description, sizeof(interface->description),
		 "kernel probes; the headers around each MAD are rebuilt");
	return &opened->probed.source;
}
