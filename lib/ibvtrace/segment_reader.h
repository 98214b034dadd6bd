/* SPDX-License-Identifier: MIT */
/*
 * Reading a segment. Its writer may be running, and may be hostile: root reads the segments of any
 * user. So every offset is checked, and every value is copied before it is checked.
 */
#pragma once

#include <sys/types.h>

#include "segment.h"

struct segment_view {
	struct segment_header *header;
	size_t size;
	bool mapped; /* by segment_map(), and so still changing */
	/*
	 * Its file, if that has no seal. Its owner could then end a reader of the mapping with
	 * SIGBUS.
	 */
	bool can_shrink;
	int file;
};

/*
 * These return 0 or a negative errno: -ENOENT if there is no segment, -EPROTONOSUPPORT for a newer
 * format, -EBADMSG for what is not a segment, -EACCES, -ESRCH.
 */
int segment_map(struct segment_view *view, int fd, bool writable);
int segment_open_process(struct segment_view *view, pid_t pid);
/* Quicker, since it does not search the mappings, but it misses a segment whose file is closed. */
int segment_open_descriptor(struct segment_view *view, pid_t pid);
/* A copy, or the front of one, which must be aligned to SEGMENT_ALIGN and outlive the view. */
int segment_wrap(struct segment_view *view, void *bytes, size_t size);
void segment_close(struct segment_view *view);

/* Whether a line of /proc/PID/maps, or the target of a descriptor's link, may name a segment. */
bool is_segment_path(const char *text, size_t length);

/* Walks one list, newest block first. */
struct block_walk {
	const struct segment_view *view;
	uint32_t next;
	uint32_t offset; /* of the block just returned */
	uint32_t size;
	bool broken; /* the list ended at a bad offset */
};

struct block_walk segment_walk(const struct segment_view *view, enum block_type type);
/* Returns the next block, in use or not, of which at least `size` bytes can be read. */
void *segment_next(struct block_walk *walk, size_t size);

/* Copies the next live state that is in use. */
bool segment_next_live_state(struct block_walk *walk, struct live_state *live);

/* Copies the slot of request `number`. Returns false unless it is there and outstanding. */
bool segment_slot(const struct segment_view *view, const struct work_queue *queue, uint64_t number,
		  struct slot *slot);

/* For a process on this host, the rate of its clock is measured up to now. */
struct clock_map segment_clock(const struct segment_view *view);

/* What a monitor shows of one QP. Reads count as sent requests, but as bytes of their own. */
struct qp_counters {
	char device[64];
	uint32_t qp_num;

	bool traffic_known; /* false if the program drives the queues itself */
	uint64_t sent_requests;
	uint64_t sent_bytes;
	uint64_t read_bytes;
	/* What the peer writes or reads with no completion is not seen. */
	uint64_t received_requests;
	uint64_t received_bytes;
	uint64_t error_completions;

	bool sends_known;
	uint64_t outstanding_sends; /* an unsignaled one counts until a later one completes */
	uint32_t send_depth;	    /* 0 if unknown */
	bool oldest_send_known;	    /* false too if no signaled send is outstanding */
	uint64_t oldest_send_ns;    /* the age of the oldest signaled one */

	bool receives_known; /* false too with an SRQ */
	uint64_t outstanding_receives;
	uint32_t receive_depth;
};

/* Calls `visit` for each QP of a running process. Returns false if the segment is corrupt. */
bool segment_visit_qps(const struct segment_view *view,
		       void (*visit)(const struct qp_counters *qp, void *context), void *context);
