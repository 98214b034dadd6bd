// SPDX-License-Identifier: MIT
/* The invariant and variant CRCs: IBA volume 1, 7.8, and annexes A16 and A17 for RoCE. */
#include <isa-l/crc.h>

#include "packet.h"

#define LRH_SIZE 8
#define BTH_SIZE 12

/* Sets to ones the fields that switches and routers may change. */
static void mask_network_header(uint8_t *header, bool ipv4)
{
	if (ipv4) {
		header[1] = 0xff;
		header[8] = 0xff;
		memset(header + 10, 0xff, 2);
	} else {
		header[0] |= 0x0f;
		memset(header + 1, 0xff, 3);
		header[7] = 0xff;
	}
}

bool packet_compute_icrc(const struct packet *packet, uint32_t *icrc)
{
	if (!packet->icrc || !(packet->headers & HEADER_BTH))
		return false;

	/* One call is much cheaper than two, so a small packet is copied whole. */
	uint8_t masked[256];
	bool routed = packet->headers & (HEADER_IP | HEADER_GRH);
	const uint8_t *start = routed ? packet->network.start : packet->bth.start;
	size_t bth_offset = LRH_SIZE + (packet->bth.start - start);
	size_t length = packet->icrc - start;
	size_t copied = LRH_SIZE + length <= sizeof(masked) ? length : sizeof(masked) - LRH_SIZE;

	if (bth_offset + BTH_SIZE > sizeof(masked))
		return false;
	/* gcc would expand a memcpy() of a bounded size to `rep movs`, which is slow to start. */
	memmove(masked + LRH_SIZE, start, copied);
	if (routed) {
		memset(masked, 0xff, LRH_SIZE);
		mask_network_header(masked + LRH_SIZE,
				    (packet->headers & HEADER_IP) && packet->network.version == 4);
	} else {
		memcpy(masked, packet->lrh.start, LRH_SIZE);
		masked[0] |= 0xf0;
	}
	if (packet->protocol == PROTOCOL_ROCE_V2)
		memset(masked + bth_offset - 2, 0xff, 2); /* the UDP checksum */
	masked[bth_offset + 4] = 0xff;

	*icrc = crc32_gzip_refl(0, masked, LRH_SIZE + copied);
	if (copied < length)
		*icrc = crc32_gzip_refl(*icrc, start + copied, length - copied);
	return true;
}

enum check packet_check_icrc(const struct packet *packet)
{
	uint32_t computed;
	uint32_t stored;

	if (!packet_compute_icrc(packet, &computed))
		return CHECK_UNCHECKED;
	memcpy(&stored, packet->icrc, sizeof(stored));
	return le32toh(stored) == computed ? CHECK_OK : CHECK_BAD;
}

/* Each entry is its index shifted four times through the reflected polynomial 0xd008. */
static const uint16_t vcrc_nibbles[16] = {
	0x0000, 0x1a01, 0x3402, 0x2e03, 0x6804, 0x7205, 0x5c06, 0x4607,
	0xd008, 0xca09, 0xe40a, 0xfe0b, 0xb80c, 0xa20d, 0x8c0e, 0x960f,
};

uint16_t packet_compute_vcrc(const struct packet *packet)
{
	uint16_t crc = 0xffff;

	for (const uint8_t *at = packet->lrh.start; at < packet->vcrc; at++) {
		crc ^= *at;
		crc = crc >> 4 ^ vcrc_nibbles[crc & 15];
		crc = crc >> 4 ^ vcrc_nibbles[crc & 15];
	}
	return crc ^ 0xffff;
}

enum check packet_check_vcrc(const struct packet *packet)
{
	if (!packet->vcrc)
		return CHECK_UNCHECKED;

	uint16_t stored = packet->vcrc[0] | packet->vcrc[1] << 8;

	return packet_compute_vcrc(packet) == stored ? CHECK_OK : CHECK_BAD;
}
