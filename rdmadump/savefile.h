/* SPDX-License-Identifier: MIT */
/* The file of -w, or the series of files that it rotates through. */
#pragma once

#include "capfile/interface.h"
#include "options.h"

struct savefile;

/* Whoever feeds the file knows its interfaces' totals so far. */
struct statistics_source {
	struct capfile_statistics (*get)(void *context, uint32_t interface);
	void *context;
};

/* Exits if the file cannot be made. Later files can be made even once privileges are dropped. */
struct savefile *savefile_open(const struct options *options, struct statistics_source source,
			       uint64_t time);

/*
 * Each returns 0, or a negative errno that has been reported unless it is EPIPE. Declaring an
 * interface ahead of its frames puts it in every file, even if it has none.
 */
int savefile_declare(struct savefile *savefile, uint32_t index,
		     const struct capfile_interface *interface);
int savefile_write(struct savefile *savefile, const struct frame *frame,
		   const struct capfile_interface *interface);
/*
 * Starts the next file if -G says that it is time. Gives -EPIPE after the last one that -W allows.
 */
int savefile_follow_clock(struct savefile *savefile, uint64_t time);
int savefile_flush(struct savefile *savefile);
int savefile_close(struct savefile *savefile);
