/* SPDX-License-Identifier: MIT */
/* What the sources that read kernel probes share: all but the making of a frame. */
#pragma once

#include "kernel-probes/plans.h"
#include "source.h"

struct probed_source;

/* Sets a frame's data, lengths and direction from a record, and returns its monotonic time. */
typedef uint64_t frame_maker(struct probed_source *source, const void *record, struct frame *frame);

/* The first member of each such source, which is one allocation. */
struct probed_source {
	struct source source;
	struct probes *probes;
	frame_maker *make_frame;
	uint64_t delivered;

	/* During a read. */
	frame_handler *handler;
	void *context;
	uint64_t boot_time;
	unsigned int batch;
};

/*
 * Allocates a source of `size` bytes around probes that have just been started, and says their
 * `messages`. If there are no probes, it returns NULL and leaves the messages as the error.
 */
void *probed_source_new(size_t size, struct probes *probes, frame_maker *make_frame,
			struct buf *messages);
