/* SPDX-License-Identifier: MIT */
/* The constants and small types that the schema is written in. All are part of stored formats. */
#pragma once

#include <stdint.h>

/* Objects are numbered from 1 within their process and kind, and named "qp1". 0 is NULL. */
enum kind {
	KIND_NONE,
	KIND_CONTEXT,
	KIND_PD,
	KIND_MR,
	KIND_MW,
	KIND_DM,
	KIND_TD,
	KIND_XRCD,
	KIND_CHANNEL,
	KIND_CQ,
	KIND_QP,
	KIND_SRQ,
	KIND_WQ,
	KIND_IND_TABLE,
	KIND_AH,
	KIND_FLOW,
	KIND_ACTION,
	KIND_COUNTERS,
	KIND_CM_CHANNEL,
	KIND_CM_ID,
	KIND_COUNT,
};

enum returns {
	RETURNS_NOT_A_CALL,
	RETURNS_NOTHING,
	RETURNS_NUMBER,
	RETURNS_POINTER,
};

enum event_class {
	/* What -e selects. */
	CLASS_DEVICE = 1 << 0,
	CLASS_MEMORY = 1 << 1,
	CLASS_CQ = 1 << 2,
	CLASS_QP = 1 << 3,
	CLASS_SRQ = 1 << 4,
	CLASS_ADDRESS = 1 << 5,
	CLASS_MCAST = 1 << 6,
	CLASS_FLOW = 1 << 7,
	CLASS_SEND = 1 << 8,
	CLASS_RECV = 1 << 9,
	CLASS_COMPLETION = 1 << 10,
	CLASS_EVENT = 1 << 11,
	CLASS_CM = 1 << 12,
	CLASS_RSOCKET = 1 << 13,
	CLASS_UMAD = 1 << 14,
	CLASS_VENDOR = 1 << 15,
	CLASS_QUERY = 1 << 16,
	CLASS_FACT = 1 << 17,
	CLASS_KERNEL = 1 << 18,

	/* Traits. */
	CLASS_WAITS = 1 << 24,	 /* may block for as long as it likes */
	CLASS_OPAQUE = 1 << 25,	 /* calls beneath it are on an unfinished context, and not traced */
	CLASS_ALIASED = 1 << 26, /* implemented by a call like it, which is not shown again */
	CLASS_ADOPTED = 1 << 27, /* no call: an object that was first seen in use */
	CLASS_FOREIGN = 1 << 28, /* the object is shared with another process */
	CLASS_OPTIONAL = 1 << 29, /* libraries call it to learn whether the device has it */
	CLASS_FIRMWARE = 1 << 30, /* decoded from a DEVX command, which the firmware alone checks */
};

/* Bits of a record's `present`. QP attributes use the bits of their mask, and those from 26. */
enum present {
	HAS_ATTRIBUTES = 1 << 0,
	HAS_ADDR = 1 << 1,
	HAS_SOURCE = 1 << 2,
	HAS_OFFSET = 1 << 3,
	HAS_IOVA = 1 << 4,
	HAS_ACCESS = 1 << 5,
	HAS_DESCRIPTOR = 1 << 6,
	HAS_HANDLE = 1 << 7,
	HAS_CONTEXT = 1 << 8,
	HAS_LISTENER = 1 << 9,
	HAS_CONNECTION = 1 << 10,
	HAS_GID_TYPE = 1 << 11,
	HAS_DATAGRAM = 1 << 12,
	HAS_QP_NUM = 1 << 13,
	HAS_UMEM = 1 << 14,
	HAS_DC_KEY = 1 << 20,
	HAS_NEW_QP_NUM = 1 << 26,
	HAS_GRH = 1 << 29,
	HAS_ALT_GRH = 1 << 30,

	/* Work requests and completions, with HAS_DATAGRAM, HAS_QP_NUM and HAS_DC_KEY. */
	HAS_NUMBER = 1 << 0,
	HAS_QUEUED = 1 << 1,
	HAS_RKEY = 1 << 2,
	HAS_REMOTE_ADDR = 1 << 3,
	HAS_IMM = 1 << 4,
	HAS_INVALIDATE = 1 << 5,
	HAS_COMPARE_ADD = 1 << 6,
	HAS_SWAP = 1 << 7,
	HAS_XRC = 1 << 8,
	HAS_BIND = 1 << 9,
	HAS_TSO = 1 << 10,
	HAS_OPCODE = 1 << 14,
	HAS_BYTE_LEN = 1 << 15,
	HAS_VENDOR_ERR = 1 << 16,
	HAS_SLID = 1 << 17,
	HAS_LATENCY = 1 << 18,
	HAS_LENGTH = 1 << 19,
	LACKS_QKEY = 1 << 21, /* its destination is a DC target */

