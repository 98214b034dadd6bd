/* SPDX-License-Identifier: MIT */
/*
 * What each opcode and each type of QP implies. Every stage reads these two tables, so a new opcode
 * or transport is a row here. They are inline so that the preload's constant look-ups cost nothing.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "vocabulary.h"

#define WR_FLUSH 14 /* newer than rdma-core 44 */

/* Verbs call all of these IBV_QPT_DRIVER. The numbers are part of stored formats. */
enum {
	VENDOR_QPT_SRD = 0xf0, /* EFA's scalable reliable datagram */
	VENDOR_QPT_DCI = 0xf1, /* mlx5's dynamically connected initiator */
	VENDOR_QPT_DCT = 0xf2, /* mlx5's dynamically connected target */
};

enum wr_trait {
	WR_TAKES_RECEIVE = 1 << 0, /* it uses up one of the peer's receives */
	WR_FILLS_RECEIVE = 1 << 1, /* its data goes into that receive's buffer */
	WR_FETCHES = 1 << 2,	   /* the answer fills its SGEs, and max_rd_atomic limits it */
	WR_ATOMIC = 1 << 3,	   /* it works on one aligned word of 8 bytes */
	WR_LOCAL = 1 << 4,	   /* it sends no packet, and its length is no traffic */
	WR_ONE_PACKET = 1 << 5,	   /* it takes one PSN, whatever its length */

	WR_MESSAGE = WR_TAKES_RECEIVE | WR_FILLS_RECEIVE,
	WR_FETCHING_ATOMIC = WR_FETCHES | WR_ATOMIC | WR_ONE_PACKET,
};

struct wr_info {
	uint16_t parts; /* the `present` bits of its record */
	uint8_t traits;
	uint8_t remote_access; /* what the peer's region and QP must allow */
};

/* An opcode that is not known has no parts and no traits. */
static inline struct wr_info wr_info(unsigned int opcode)
{
	enum {
		REMOTE = HAS_RKEY | HAS_REMOTE_ADDR,
		WRITE = IBV_ACCESS_REMOTE_WRITE,
		READ = IBV_ACCESS_REMOTE_READ,
		ATOMIC = IBV_ACCESS_REMOTE_ATOMIC,
	};
	static const struct wr_info table[] = {
		[IBV_WR_RDMA_WRITE] = { REMOTE, 0, WRITE },
		[IBV_WR_RDMA_WRITE_WITH_IMM] = { REMOTE | HAS_IMM, WR_TAKES_RECEIVE, WRITE },
		[IBV_WR_SEND] = { 0, WR_MESSAGE },
		[IBV_WR_SEND_WITH_IMM] = { HAS_IMM, WR_MESSAGE },
		[IBV_WR_RDMA_READ] = { REMOTE, WR_FETCHES, READ },
		[IBV_WR_ATOMIC_CMP_AND_SWP] = { REMOTE | HAS_COMPARE_ADD | HAS_SWAP,
						WR_FETCHING_ATOMIC, ATOMIC },
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = { REMOTE | HAS_COMPARE_ADD, WR_FETCHING_ATOMIC,
						  ATOMIC },
		[IBV_WR_LOCAL_INV] = { HAS_INVALIDATE, WR_LOCAL },
		[IBV_WR_BIND_MW] = { HAS_RKEY | HAS_BIND, WR_LOCAL },
		[IBV_WR_SEND_WITH_INV] = { HAS_INVALIDATE, WR_MESSAGE },
		[IBV_WR_TSO] = { HAS_TSO, WR_ONE_PACKET },
		[IBV_WR_DRIVER1] = { 0, WR_LOCAL },
		[WR_FLUSH] = { REMOTE, WR_ONE_PACKET },
		[IBV_WR_ATOMIC_WRITE] = { REMOTE, WR_ONE_PACKET, WRITE },
		/* Its key, address and length are those of the region that it registers. */
		[KERNEL_REG_MR] = { REMOTE, WR_LOCAL },
		[KERNEL_RDMA_READ_WITH_INV] = { REMOTE, WR_FETCHES, READ },
		[VENDOR_WR_NOP] = { 0, WR_LOCAL },
		[VENDOR_WR_UMR] = { 0, WR_LOCAL },
		[VENDOR_WR_MEMCPY] = { 0, WR_LOCAL },
		[VENDOR_WR_MASKED_CMP_AND_SWP] = { REMOTE, WR_FETCHES | WR_ONE_PACKET, ATOMIC },
		[VENDOR_WR_MASKED_FETCH_AND_ADD] = { REMOTE, WR_FETCHES | WR_ONE_PACKET, ATOMIC },
	};

	return opcode < sizeof(table) / sizeof(*table) ? table[opcode] : (struct wr_info){ 0 };
}

