/* SPDX-License-Identifier: MIT */
/* The members of the line. json-c has a file of its own, as its names clash with lib/text's. */
#pragma once

#include "text/buf.h"

static const char *const texts[][2] = {
	{ "event", "ibv_post_send" }, { "time", "1798173313.387320615" },
	{ "host", "node12" },	      { "qp", "qp1" },
	{ "opcode", "RDMA_WRITE" },   { "wr_id", "0x1" },
	{ "send_flags", "SIGNALED" }, { "remote_addr", "0x556c7e875000" },
};
static const char *const numbers[] = {
	"pid", "tid", "number", "queued", "length", "rkey", "qp_num"
};

void with_json_c(struct buf *out, unsigned int line);
