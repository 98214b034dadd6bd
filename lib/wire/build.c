// SPDX-License-Identifier: MIT
#include "build.h"

#include <net/ethernet.h>

enum {
	LRH_SIZE = 8,
	IPV4_SIZE = 20,
	IPV6_SIZE = 40, /* also a GRH's */
	UDP_SIZE = 8,
	TRANSPORT_SIZE = 20, /* BTH and DETH */
	ICRC_SIZE = 4,
	VCRC_SIZE = 2,

	NEXT_HEADER_IBA = 0x1b,
	UD_SEND_ONLY = 0x64,
	MANAGEMENT_LANE = 15,
	FIRST_SOURCE_PORT = 0xc000,
	DONT_FRAGMENT = 0x4000,
	USUAL_HOP_LIMIT = 64,
};

static uint8_t *put(uint8_t *at, uint32_t value, size_t size)
{
	while (size--)
		*at++ = value >> 8 * size;
	return at;
}

static uint8_t *put_bytes(uint8_t *at, const void *bytes, size_t size)
{
	return mempcpy(at, bytes, size);
}

uint8_t *build_ethernet(uint8_t *at, const uint8_t *destination, const uint8_t *source,
			uint16_t type)
{
	at = put_bytes(at, destination, ETH_ALEN);
	at = put_bytes(at, source, ETH_ALEN);
	return put(at, type, 2);
}

/* RFC 1071. */
static uint16_t checksum(const uint8_t *bytes, size_t size, uint32_t sum)
{
	for (size_t i = 0; i + 1 < size; i += 2)
		sum += bytes[i] << 8 | bytes[i + 1];
	if (size % 2)
		sum += bytes[size - 1] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return ~sum;
}

void build_checksums(uint8_t *ip, size_t captured)
{
	if (captured < IPV4_SIZE)
		return;
	if (ip[0] >> 4 == 4) {
		put(ip + 10, 0, 2);
		put(ip + 10, checksum(ip, IPV4_SIZE, 0), 2);
		return;
	}

	size_t length = ip[4] << 8 | ip[5];
	uint8_t *field = ip + IPV6_SIZE + 6;

	if (length < UDP_SIZE || captured < IPV6_SIZE + length)
		return;

	/* The addresses end the IPv6 header, so they and the datagram are one run of bytes. */
	put(field, 0, 2);
	put(field, checksum(ip + 8, 32 + length, length + IPPROTO_UDP) ?: 0xffff, 2);
}

static uint8_t *put_ipv6(uint8_t *at, const struct datagram *datagram, uint8_t next, size_t length)
{
	at = put(at, 6 << 28 | datagram->traffic_class << 20 | (datagram->flow_label & 0xfffff), 4);
	at = put(at, length, 2);
	at = put(at, next, 1);
	at = put(at, datagram->hop_limit ?: USUAL_HOP_LIMIT, 1);
	at = put_bytes(at, datagram->source.bytes, 16);
	return put_bytes(at, datagram->destination.bytes, 16);
}

static uint8_t *put_ipv4(uint8_t *at, const struct datagram *datagram, size_t length)
{
	at = put(at, 0x45, 1);
	at = put(at, datagram->traffic_class, 1);
	at = put(at, IPV4_SIZE + length, 2);
	at = put(at, DONT_FRAGMENT, 4);
	at = put(at, datagram->hop_limit ?: USUAL_HOP_LIMIT, 1);
	at = put(at, IPPROTO_UDP, 1);
	at = put(at, 0, 2);
	at = put_bytes(at, datagram->source.bytes + 12, 4);
	return put_bytes(at, datagram->destination.bytes + 12, 4);
}

/* In these, `length` counts from the BTH to the ICRC. */
static uint8_t *put_roce(uint8_t *at, const struct datagram *datagram, size_t length)
{
	static const uint8_t nobody[ETH_ALEN];
	bool is_ipv4 = address_is_ipv4(&datagram->source);

	if (datagram->protocol == PROTOCOL_ROCE_V1) {
		at = build_ethernet(at, nobody, nobody, ETHERTYPE_ROCE);
		return put_ipv6(at, datagram, NEXT_HEADER_IBA, length);
	}
	length += UDP_SIZE;
	at = build_ethernet(at, nobody, nobody, is_ipv4 ? ETHERTYPE_IP : ETHERTYPE_IPV6);
	at = is_ipv4 ? put_ipv4(at, datagram, length) : put_ipv6(at, datagram, IPPROTO_UDP, length);
	at = put(at, FIRST_SOURCE_PORT, 2);
	at = put(at, ROCE_UDP_PORT, 2);
	at = put(at, length, 2);
	return put(at, 0, 2);
}

/* IBA volume 1, 7.7 and 8.3. */
static uint8_t *put_infiniband(uint8_t *at, const struct datagram *datagram, size_t length)
{
	at = put(at, datagram->dest_qp ? 0 : MANAGEMENT_LANE << 4, 1);
	at = put(at, datagram->sl << 4 | (datagram->has_gids ? LNH_GLOBAL : LNH_LOCAL), 1);
	at = put(at, datagram->dest_lid, 2);
	at = put(at, (LRH_SIZE + (datagram->has_gids ? IPV6_SIZE : 0) + length) / 4, 2);
	at = put(at, datagram->source_lid, 2);
	return datagram->has_gids ? put_ipv6(at, datagram, NEXT_HEADER_IBA, length) : at;
}

/* IBA volume 1, 9.2 and 9.3.2. */
static uint8_t *put_transport(uint8_t *at, const struct datagram *datagram, size_t padding)
{
	at = put(at, UD_SEND_ONLY, 1);
	at = put(at, padding << 4, 1);
	at = put(at, datagram->pkey, 2);
	at = put(at, datagram->dest_qp & 0xffffff, 4);
	at = put(at, 0, 4);
	at = put(at, datagram->qkey, 4);
	at = put(at, datagram->source_qp & 0xffffff, 4);
	at = put_bytes(at, datagram->payload, datagram->length);
	return put(at, 0, padding);
}

size_t build_datagram(uint8_t *frame, const struct datagram *datagram)
{
	bool is_infiniband = datagram->protocol == PROTOCOL_INFINIBAND;
	size_t padding = -datagram->length % 4;
	size_t length = TRANSPORT_SIZE + datagram->length + padding + ICRC_SIZE;
	uint8_t *transport = (is_infiniband ? put_infiniband : put_roce)(frame, datagram, length);
	uint8_t *crcs = put_transport(transport, datagram, padding);
	size_t crcs_size = ICRC_SIZE + (is_infiniband ? VCRC_SIZE : 0);
	uint32_t size = crcs + crcs_size - frame;
	struct frame built = { .data = frame, .captured = size, .length = size };
	struct packet packet;
	uint32_t icrc = 0;

	memset(crcs, 0, crcs_size);
	built.link_type = is_infiniband ? LINK_INFINIBAND : LINK_ETHERNET;
	packet_parse(&packet, &built);
	packet_compute_icrc(&packet, &icrc);
	put_bytes(crcs, &(uint32_t){ htole32(icrc) }, ICRC_SIZE);
	if (is_infiniband)
		put_bytes(crcs + ICRC_SIZE, &(uint16_t){ htole16(packet_compute_vcrc(&packet)) },
			  VCRC_SIZE);
	if (datagram->protocol == PROTOCOL_ROCE_V2)
		build_checksums(frame + ETH_HLEN, size - ETH_HLEN);
	return size;
}
