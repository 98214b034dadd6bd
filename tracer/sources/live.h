/* SPDX-License-Identifier: MIT */
/* The recorder: runs CMD, and hands the records of all its processes to a sink, in time order. */
#pragma once

#include "epoch.h"
#include "host/proc.h"
#include "merge.h"
#include "options.h"

struct live_result {
	bool started; /* CMD could be run */
	int wait_status;
	unsigned int traced;   /* processes */
	unsigned int untraced; /* those that may have made RDMA calls unseen */
};

/*
 * Returns when CMD and all that it started have ended, so a helper process must not be our child.
 * With no CMD, it runs until a signal. `extra` is another feed to merge in, or NULL.
 */
struct live_result live_run(const struct options *options, struct sink *sink, struct feed *extra);

/* Returns when processes that run under `ibvtrace flight` have ended, or at a signal. */
struct live_result live_follow(const struct options *options, struct sink *sink,
			       const struct pid_list *processes);
