/* SPDX-License-Identifier: MIT */
/* An EFA with RDMA read and write. The layouts are those of rdma-core's efa_io_defs.h. */
#pragma once

#include "core/dma.h"
#include "core/driver.h"

#define EFA_MTU 8928
#define EFA_INLINE_SIZE 32
#define EFA_MAX_SEND_SGE 2
#define EFA_MAX_RECV_SGE 3
#define EFA_MAX_RDMA_SIZE (1 << 30)
#define EFA_NO_AH 0xffff

enum efa_operation {
	EFA_SEND,
	EFA_RDMA_READ,
	EFA_RDMA_WRITE,
};

enum efa_status {
	EFA_OK = 0,
	EFA_FLUSHED = 1,
	EFA_LOCAL_UNSUPPORTED_OP = 3,
	EFA_LOCAL_INVALID_AH = 4,
	EFA_LOCAL_INVALID_LKEY = 5,
	EFA_LOCAL_BAD_LENGTH = 6,
	EFA_REMOTE_BAD_ADDRESS = 7,
	EFA_REMOTE_ABORT = 8,
	EFA_REMOTE_BAD_DEST_QPN = 9,
	EFA_REMOTE_RNR = 10,
	EFA_REMOTE_BAD_LENGTH = 11,
	EFA_REMOTE_UNKNOWN_PEER = 14,
	EFA_LOCAL_UNREACHABLE = 15,
};

struct efa_buffer {
	uint32_t length;
	uint32_t key;
	uint64_t address;
};

#define EFA_TX_OPERATION 0x0f
#define EFA_TX_HAS_IMMEDIATE 0x10
#define EFA_TX_INLINE 0x20

struct efa_send_wqe {
	uint16_t request_id;
	uint8_t control1;
	uint8_t control2;
	uint16_t dest_qp_num;
	uint16_t length; /* of the inline data, or else of the list */
	uint32_t immediate;
	uint16_t ah;
	uint16_t reserved1;
	uint32_t qkey;
	uint8_t reserved2[12];
	union {
		struct efa_buffer list[EFA_MAX_SEND_SGE];
		uint8_t inline_data[EFA_INLINE_SIZE];
		struct {
			struct efa_buffer remote;
			struct efa_buffer local;
		} rdma;
	};
};

#define EFA_KEY_MASK 0xffffff
#define EFA_RX_LAST (1U << 31)

/* A receive takes one of these for each SGE. */
struct efa_recv_descriptor {
	uint64_t address;
	uint16_t request_id;
	uint16_t length;
	uint32_t key_and_flags;
};

#define EFA_CQE_SEND_QUEUE (1 << 1)
#define EFA_CQE_RECV_QUEUE (2 << 1)
#define EFA_CQE_HAS_IMMEDIATE (1 << 3)
#define EFA_CQE_OPERATION_SHIFT 4

/* The union is there only in a CQ with entries of 32 bytes. */
struct efa_cqe {
	uint16_t request_id;
	uint8_t status;
	uint8_t flags;
	uint16_t qp_num;
	uint16_t length;
	uint16_t ah;
	uint16_t src_qp_num;
	uint32_t immediate;
	union {
		uint16_t length_high;
		uint8_t source_gid[16];
	};
};

_Static_assert(sizeof(struct efa_send_wqe) == 64 && sizeof(struct efa_cqe) == 32, "EFA's layout");

/* The numbered AH that a PD has for a GID, or NULL. */
struct object *efa_find_address(uint32_t pd, const union ibv_gid *gid);
bool efa_has_work(const struct object *queue);
bool efa_work(struct object *qp);
