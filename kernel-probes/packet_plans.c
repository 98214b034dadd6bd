// SPDX-License-Identifier: MIT
#include "plans.h"

#include "base/count.h"

struct probes *probes_start(const struct probe_plan *plan, struct buf *messages)
{
	struct probes *probes = probes_load(plan, messages);

	if (!probes || probes_attach(probes, messages))
		return probes;
	probes_close(probes);
	return NULL;
}

struct probes *probes_capture_loopback(uint32_t device, uint32_t snap_length, size_t ring_size,
				       struct buf *messages)
{
	static const struct feature feature = {
		.module = "rdma_rxe",
		.hooks = { { "receive", "rxe_rcv" } },
		.is_exact = true,
		.is_essential = true,
	};
	struct probe_capture_settings settings = { device, snap_length };

	return probes_start(&(struct probe_plan){ IMAGE_LOOPBACK, &feature, 1, &settings,
						  sizeof(settings), ring_size },
			    messages);
}

struct probes *probes_capture_mads(uint32_t device, size_t ring_size, struct buf *messages)
{
	static const struct feature features[] = {
		{ "received MADs",
		  "ib_core",
		  { { "receive", "ib_mad_recv_done_handler" } },
		  .is_essential = true },
		{ "the destinations of sent MADs",
		  "ib_core",
		  { { "create_ah", "_rdma_create_ah" } } },
		{ "sent MADs",
		  "ib_core",
		  { { "send", "ib_mad_ib_send_mad" },
		    { "send_late", "ib_mad_send_done_resend" } } },
	};
	struct probe_capture_settings settings = { device };

	return probes_start(&(struct probe_plan){ IMAGE_MAD, features, COUNT(features), &settings,
						  sizeof(settings), ring_size },
			    messages);
}

struct probes *probes_count_bytes(struct buf *messages)
{
	static const struct feature feature = {
		.module = "rdma_rxe",
		.hooks = { { "send", "rxe_xmit_packet" },
			   { "request", "rxe_resp_queue_pkt" },
			   { "response", "rxe_comp_queue_pkt" } },
		.is_essential = true,
	};

	return probes_start(&(struct probe_plan){ IMAGE_BYTES, &feature, 1 }, messages);
}
