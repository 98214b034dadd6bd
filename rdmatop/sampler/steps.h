/* SPDX-License-Identifier: MIT */
/* The steps of a sample. Each fills its part of `now`; `before` is NULL for the first sample. */
#pragma once

#include "sampler.h"

bool filter_has_device(const struct filter *filter, const struct rdmares_device *device);

/* without_netlink.c. The first returns false if there is no device. */
bool read_devices_from_sysfs(struct rdmares *res);
void find_contexts_in_proc(struct rdmares *res);

/* Adds a process's object that netlink does not list. The table must be sorted afterwards. */
struct rdmares_object *add_unlisted(struct rdmares *res, enum rdmares_kind kind, uint32_t device,
				    uint32_t id, pid_t pid);

/* Marks the processes that may have more QPs than are shown. It follows the sources. */
void find_hidden_qps(struct snapshot *now, const struct snapshot *before);

void sample_ports(struct snapshot *now, const struct snapshot *before, const struct filter *filter);

/* Lists the SMC connections, and finds their processes. It precedes sample_owners(). */
void sample_smc(struct snapshot *now, const struct filter *filter);

/* Groups the objects by owner. `serial` counts the owners seen so far. */
void sample_owners(struct snapshot *now, const struct snapshot *before, const struct filter *filter,
		   uint64_t *serial);

/* Makes `qps`, with all traffic unknown, and joins each QP to its CM id and its local peer. */
void sample_qps(struct snapshot *now, const struct snapshot *before);

/* Groups the connections by peer, and counts those that were lost. It follows sample_qps(). */
void sample_connections(struct snapshot *now, const struct snapshot *before);

/* Works out each QP's rates and each owner's sums. It needs all of the above. */
void sample_traffic(struct snapshot *now, const struct snapshot *before);

/* The same QP in an earlier snapshot, or NULL. */
const struct rdmares_object *earlier_qp(const struct snapshot *before,
					const struct rdmares_object *qp);
