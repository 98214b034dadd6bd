/* SPDX-License-Identifier: MIT */
/* The parts that every line of ibvtrace's JSON has. */
#pragma once

#include "findings/finding.h"
#include "model/model.h"

/* Opens a line. Ids of 0 are written as null. */
void json_line(struct buf *out, const char *event, uint64_t time, const char *host, uint32_t pid,
	       uint32_t tid);

struct histogram;

/* The percentiles, if there are any values. */
void json_latencies(struct buf *out, const struct histogram *latency);
void json_call_site(struct buf *out, const char *key, const struct process *process,
		    struct place place);
