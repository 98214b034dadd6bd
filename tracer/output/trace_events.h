/* SPDX-License-Identifier: MIT */
/* Writing the events of a Trace Event file, within a window of time. */
#pragma once

#include "model/model.h"
#include "options.h"

struct trace_file {
	const struct options *options;
	struct buf out;
	int fd;
	int error;
	uint64_t origin; /* the time of the first record */
	uint64_t from;
	uint64_t to;
	uint64_t last_id;  /* of a request or an arrow */
	struct map pids;   /* by process id, to the pid that it is shown with */
	struct map taken;  /* those pids */
	struct map tracks; /* that have been named */
};

/* Exits if the file cannot be written. */
void trace_file_open(struct trace_file *file, const struct options *options);
void trace_file_start(struct trace_file *file, uint64_t origin);
/* Returns false, having said why, if not all was written. */
bool trace_file_close(struct trace_file *file);

/* Cuts a span to the window. Returns false if nothing is left of it. */
bool trace_clip(const struct trace_file *file, uint64_t *start, uint64_t *end);

static inline bool trace_shows(const struct trace_file *file, uint64_t time)
{
	return time >= file->from && time <= file->to;
}

/*
 * Opens an event, to which the caller adds members in `file->out`. A tid of 0 is the main thread.
 */
void trace_event(struct trace_file *file, const char *phase, const char *category, const char *name,
		 const struct process *process, uint32_t tid, uint64_t time);
void trace_duration(struct trace_file *file, uint64_t ns);
void trace_event_end(struct trace_file *file);

/* Names a track that is no thread, unless that has been done. */
void trace_name_track(struct trace_file *file, const struct process *process, uint32_t tid,
		      const char *name);
