/* SPDX-License-Identifier: MIT */
/* Sources of exact per-QP counters, which netlink lacks. sources.c lists them, the best first. */
#pragma once

#include "snapshot.h"

struct source {
	const char *name;
	/* Returns the state for the other two, or NULL if this host or user cannot use it. */
	void *(*open)(void);
	/* Calls source_claim() for each QP that it knows, and fills in what it can. */
	void (*collect)(void *state, struct snapshot *snapshot);
	void (*close)(void *state);
	bool must_watch; /* it counts only from when it is opened, and that has a cost */
	/* Before the objects are grouped, adds the QPs that netlink lacks. Optional. */
	void (*add_qps)(void *state, struct snapshot *snapshot);
};

extern const struct source ibvtrace_source;
extern const struct source probes_source;

/* Whether root would see more on this host. */
bool probes_source_lacks_privilege(void);

/* A QP's counters, all unknown; NULL if a better source has them. */
struct exact_counters *source_claim(const struct source *source, struct snapshot *snapshot,
				    const struct rdmares_object *qp);

struct sources;

struct sources *sources_open(bool may_watch);
void sources_add_qps(struct sources *sources, struct snapshot *snapshot);
void sources_collect(struct sources *sources, struct snapshot *snapshot);
void sources_close(struct sources *sources);
