// SPDX-License-Identifier: MIT
/* From the start of a frame to its RDMA transport: link layers, IP, and tunnels. */
#include <linux/if_packet.h>
#include <net/ethernet.h>

#include "parse.h"

/* Each parser returns the ethertype of what follows it, or this. */
#define NOTHING_MORE 0

#define IPV4_SIZE 20 /* without options */

#define ETHERTYPE_BRIDGED 0x6558
#define ETHERTYPE_QINQ 0x88a8
#define ETHERTYPE_QINQ_OLD 0x9100
#define ETHERTYPE_ERSPAN 0x88be
#define ETHERTYPE_ERSPAN_3 0x22eb

/* Not an ethertype: what follows begins with a Local Route Header. */
#define NEXT_INFINIBAND 0x10000

static uint32_t guess_ip_version(struct cursor in)
{
	switch (cursor_u8(&in) >> 4) {
	case 4:
		return ETHERTYPE_IP;
	case 6:
		return ETHERTYPE_IPV6;
	default:
		return NOTHING_MORE;
	}
}

static uint32_t parse_ethernet(struct packet *packet, struct cursor *in)
{
	struct cursor header;

	if (!cursor_take_header(in, ETH_HLEN, &header))
		return NOTHING_MORE;
	packet->ethernet = (struct ethernet){ 0 };
	packet->ethernet.destination = cursor_take(&header, ETH_ALEN);
	packet->ethernet.source = cursor_take(&header, ETH_ALEN);
	packet->headers = HEADER_ETHERNET;
	return cursor_be16(&header);
}

static uint32_t parse_vlan(struct ethernet *ethernet, struct cursor *in)
{
	uint16_t tag = cursor_be16(in);

	if (ethernet->vlan_count < 2)
		ethernet->vlans[ethernet->vlan_count++] = tag;
	return cursor_be16(in);
}

static uint32_t parse_pause(struct packet *packet, struct cursor *in)
{
	struct pause *pause = &packet->pause;
	uint16_t opcode = cursor_be16(in);

	if (opcode != 0x0001 && opcode != 0x0101)
		return NOTHING_MORE;
	packet->protocol = PROTOCOL_PAUSE;
	pause->per_priority = opcode == 0x0101;
	if (pause->per_priority)
		pause->priorities = cursor_be16(in) & 0xff;
	for (int i = 0; i < (pause->per_priority ? 8 : 1); i++)
		pause->quanta[i] = cursor_be16(in);
	header_done(packet, in, HEADER_PAUSE);
	return NOTHING_MORE;
}

/* RFC 2784 and RFC 2890. */
static uint32_t parse_gre(struct packet *packet, struct cursor *in)
{
	uint16_t flags = cursor_be16(in);
	uint16_t type = cursor_be16(in);
	bool sequenced = flags & 0x1000;

	if (flags & 0x4007) /* source routing, or not version 0 */
		return NOTHING_MORE;
	if (flags & 0x8000)
		cursor_take(in, 4);
	packet->tunnel = TUNNEL_GRE;
	packet->tunnel_id = flags & 0x2000 ? cursor_be32(in) : 0;
	if (sequenced)
		cursor_take(in, 4);
	if (type != ETHERTYPE_ERSPAN && type != ETHERTYPE_ERSPAN_3)
		return type;

	/* draft-foschiano-erspan: type I has no header, and is known by its lack of a sequence. */
	packet->tunnel = TUNNEL_ERSPAN;
	if (type == ETHERTYPE_ERSPAN && !sequenced)
		return ETHERTYPE_BRIDGED;
	packet->tunnel_id = cursor_be32(in) & 0x3ff;
	cursor_take(in, 4);
	if (type == ETHERTYPE_ERSPAN)
		return ETHERTYPE_BRIDGED;

	uint32_t last_word = cursor_be32(in);

	if (last_word & 1) /* a platform's own subheader */
		cursor_take(in, 8);
	return (last_word >> 10 & 31) == 2 ? guess_ip_version(*in) : ETHERTYPE_BRIDGED;
}

/* RFC 7348. */
static uint32_t parse_vxlan(struct packet *packet, struct cursor *in)
{
	bool valid = cursor_be32(in) & 0x08000000;

	packet->tunnel = TUNNEL_VXLAN;
	packet->tunnel_id = cursor_be32(in) >> 8;
	return valid ? ETHERTYPE_BRIDGED : NOTHING_MORE;
}

