/* SPDX-License-Identifier: MIT */
/*
 * Packet bytes to plain structs. Nothing in this library allocates, does I/O or prints; a parsed
 * packet points into its frame.
 */
#pragma once

#include "address.h"
#include "cursor.h"
#include "frame.h"
#include "iwarp.h"
#include "mad.h"
#include "opcode.h"

#define ROCE_UDP_PORT 4791
#define VXLAN_UDP_PORT 4789
#define VXLAN_LINUX_UDP_PORT 8472
#define ETHERTYPE_ROCE 0x8915
#define ETHERTYPE_MAC_CONTROL 0x8808
#define ECN_CONGESTED 3
#define PSN_MASK 0xffffff
#define QP_GSI 1
#define QP_MULTICAST 0xffffff

enum protocol {
	PROTOCOL_OTHER,
	PROTOCOL_ROCE_V2,
	PROTOCOL_ROCE_V1,
	PROTOCOL_INFINIBAND,
	PROTOCOL_PAUSE,
	PROTOCOL_TCP,	/* only the stream can tell whether it is iWARP: see mpa.h */
	PROTOCOL_IWARP, /* an MPA request or reply, or a DDP segment */
};

enum check {
	CHECK_UNCHECKED,
	CHECK_OK,
	CHECK_BAD,
};

enum tunnel {
	TUNNEL_NONE,
	TUNNEL_GRE,
	TUNNEL_ERSPAN,
	TUNNEL_VXLAN,
};

/* The innermost Ethernet header. */
struct ethernet {
	const uint8_t *destination;
	const uint8_t *source;
	uint16_t vlans[2]; /* tag control words, outermost first */
	uint8_t vlan_count;
};

/* An IP header or a Global Route Header. */
struct network {
	const uint8_t *start;
	uint8_t version;
	uint8_t traffic_class; /* DSCP and ECN */
	uint8_t hop_limit;
	uint32_t flow_label;
};

enum link_next_header {
	LNH_LOCAL = 2,
	LNH_GLOBAL = 3,
};

struct lrh {
	const uint8_t *start;
	uint8_t vl;
	uint8_t sl;
	uint16_t dlid;
	uint16_t slid;
};

struct bth {
	const uint8_t *start;
	uint8_t opcode;
	uint8_t pad;
	uint8_t version;
	bool solicited;
	bool migrated;
	bool fecn;
	bool becn;
	bool ack_request;
	uint16_t pkey;
	uint32_t dest_qp;
	uint32_t psn;
};

/* The extended transport headers, each field under the flag that tells whether it was there. */
struct extensions {
	uint32_t ee_context;	/* HEADER_RDETH */
	uint32_t qkey;		/* HEADER_DETH */
	uint32_t src_qp;	/* HEADER_DETH */
	uint32_t xrc_srq;	/* HEADER_XRCETH */
	uint8_t selectivity;	/* HEADER_FETH */
	uint8_t placement;	/* HEADER_FETH */
	uint64_t addr;		/* HEADER_RETH, HEADER_ATOMIC */
	uint32_t rkey;		/* HEADER_RETH, HEADER_ATOMIC, HEADER_IETH */
	uint32_t dma_length;	/* HEADER_RETH */
	uint64_t swap_add;	/* HEADER_ATOMIC */
	uint64_t compare;	/* HEADER_ATOMIC */
	enum ack_kind ack_kind; /* HEADER_AETH */
	uint8_t ack_code;	/* HEADER_AETH: credits, timer or error, by kind */
	uint32_t msn;		/* HEADER_AETH */
	uint64_t original;	/* HEADER_ATOMIC_ACK */
	uint32_t immediate;	/* HEADER_IMMEDIATE */
};

enum tcp_flag {
	TCP_FLAG_FIN = 0x01,
	TCP_FLAG_SYN = 0x02,
	TCP_FLAG_RST = 0x04,
	TCP_FLAG_ACK = 0x10,
};

struct tcp {
	uint32_t sequence;
	uint32_t acknowledged;
	uint8_t flags;
};

/* IEEE 802.3 annexes 31B and 31D. A quantum is the time of 512 bits. */
struct pause {
	bool per_priority;
	uint8_t priorities; /* a bit for each that the frame speaks of */
	uint16_t quanta[8]; /* the first alone, unless per priority */
};

struct packet {
	const struct frame *frame;
	enum protocol protocol;
	uint32_t headers;      /* enum header: those that were read whole */
	bool truncated;	       /* the capture ends inside a header */
	const char *malformed; /* what is wrong with the packet as it was sent, or NULL */
	enum check crc;	       /* the ICRC, or MPA's CRC */

	uint32_t tap; /* where a capture of all interfaces saw it; compare it, nothing more */
	enum frame_direction cooked_direction; /* that such a capture recorded */
	enum tunnel tunnel;		       /* the innermost */
	uint32_t tunnel_id;		       /* VNI, ERSPAN session or GRE key */
	struct ethernet ethernet;
	struct network network;
	struct lrh lrh;
	struct address source; /* IP address or GID; without either, LID */
	struct address destination;
	uint16_t source_port;
	uint16_t destination_port;

	struct opcode opcode;
	struct cursor payload; /* after the transport headers, and without padding or CRC */
	const uint8_t *icrc;   /* NULL unless captured */
	const uint8_t *vcrc;
	struct bth bth;
	struct extensions ext;
	struct tcp tcp;
	union {
		struct mad mad;
		struct mpa mpa;
		struct ddp ddp;
		struct pause pause;
	};
};

/* Takes any bytes. CRCs are left unchecked, since that costs as much as all the rest. */
void packet_parse(struct packet *packet, const struct frame *frame);
bool link_type_supported(uint32_t link_type);

/* The ICRC that a packet should have; false if too little of it was captured to tell. */
bool packet_compute_icrc(const struct packet *packet, uint32_t *icrc);
enum check packet_check_icrc(const struct packet *packet);
/* Only for a packet that has one. */
uint16_t packet_compute_vcrc(const struct packet *packet);
enum check packet_check_vcrc(const struct packet *packet);

/* Whether it is damaged, or tells of a failure: a NAK, a reject, a bad MAD status, a terminate. */
bool packet_is_error(const struct packet *packet);

static inline bool packet_has_ack(const struct packet *packet, enum ack_kind kind)
{
	return (packet->headers & HEADER_AETH) && packet->ext.ack_kind == kind;
}

/* Whether a switch marked it: ECN's "congestion experienced", or InfiniBand's FECN. */
static inline bool packet_met_congestion(const struct packet *packet)
{
	return packet->bth.fecn || ((packet->headers & HEADER_IP) &&
				    (packet->network.traffic_class & 3) == ECN_CONGESTED);
}

/* How far PSN `a` is ahead of `b`, across the wrap. */
static inline int32_t psn_distance(uint32_t a, uint32_t b)
{
	return (int32_t)((a - b) << 8) >> 8;
}
