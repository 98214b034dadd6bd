/* SPDX-License-Identifier: MIT */
/* A running process whose segment we read. As a feed, it yields the record of its own end. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "listener.h"
#include "ring_feed.h"

struct tracee {
	struct feed feed;
	struct link link;
	struct merge *merge;
	struct segment_view view;
	struct heartbeat *heartbeat; /* NULL if it is only watched */
	int error;		     /* why its segment cannot be used, or 0 */
	const struct clock_map *clock;
	pid_t pid;
	int pidfd; /* -1 if there is none */

	struct ring_feed *rings;
	uint32_t newest_ring; /* its offset */
	uint64_t dropped_data;
	uint64_t dropped_other;

	struct map empty_polls;	    /* by CQ, to the count last sampled */
	empty_polls_event *samples; /* taken, but not yet handed on */
	size_t sample_count;
	uint64_t waits_sought_at;
	uint64_t first_sampled_at;
	uint64_t tcp_due;
	bool stopped;

	uint64_t alive_at; /* the last time that it was seen running */
	bool ended;
	bool done; /* all has been handed on */
	process_exit_event end;
};

/*
 * Takes the offer's descriptor. Any thread may call this. With an `error`, just free() the result.
 */
struct tracee *tracee_new(const struct offer *offer);
/* Takes over a segment that is only read, so that its process never waits for us. */
struct tracee *tracee_watch(pid_t pid, struct segment_view *view);
/* `clocks` is indexed by tick source. */
void tracee_join(struct tracee *tracee, struct merge *merge, const struct clock_map *clocks);
void tracee_free(struct tracee *tracee);

/* Adds any new rings to the merge. */
void tracee_add_rings(struct tracee *tracee);
/* Hands on the count of what was dropped, ahead of the records among which the holes are. */
void tracee_report_drops(struct tracee *tracee);

void tracee_end(struct tracee *tracee, enum ending how, int code);
void tracee_end_with_status(struct tracee *tracee, int wait_status);
/* For a process that is not our child. */
void tracee_end_if_gone(struct tracee *tracee);

/* Empty polls leave no records, so they are sampled, and handed on once the merge has caught up. */
void tracee_sample(struct tracee *tracee);
void tracee_report_samples(struct tracee *tracee, uint64_t time, bool interrupted);