/* Whether the opcode has any of the traits. */
static inline bool wr_is(unsigned int opcode, unsigned int traits)
{
	return wr_info(opcode).traits & traits;
}

/* Whether the request's bytes travel from the peer to the poster. */
static inline bool wr_is_read(unsigned int opcode)
{
	return wr_info(opcode).remote_access == IBV_ACCESS_REMOTE_READ;
}

enum qp_trait {
	QP_CONNECTED = 1 << 0,	     /* it has one peer, which the move to RTR names */
	QP_ADDRESSED = 1 << 1,	     /* each request names its peer, by address and QP number */
	QP_RELIABLE = 1 << 2,	     /* a send succeeds only once the peer has taken it */
	QP_UNORDERED = 1 << 3,	     /* its requests complete in any order */
	QP_SURVIVES_ERRORS = 1 << 4, /* a failed request does not stop it, or flush others */
	QP_DATAGRAM = 1 << 5,	     /* a message is one packet, and its receive names the sender */
	QP_GRH = 1 << 6,	     /* the first 40 bytes of each receive are kept for the GRH */
	QP_NAMES_SRQ = 1 << 7,	     /* each request names one of the peer's SRQs */
};

struct qp_type_info {
	uint8_t traits;
	uint16_t opcodes; /* a bit for each that it can post; 0 if that is not known */
};

/* A type that is not known, IBV_QPT_DRIVER included, has no traits. */
static inline struct qp_type_info qp_type_info(unsigned int type)
{
	/* The table in ibv_post_send(3), and efa_post_send_validate() in rdma-core. */
	enum {
		SENDS = 1 << IBV_WR_SEND | 1 << IBV_WR_SEND_WITH_IMM,
		WRITES = 1 << IBV_WR_RDMA_WRITE | 1 << IBV_WR_RDMA_WRITE_WITH_IMM,
		KEYS = 1 << IBV_WR_LOCAL_INV | 1 << IBV_WR_BIND_MW | 1 << IBV_WR_SEND_WITH_INV,
		TSO = 1 << IBV_WR_TSO,
		ALL = 0xffff & ~TSO,
		UD = QP_ADDRESSED | QP_DATAGRAM | QP_GRH,
	};
	static const struct qp_type_info table[] = {
		[KERNEL_QPT_SMI] = { UD },
		[KERNEL_QPT_GSI] = { UD },
		[IBV_QPT_RC] = { QP_CONNECTED | QP_RELIABLE, ALL },
		[IBV_QPT_UC] = { QP_CONNECTED, SENDS | WRITES | KEYS },
		[IBV_QPT_UD] = { UD, SENDS | TSO },
		[IBV_QPT_RAW_PACKET] = { 0, 1 << IBV_WR_SEND | TSO },
		[IBV_QPT_XRC_SEND] = { QP_RELIABLE | QP_NAMES_SRQ, ALL },
		[VENDOR_QPT_SRD] = { QP_ADDRESSED | QP_DATAGRAM | QP_RELIABLE | QP_UNORDERED |
					     QP_SURVIVES_ERRORS,
				     SENDS | WRITES | 1 << IBV_WR_RDMA_READ },
		[VENDOR_QPT_DCI] = { QP_ADDRESSED | QP_RELIABLE, ALL },
		[VENDOR_QPT_DCT] = { QP_RELIABLE | QP_SURVIVES_ERRORS },
	};

	return type < sizeof(table) / sizeof(*table) ? table[type] : (struct qp_type_info){ 0 };
}

/* Whether the type has all of the traits. */
static inline bool qp_type_is(unsigned int type, unsigned int traits)
{
	return (qp_type_info(type).traits & traits) == traits;
}

/* The `present` bits of a send request. */
static inline uint32_t wr_parts(unsigned int opcode, unsigned int qp_type)
{
	uint32_t parts = wr_info(opcode).parts;

	if (qp_type_is(qp_type, QP_NAMES_SRQ))
		return parts | HAS_XRC;
	if (!qp_type_is(qp_type, QP_ADDRESSED) || wr_is(opcode, WR_LOCAL))
		return parts;
	/* In struct ibv_send_wr, a UD request's address lies where the remote memory would. */
	return parts & HAS_RKEY && !qp_type_is(qp_type, QP_RELIABLE) ? parts : parts | HAS_DATAGRAM;
}
