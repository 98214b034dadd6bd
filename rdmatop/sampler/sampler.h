/* SPDX-License-Identifier: MIT */
/* Takes snapshots, each with its rates and growth worked out against the one before. */
#pragma once

#include "snapshot.h"

struct filter {
	const char *device; /* or NULL */
	pid_t *pids;
	size_t pid_count;
	const char *
		*names; /* of processes or modules; an owner needs one of these or of the pids */
	size_t name_count;
	bool has_user;
	uid_t user;
};

struct sampler;

/* The devices, without their objects. Returns 0 or an error for rdmares_strerror(). */
int sampler_read_devices(struct rdmares *res);

struct sampler *sampler_new(const struct filter *filter, uint64_t interval_ns, bool may_probe);
void sampler_free(struct sampler *sampler);

/*
 * Sleeps until the next sample is due, which the first is at once, and takes it. Returns 0 and a
 * snapshot for the caller to release, or an error for rdmares_strerror().
 */
int sampler_next(struct sampler *sampler, struct snapshot **snapshot);
