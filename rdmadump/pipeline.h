/* SPDX-License-Identifier: MIT */
/* What becomes of each frame, from a file or live: analysis, selection, printing and writing. */
#pragma once

#include "capfile/reader.h"
#include "filter/filter.h"
#include "options.h"
#include "owners.h"
#include "print/print.h"
#include "savefile.h"

struct pipeline {
	const struct options *options;
	const struct filter *filter;
	struct owners *owners;	   /* or NULL */
	struct savefile *savefile; /* or NULL */

	uint64_t frames;
	uint64_t packets; /* of RDMA */
	uint64_t selected;
	uint64_t without_direction;
	bool done; /* enough has been selected, or there is nowhere to put more */
	bool failed;

	struct flows *flows;
	struct printer printer;
	bool shows_mpa;
	const struct frame *frame; /* the one being added */
	bool keep;		   /* it is to be written */
	struct buf comment;	   /* its owners */
};

/* The caller has set the first four members, and zeroed the rest. */
void pipeline_start(struct pipeline *pipeline);
/* The frame is cut to the snap length, and may be given a comment. */
void pipeline_add(struct pipeline *pipeline, struct frame *frame,
		  const struct capfile_interface *interface);
/* Called before waiting for input, so that output never lingers. */
void pipeline_flush(struct pipeline *pipeline);
/* In a live capture, no frame is waiting at this time. */
void pipeline_idle(struct pipeline *pipeline, uint64_t time);
/* Prints the connections and closes the file. Returns whether all output succeeded. */
bool pipeline_finish(struct pipeline *pipeline);
