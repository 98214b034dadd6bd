/* SPDX-License-Identifier: MIT */
/*
 * The firmware's commands, which DEVX passes through. Their fields are big-endian, and are named
 * and placed as in mlx5_ifc.h of Linux and rdma-core.
 */
#pragma once

#include "mlx5.h"

struct field {
	uint16_t offset; /* in bits */
	uint8_t width;
};

#define FIELD(offset, width) ((struct field){ (offset), (width) })

#define IN_OPCODE FIELD(0x0, 16)
#define IN_OP_MOD FIELD(0x30, 16)
#define IN_NUMBER FIELD(0x48, 24)
#define OUT_STATUS FIELD(0x0, 8)
#define OUT_SYNDROME FIELD(0x20, 32)
#define OUT_NUMBER FIELD(0x48, 24)

#define CAP(offset, width) FIELD(0x80 + (offset), width)
#define CAP_LOG_MAX_SRQ_SZ CAP(0x80, 8)
#define CAP_LOG_MAX_QP_SZ CAP(0x88, 8)
#define CAP_LOG_MAX_QP CAP(0x9b, 5)
#define CAP_LOG_MAX_CQ_SZ CAP(0xc8, 8)
#define CAP_FIXED_BUFFER_SIZE CAP(0x108, 1)
#define CAP_LOG_MAX_RA_REQ_DC CAP(0x12a, 6)
#define CAP_LOG_MAX_RA_RES_DC CAP(0x13a, 6)
#define CAP_LOG_MAX_RA_REQ_QP CAP(0x14a, 6)
#define CAP_LOG_MAX_RA_RES_QP CAP(0x15a, 6)
#define CAP_PORT_TYPE CAP(0x1b6, 2)
#define CAP_NUM_PORTS CAP(0x1b8, 8)
#define CAP_LOG_MAX_MSG CAP(0x1c3, 5)
#define CAP_CQE_VERSION CAP(0x1fc, 4)
#define CAP_COMPACT_ADDRESS_VECTOR CAP(0x200, 1)
#define CAP_DCT CAP(0x21a, 1)
#define CAP_ATOMIC CAP(0x21e, 1)
#define CAP_LOG_MAX_RMP CAP(0x383, 5)
#define ATOMIC_CAP_HOST_ENDIANNESS CAP(0x40, 2)
#define ATOMIC_CAP_OPERATIONS CAP(0x90, 16)
#define ATOMIC_CAP_SIZE_QP CAP(0xb0, 16)
#define ATOMIC_CAP_SIZE_DC CAP(0xd0, 16)

#define CQC(offset, width) FIELD(0x80 + (offset), width)
#define CQC_CQE_SZ CQC(0x8, 3)
#define CQC_OI CQC(0xe, 1)
#define CQC_CQE_COMP_EN CQC(0x11, 1)
#define CQC_DBR_UMEM_ID CQC(0x20, 32)
#define CQC_LOG_CQ_SIZE CQC(0x63, 5)
#define CQC_DBR_ADDR CQC(0x1c0, 64)
#define CQ_UMEM_OFFSET FIELD(0x280, 64)
#define CQ_UMEM_ID FIELD(0x2c0, 32)

#define RMP_WQ(offset, width) FIELD(0x280 + (offset), width)
#define RMP_WQ_TYPE RMP_WQ(0x0, 4)
#define RMP_PD RMP_WQ(0x48, 24)
#define RMP_DBR_ADDR RMP_WQ(0x80, 64)
#define RMP_LOG_WQ_STRIDE RMP_WQ(0x10c, 4)
#define RMP_LOG_WQ_SZ RMP_WQ(0x11b, 5)
#define RMP_DBR_UMEM_ID RMP_WQ(0x140, 32)
#define RMP_UMEM_ID RMP_WQ(0x160, 32)
#define RMP_UMEM_OFFSET RMP_WQ(0x180, 64)

#define QPC(offset, width) FIELD(0xc0 + (offset), width)
#define QPC_STATE QPC(0x0, 4)
#define QPC_ST QPC(0x8, 8)
#define QPC_PD QPC(0x28, 24)
#define QPC_MTU QPC(0x40, 3)
#define QPC_LOG_RQ_SIZE QPC(0x49, 4)
#define QPC_LOG_RQ_STRIDE QPC(0x4d, 3)
#define QPC_NO_SQ QPC(0x50, 1)
#define QPC_LOG_SQ_SIZE QPC(0x51, 4)
#define QPC_USER_INDEX QPC(0x88, 24)
#define QPC_REMOTE_QPN QPC(0xa8, 24)
#define QPC_LOG_SRA_MAX QPC(0x388, 3)
#define QPC_RETRY_COUNT QPC(0x38d, 3)
#define QPC_RNR_RETRY QPC(0x390, 3)
#define QPC_NEXT_SEND_PSN QPC(0x3c8, 24)
#define QPC_CQN_SND QPC(0x3e8, 24)
#define QPC_LOG_RRA_MAX QPC(0x488, 3)
#define QPC_RRE_RWE_RAE QPC(0x490, 3)
#define QPC_MIN_RNR_NAK QPC(0x4a3, 5)
#define QPC_NEXT_RCV_PSN QPC(0x4a8, 24)
#define QPC_CQN_RCV QPC(0x4e8, 24)
#define QPC_DBR_ADDR QPC(0x500, 64)
#define QPC_Q_KEY QPC(0x540, 32)
#define QPC_RQ_TYPE QPC(0x565, 3)
#define QPC_SRQN_RMPN_XRQN QPC(0x568, 24)
#define QPC_DBR_UMEM_ID QPC(0x720, 32)
#define QP_UMEM_OFFSET FIELD(0x800, 64)
#define QP_UMEM_ID FIELD(0x840, 32)
#define QP_COMMAND_SIZE (0x880 / 8)

