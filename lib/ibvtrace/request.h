/* Work requests and completions as every provider gives them, whatever the vendor's own form. */
#pragma once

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