static uint32_t parse_udp(struct packet *packet, struct cursor *in)
{
	uint32_t ports = cursor_be32(in);

	cursor_take(in, 4);
	packet->source_port = ports >> 16;
	packet->destination_port = ports & 0xffff;

	/* The source port is only entropy, and says nothing of the protocol. */
	switch (packet->destination_port) {
	case ROCE_UDP_PORT:
		packet->protocol = PROTOCOL_ROCE_V2;
		packet->headers |= HEADER_PORTS;
		parse_transport(packet, in);
		return NOTHING_MORE;
	case VXLAN_UDP_PORT:
	case VXLAN_LINUX_UDP_PORT:
		return parse_vxlan(packet, in);
	default:
		return NOTHING_MORE;
	}
}

static uint32_t parse_tcp(struct packet *packet, struct cursor *in)
{
	packet->source_port = cursor_be16(in);
	packet->destination_port = cursor_be16(in);
	packet->tcp.sequence = cursor_be32(in);
	packet->tcp.acknowledged = cursor_be32(in);

	size_t size = (size_t)(cursor_u8(in) >> 4) * 4;

	packet->tcp.flags = cursor_u8(in);
	if (in->failed || size < 20 || size - 14 > in->length)
		return NOTHING_MORE;
	cursor_advance(in, size - 14);
	packet->protocol = PROTOCOL_TCP;
	packet->headers |= HEADER_PORTS;
	packet->payload = *in;
	return NOTHING_MORE;
}

static uint32_t parse_ip_payload(struct packet *packet, struct cursor *in, uint8_t protocol)
{
	if (in->failed)
		return NOTHING_MORE;
	packet->headers |= HEADER_IP;
	switch (protocol) {
	case IPPROTO_UDP:
		return parse_udp(packet, in);
	case IPPROTO_TCP:
		return parse_tcp(packet, in);
	case IPPROTO_GRE:
		return parse_gre(packet, in);
	default:
		return NOTHING_MORE;
	}
}

void limit_to_length(struct packet *packet, struct cursor *in, size_t length)
{
	/* A mirror may cut what it wraps, and a tunnel's packet may have been fragmented. */
	if (length > in->length && !in->failed && !packet->tunnel)
		packet->malformed = "shorter than its length field says";
	cursor_limit(in, length);
}

static uint32_t parse_ipv4(struct packet *packet, struct cursor *in)
{
	struct network *ip = &packet->network;
	struct cursor header;

	if (!cursor_take_header(in, IPV4_SIZE, &header))
		return NOTHING_MORE;
	*ip = (struct network){ .start = header.at, .version = 4 };

	uint8_t first = cursor_u8(&header);
	size_t size = (size_t)(first & 15) * 4;

	ip->traffic_class = cursor_u8(&header);

	uint16_t length = cursor_be16(&header);
	uint16_t fragment_offset = cursor_be32(&header) & 0x1fff;

	ip->hop_limit = cursor_u8(&header);

	uint8_t protocol = cursor_u8(&header);

	if (first >> 4 != 4 || size < IPV4_SIZE || fragment_offset)
		return NOTHING_MORE;
	cursor_take(&header, 2);
	packet->source = address_from_ipv4(cursor_take(&header, 4));
	packet->destination = address_from_ipv4(cursor_take(&header, 4));
	if (size > IPV4_SIZE)
		cursor_take(in, size - IPV4_SIZE);

	/* Segmentation offload leaves the length at zero. */
	if (length || protocol != IPPROTO_TCP)
		limit_to_length(packet, in, length > size ? length - size : 0);
	return parse_ip_payload(packet, in, protocol);
}

uint8_t parse_ipv6_header(struct packet *packet, struct cursor *in, uint16_t *payload_length)
{
	struct network *ip = &packet->network;

	ip->start = in->at;

	uint32_t first = cursor_be32(in);

	ip->version = first >> 28;
	ip->traffic_class = first >> 20 & 0xff;
	ip->flow_label = first & 0xfffff;
	*payload_length = cursor_be16(in);

	uint8_t next = cursor_u8(in);

	ip->hop_limit = cursor_u8(in);

	const uint8_t *addresses = cursor_take(in, 32);

	if (addresses) {
		memcpy(&packet->source, addresses, 16);
		memcpy(&packet->destination, addresses + 16, 16);
	}
	return next;
}

static uint32_t parse_ipv6(struct packet *packet, struct cursor *in)
{
	uint16_t length;
	uint8_t next = parse_ipv6_header(packet, in, &length);

	if (packet->network.version != 6)
		return NOTHING_MORE;
	if (length || next == IPPROTO_UDP)
		limit_to_length(packet, in, length);
	while (!in->failed &&
	       (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS)) {
		next = cursor_u8(in);
		cursor_take(in, (size_t)cursor_u8(in) * 8 + 6);
	}
	return parse_ip_payload(packet, in, next);
}