#define PATH(offset, width) QPC(0xc0 + (offset), width)
#define PATH_GRH PATH(0x28, 1)
#define PATH_RLID PATH(0x30, 16)
#define PATH_ACK_TIMEOUT PATH(0x40, 5)
#define PATH_SRC_ADDR_INDEX PATH(0x48, 8)
#define PATH_RGID_RIP PATH(0x80, 128)
#define PATH_VHCA_PORT_NUM PATH(0x128, 8)

#define DCTC(offset, width) FIELD(0x80 + (offset), width)
#define DCTC_USER_INDEX DCTC(0x28, 24)
#define DCTC_CQN DCTC(0x48, 24)
#define DCTC_RRE_RWE_RAE DCTC(0x6c, 3)
#define DCTC_MIN_RNR_NAK DCTC(0x93, 5)
#define DCTC_SRQN_XRQN DCTC(0xa8, 24)
#define DCTC_PD DCTC(0xc8, 24)
#define DCTC_DC_ACCESS_KEY DCTC(0x100, 64)
#define DCTC_MTU DCTC(0x145, 3)

#define MKC(offset, width) FIELD(0x80 + (offset), width)
#define MKC_FREE MKC(0x1, 1)
#define MKC_A MKC(0x11, 1)
#define MKC_RW MKC(0x12, 1)
#define MKC_RR MKC(0x13, 1)
#define MKC_LW MKC(0x14, 1)
#define MKC_ACCESS_MODE MKC(0x16, 2)
#define MKC_MKEY_7_0 MKC(0x38, 8)
#define MKC_EN_RINVAL MKC(0x67, 1)
#define MKC_PD MKC(0x68, 24)
#define MKC_START_ADDR MKC(0x80, 64)
#define MKC_LEN MKC(0xc0, 64)
#define MKEY_UMEM_ID FIELD(0x320, 32)
#define MKEY_UMEM_OFFSET FIELD(0x340, 64)
#define MKEY_LIST_AT (0x880 / 8)

enum firmware_opcode {
	QUERY_HCA_CAP = 0x100,
	CREATE_MKEY = 0x200,
	CREATE_CQ = 0x400,
	CREATE_QP = 0x500,
	RST2INIT_QP = 0x502,
	INIT2RTR_QP = 0x503,
	RTR2RTS_QP = 0x504,
	RTS2RTS_QP = 0x505,
	TO_ERR_QP = 0x507,
	TO_RST_QP = 0x50a,
	QUERY_QP = 0x50b,
	INIT2INIT_QP = 0x50e,
	CREATE_DCT = 0x710,
	DRAIN_DCT = 0x712,
	QUERY_HCA_VPORT_CONTEXT = 0x762,
	QUERY_LAG = 0x842,
	CREATE_RMP = 0x90c,
};

enum firmware_status {
	STATUS_OK = 0x0,
	STATUS_BAD_OP = 0x2,
	STATUS_BAD_PARAM = 0x3,
	STATUS_BAD_RESOURCE = 0x5,
	STATUS_NO_RESOURCES = 0xf,
	STATUS_BAD_QP_STATE = 0x10,
	STATUS_BAD_INPUT_LENGTH = 0x50,
};

#define COMMAND_DWORDS 1100

struct firmware_command {
	struct object *context;
	struct object *object; /* the one that it creates, modifies or queries */
	size_t length;
	uint32_t in[COMMAND_DWORDS];
	uint32_t out[COMMAND_DWORDS];
};

/* A field is either 64 bits wide, or within one 32-bit word. */
static inline uint64_t field_get(const struct firmware_command *command, struct field field)
{
	const uint32_t *word = &command->in[field.offset / 32];

	if (field.width == 64)
		return (uint64_t)be32toh(word[0]) << 32 | be32toh(word[1]);
	return be32toh(*word) >> (32 - field.offset % 32 - field.width) &
	       ((1ULL << field.width) - 1);
}

static inline void field_set(struct firmware_command *command, struct field field, uint32_t value)
{
	command->out[field.offset / 32] |= htobe32(value << (32 - field.offset % 32 - field.width));
}

/*
 * Writes a status and a syndrome, and returns false. Real syndromes are not published, so the
 * model's is the command's opcode above the bit offset of the field at fault.
 */
bool firmware_refuse(struct firmware_command *command, enum firmware_status status,
		     struct field culprit);
/* Finds the object that a field names, and makes the command's object hold it; or refuses. */
struct object *firmware_use(struct firmware_command *command, enum kind kind, struct field field);
/* Finds `size` bytes in a umem, or refuses. */
bool firmware_place(struct firmware_command *command, struct field id, struct field offset,
		    uint64_t size, uint64_t *address);

/* Each returns false after firmware_refuse(). */
bool firmware_general(struct firmware_command *command);
bool firmware_create(struct firmware_command *command);
bool firmware_create_qp(struct firmware_command *command);
bool firmware_create_dct(struct firmware_command *command);
bool firmware_modify_qp(struct firmware_command *command);