	/* Asynchronous events. */
	HAS_QP = 1 << 0,
	HAS_CQ = 1 << 1,
	HAS_SRQ = 1 << 2,
	HAS_WQ = 1 << 3,
	HAS_PORT = 1 << 4,

	/* Facts. */
	HAS_RANK = 1 << 0,
	HAS_UNMAPPED = 1 << 0,
	HAS_INACCESSIBLE = 1 << 1,
	HAS_READ_ONLY = 1 << 2,
	HAS_DEVICE_MEMORY = 1 << 3,
	HAS_MAPPINGS = 1 << 4,
	HAS_KERNEL_VIEW = 1 << 1, /* of a process: only the kernel's probes see it */
	HAS_REQUESTS = 1 << 2,	  /* and they see its posts and completions */

	/* Dropped packets, with HAS_DATAGRAM and HAS_QP_NUM. */
	HAS_PACKET = 1 << 0,
	HAS_EXPECTED = 1 << 1,
};

/* The bits of `present` that a program's own attribute mask may set. */
#define PROGRAM_MASK (HAS_NEW_QP_NUM - 1)

/* In any record: --inject changed its outcome. */
#define IS_INJECTED (1U << 27)

/*
 * In a request or completion: it was read from a queue that the program drives itself. Its time is
 * when it was read, it has no call site, and its wr_id is the index of its WQE. In a call: the
 * program gets the memory of queues, and a direct_queue event follows for each.
 */
#define IS_DIRECT (1U << 28)

/*
 * In a record of CLASS_KERNEL: its process is traced from within too, and has told of its objects.
 */
#define IS_ALREADY_KNOWN (1U << 31)

/* Kernel modules own objects too, and are given pids that no process can have. */
#define FIRST_MODULE_PID 0x40000000U

/* What only the kernel's verbs have. */
enum {
	KERNEL_QPT_SMI = 0,
	KERNEL_QPT_GSI = 1,
	KERNEL_REG_MR = 0x20,		  /* the opcode of a request, and of its completion */
	KERNEL_RDMA_READ_WITH_INV = 0x40, /* the kernel's own number is verbs' DRIVER1 */
};

/* Requests that only mlx5 has. */
enum {
	VENDOR_WR_NOP = 0x50,
	VENDOR_WR_UMR, /* changes what a memory key maps */
	VENDOR_WR_MEMCPY,
	VENDOR_WR_MASKED_CMP_AND_SWP, /* these two work on 4 bytes or 8 */
	VENDOR_WR_MASKED_FETCH_AND_ADD,
};

/* How much is seen of a queue that the program drives itself. */
enum visibility {
	VISIBILITY_FOLLOWED,	  /* every entry, since UCX's progress call is hooked */
	VISIBILITY_SAMPLED,	  /* what its ring holds at its end, or in a snapshot */
	VISIBILITY_DEVICE_MEMORY, /* nothing, as the ring is not in the host's memory */
	VISIBILITY_COMPRESSED,	  /* of a CQ: nothing from its first compressed entry on */
	VISIBILITY_UNDECODED,	  /* nothing, as the format of its entries is not known */
};

enum drop {
	DROP_BAD_ICRC,
	DROP_WRONG_QKEY,
	DROP_WRONG_PKEY,
	DROP_NO_SUCH_QP,
	DROP_QP_NOT_READY,
	DROP_NO_RECEIVE_POSTED,
	DROP_RECEIVE_TOO_SMALL,
};

enum queue_side {
	QUEUE_UNKNOWN,
	QUEUE_SEND,
	QUEUE_RECV,
};

/* When a buffer was found to have changed. */
enum buffer_moment {
	BUFFER_BEFORE_COMPLETION,
	BUFFER_WHILE_POSTED,
	BUFFER_BEYOND_MESSAGE,
};

enum ending {
	ENDING_UNKNOWN, /* not through exit(), and it was not our child */
	ENDING_EXIT,
	ENDING_SIGNAL,
	ENDING_EXEC,
	ENDING_RUNNING, /* the trace ends, but the process does not */
};

enum loss {
	LOSS_DATA_PATH, /* requests and completions only: every object is still known */
	LOSS_DROPPED,
	LOSS_OVERWRITTEN,
	LOSS_CORRUPT,
	LOSS_LTTNG,
	LOSS_KERNEL,
	LOSS_HISTORY, /* old records, but objects and outstanding requests were kept */
};

/* An option of rdma_set_option() or rsetsockopt(), whose meaning depends on its level. */
#define LEVELLED_OPTION(level, name) \
	((int32_t)(((level) == 0x10000 ? 0x7fff : (level)&0x7fff) << 16 | ((name)&0xffff)))

struct gid {
	uint8_t raw[16];
};

/* The family is 0 when there is no address. IPv4 takes the first four bytes; AF_IB holds a GID. */
struct net_address {
	uint16_t family;
	uint16_t port;
	uint8_t bytes[16];
};

struct sge {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};