static uint32_t parse_erf(struct cursor *in)
{
	cursor_take(in, 8);

	uint8_t type = cursor_u8(in);

	cursor_take(in, 5);

	uint16_t wire_length = cursor_be16(in);

	for (bool more = type & ERF_MORE_HEADERS; more;)
		more = cursor_be64(in) >> 63;
	type &= ~ERF_MORE_HEADERS;
	if (type == ERF_TYPE_ETHERNET)
		cursor_take(in, 2);
	cursor_limit(in, wire_length);

	switch (type) {
	case ERF_TYPE_ETHERNET:
		return ETHERTYPE_BRIDGED;
	case ERF_TYPE_INFINIBAND:
		return NEXT_INFINIBAND;
	case ERF_TYPE_IPV4:
	case ERF_TYPE_IPV6:
		return guess_ip_version(*in);
	default:
		return NOTHING_MORE;
	}
}

static enum frame_direction cooked_direction(uint32_t packet_type)
{
	return packet_type == PACKET_OUTGOING ? FRAME_OUTBOUND : FRAME_INBOUND;
}

static uint32_t parse_cooked(struct packet *packet, struct cursor *in)
{
	packet->tap = cursor_be16(in);
	packet->cooked_direction = cooked_direction(packet->tap);
	cursor_take(in, 12);
	return cursor_be16(in);
}

static uint32_t parse_cooked2(struct packet *packet, struct cursor *in)
{
	uint16_t type = cursor_be16(in);

	cursor_take(in, 2);
	packet->tap = cursor_be32(in);
	cursor_take(in, 2);
	packet->cooked_direction = cooked_direction(cursor_u8(in));
	cursor_take(in, 9);
	return type;
}

#define UNSUPPORTED UINT32_MAX

static uint32_t parse_link(struct packet *packet, struct cursor *in, uint32_t link_type)
{
	switch (link_type) {
	case LINK_ETHERNET:
		return ETHERTYPE_BRIDGED;
	case LINK_NULL:
	case LINK_LOOP:
		cursor_take(in, 4);
		return guess_ip_version(*in);
	case LINK_RAW:
	case LINK_RAW_DLT:
	case LINK_IPV4:
	case LINK_IPV6:
		return guess_ip_version(*in);
	case LINK_COOKED:
		return parse_cooked(packet, in);
	case LINK_COOKED2:
		return parse_cooked2(packet, in);
	case LINK_ERF:
		return parse_erf(in);
	case LINK_INFINIBAND:
		return NEXT_INFINIBAND;
	default:
		return UNSUPPORTED;
	}
}

bool link_type_supported(uint32_t link_type)
{
	struct packet unused;

	return parse_link(&unused, &(struct cursor){ 0 }, link_type) != UNSUPPORTED;
}

static uint32_t parse_layer(struct packet *packet, struct cursor *in, uint32_t type)
{
	switch (type) {
	case ETHERTYPE_BRIDGED:
		return parse_ethernet(packet, in);
	case ETHERTYPE_VLAN:
	case ETHERTYPE_QINQ:
	case ETHERTYPE_QINQ_OLD:
		return parse_vlan(&packet->ethernet, in);
	case ETHERTYPE_IP:
		return parse_ipv4(packet, in);
	case ETHERTYPE_IPV6:
		return parse_ipv6(packet, in);
	case ETHERTYPE_MAC_CONTROL:
		return parse_pause(packet, in);
	case ETHERTYPE_ROCE:
		parse_roce_v1(packet, in);
		return NOTHING_MORE;
	case NEXT_INFINIBAND:
		parse_infiniband(packet, in);
		return NOTHING_MORE;
	default:
		return NOTHING_MORE;
	}
}

/* With all the parsers inlined, the cursor stays in registers. */
__attribute__((flatten)) void packet_parse(struct packet *packet, const struct frame *frame)
{
	struct cursor in = cursor_over(frame->data, frame->captured, frame->length);

	/* A true call: gcc's own `rep stos` took longer than all the parsing here. */
	explicit_bzero(packet, sizeof(*packet));
	packet->frame = frame;

	/* Every layer takes some bytes, so however deep tunnels nest, this ends. */
	for (uint32_t type = parse_link(packet, &in, frame->link_type); type && !in.failed;) {
		packet->malformed = NULL; /* only the innermost length matters */
		packet->headers &= ~HEADER_IP;
		type = parse_layer(packet, &in, type);
	}
}
