/* SPDX-License-Identifier: MIT */
/*
 * The uses of the probes. Each returns them attached, or NULL; either way `messages` gains
 * the lines of probes_load(), for the user.
 */
#pragma once

#include <sys/types.h>

#include "events.h"
#include "loader.h"
#include "packets.h"
#include "sockets.h"

struct trace_request {
	const struct probe_choice *choices; /* the owners to show; with none, all */
	size_t choice_count;
	bool data_path;
	bool drops;
	size_t ring_size;
};

/* The records are those of events.h. */
struct probes *probes_trace(const struct trace_request *request, struct buf *messages);

/* Each record is a struct probe_packet. `device` is an index. */
struct probes *probes_capture_loopback(uint32_t device, uint32_t snap_length, size_t ring_size,
				       struct buf *messages);

/* Each record is a struct probe_mad. `device` may be PROBE_ANY_DEVICE. */
struct probes *probes_capture_mads(uint32_t device, size_t ring_size, struct buf *messages);

/* This map takes a struct probe_qp_key to a struct probe_qp_bytes. The reader removes dead QPs. */
#define BYTES_MAP "bytes"
struct probes *probes_count_bytes(struct buf *messages);

/*
 * Gives SMC sockets to the threads that this process traces with ptrace(2), on x86-64. Each record
 * is a struct probe_socket_event.
 */
struct probes *probes_switch_sockets(bool require_rdma, struct buf *messages);
