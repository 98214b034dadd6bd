/* SPDX-License-Identifier: MIT */
/* The peer: an LTTng-UST tracepoint with the main fields of a request, in the posting thread. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "post_tracepoint.h"

#if !defined(POST_TRACEPOINT_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define POST_TRACEPOINT_H

#include <infiniband/verbs.h>
#include <lttng/tracepoint.h>

// clang-format off
LTTNG_UST_TRACEPOINT_EVENT(bench, post_send,
	LTTNG_UST_TP_ARGS(const struct ibv_qp *, qp, const struct ibv_send_wr *, wr),
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_integer(uint32_t, qp_num, qp->qp_num)
		lttng_ust_field_integer(uint64_t, wr_id, wr->wr_id)
		lttng_ust_field_integer(uint32_t, opcode, wr->opcode)
		lttng_ust_field_integer(uint32_t, send_flags, wr->send_flags)
		lttng_ust_field_integer(int32_t, num_sge, wr->num_sge)
		lttng_ust_field_integer(uint64_t, addr, wr->sg_list->addr)
		lttng_ust_field_integer(uint32_t, length, wr->sg_list->length)
		lttng_ust_field_integer(uint32_t, lkey, wr->sg_list->lkey)
		lttng_ust_field_integer(uint64_t, remote_addr, wr->wr.rdma.remote_addr)
		lttng_ust_field_integer(uint32_t, rkey, wr->wr.rdma.rkey)))
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
