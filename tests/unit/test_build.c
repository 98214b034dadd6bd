// SPDX-License-Identifier: MIT
/* Frames that are built around a MAD must parse as what they were built from. */
#include "unit.h"
#include "wire/build.h"

static const struct {
	enum protocol protocol;
	const char *source; /* or NULL for none */
	const char *destination;
	size_t length;
} cases[] = {
	{ PROTOCOL_INFINIBAND, NULL, NULL, 256 },
	{ PROTOCOL_INFINIBAND, "fe80::1", "fe80::2", 256 },
	{ PROTOCOL_INFINIBAND, "fe80::1", "fe80::2", 2045 },
	{ PROTOCOL_ROCE_V1, "fe80::1", "fe80::2", 256 },
	{ PROTOCOL_ROCE_V2, "192.0.2.1", "192.0.2.2", 256 },
	{ PROTOCOL_ROCE_V2, "2001:db8::1", "2001:db8::2", 2045 },
};

START_TEST(datagram_round_trip)
{
	static const uint8_t mad[2048] = { 1, 7, 2, 3 };
	bool is_infiniband = cases[_i].protocol == PROTOCOL_INFINIBAND;
	struct datagram datagram = {
		.protocol = cases[_i].protocol,
		.has_gids = cases[_i].source != NULL,
		.source_lid = 4,
		.dest_lid = 9,
		.source = address_from_lid(4),
		.destination = address_from_lid(9),
		.pkey = 0x8001,
		.source_qp = 1,
		.dest_qp = 1,
		.payload = mad,
		.length = cases[_i].length,
	};
	uint8_t bytes[sizeof(mad) + DATAGRAM_OVERHEAD];
	struct packet packet;

	if (datagram.has_gids) {
		ck_assert(address_parse(cases[_i].source, &datagram.source));
		ck_assert(address_parse(cases[_i].destination, &datagram.destination));
	}

	uint32_t size = build_datagram(bytes, &datagram);
	struct frame frame = { .data = bytes, .captured = size, .length = size };

	ck_assert_uint_le(size, datagram.length + DATAGRAM_OVERHEAD);
	frame.link_type = is_infiniband ? LINK_INFINIBAND : LINK_ETHERNET;
	packet_parse(&packet, &frame);
	ck_assert_int_eq(packet.protocol, datagram.protocol);
	ck_assert(!packet.malformed && !packet.truncated && packet.headers & HEADER_MAD);
	ck_assert(address_equal(&packet.source, &datagram.source));
	ck_assert(address_equal(&packet.destination, &datagram.destination));
	ck_assert_uint_eq(packet.bth.pkey, 0x8001);
	ck_assert_int_eq(packet_check_icrc(&packet), CHECK_OK);
	ck_assert_int_eq(packet_check_vcrc(&packet), is_infiniband ? CHECK_OK : CHECK_UNCHECKED);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, datagram_round_trip, 0, sizeof(cases) / sizeof(*cases));
}
