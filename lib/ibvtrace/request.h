/* SPDX-License-Identifier: MIT */
/* Work requests and completions as every provider gives them, whatever the vendor's own form. */
#pragma once

#include <endian.h>
#include <string.h>

#include "record.h"
#include "semantics.h"

/* A send's record has `extras` only if it has one of these parts. */
#define RARE_PARTS (HAS_COMPARE_ADD | HAS_DATAGRAM | HAS_XRC | HAS_BIND | HAS_TSO)

/* A send or a receive, however it was posted. A receive ends before `opcode`. */
struct request {
	uint64_t wr_id;
	const struct ibv_sge *sges;
	uint64_t length;
	uint32_t sge_count; /* how many of `sges` can be read */
	int32_t num_sge;    /* how many the program says that there are */
	uint32_t parts;	    /* the `present` bits of what is known */
	bool wr_api;

	uint32_t opcode;
	uint32_t send_flags;
	uint32_t rkey;
	uint32_t immediate; /* imm_data in host order, or invalidate_rkey */
	uint64_t remote_addr;
	struct send_extras extras;
};

/* A completion, however it was found. Only the members that `parts` names are read. */
struct completion {
	uint64_t wr_id;
	uint32_t parts;
	enum queue_side side; /* QUEUE_UNKNOWN if a failure does not tell */
	uint32_t status;
	uint32_t opcode;
	uint32_t byte_len;
	uint32_t wc_flags;
	uint32_t immediate; /* imm_data in host order, or invalidated_rkey */
	uint32_t src_qp;
	uint32_t slid;
	uint32_t vendor_err;
	uint32_t qp_num;
};

/*
 * Writes two adjacent 32-bit fields with one store. Publishing is bound by its stores, of which
 * many CPUs make one in a cycle.
 */
static inline void store_pair(void *first, uint32_t one, uint32_t other)
{
	uint64_t pair = htole64(htole32(one) | (uint64_t)htole32(other) << 32);

	/* The compiler would split it again. */
	__asm__("" : "+r"(pair));
	memcpy(first, &pair, sizeof(pair));
}

#define STORE_PAIR(place, first, one, second, other)                                          \
	do {                                                                                  \
		_Static_assert(sizeof((place)->first) == 4 && sizeof((place)->second) == 4 && \
				       offsetof(typeof(*(place)), second) ==                  \
					       offsetof(typeof(*(place)), first) + 4,         \
			       "two adjacent 32-bit fields");                                 \
		store_pair(&(place)->first, one, other);                                      \
	} while (0)

/* Writes the fields of a send's record from `opcode` on. */
static inline __attribute__((always_inline)) void
write_send(ibv_post_send_event *send, const struct request *request, bool rare)
{
	send->opcode = (int32_t)request->opcode;
	send->wr_id = request->wr_id;
	send->length = request->length;
	STORE_PAIR(send, send_flags, request->send_flags, rkey, request->rkey);
	send->remote_addr = request->remote_addr;
	STORE_PAIR(send, imm_data, request->parts & HAS_IMM ? request->immediate : 0,
		   invalidate_rkey, request->parts & HAS_INVALIDATE ? request->immediate : 0);
	if (rare)
		memcpy((char *)send + COMMON_SEND, &request->extras, sizeof(request->extras));
}

/* Writes the fields of a completion's record that do not depend on its request. */
static inline __attribute__((always_inline)) void
write_completion(completion_event *event, const struct completion *completion, uint32_t parts)
{
	bool received = parts & HAS_OPCODE && completion->side == QUEUE_RECV;

	event->head.present = parts;
	event->wr_id = completion->wr_id;
	STORE_PAIR(event, status, completion->status, opcode,
		   parts & HAS_OPCODE ? completion->opcode : 0);
	STORE_PAIR(event, byte_len, parts & HAS_BYTE_LEN ? completion->byte_len : 0, wc_flags,
		   received ? completion->wc_flags : 0);
	event->imm_data = parts & HAS_IMM ? completion->immediate : 0;
	event->invalidated_rkey = parts & HAS_INVALIDATE ? completion->immediate : 0;
	event->src_qp = parts & HAS_DATAGRAM ? completion->src_qp : 0;
	event->vendor_err = parts & HAS_VENDOR_ERR ? completion->vendor_err : 0;
	STORE_PAIR(event, qp_num, completion->qp_num, queue, completion->side);
	event->slid = parts & HAS_SLID ? completion->slid : 0;
}
