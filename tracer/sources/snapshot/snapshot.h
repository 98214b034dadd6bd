/* SPDX-License-Identifier: MIT */
/* A flight recorder's segment, copied out of a running process or a file, as a source. */
#pragma once

#include <sys/types.h>

#include "../source.h"
#include "host/proc.h"
#include "ibvtrace/segment_reader.h"
#include "text/buf.h"

#define SNAPSHOT_SUFFIX ".snapshot"

/* A process at one moment. One that is not traced has a segment with nothing in it. */
struct snapshot {
	uint32_t pid;
	enum ending how;
	int32_t code;
	uint64_t taken_at; /* in the segment's ticks, as are the times of the samples */
	struct segment_view segment;
	struct buf samples; /* records of what was seen from outside, end to end */
};

/* A sample with this time gets that of the segment's last record, the earliest that it can have. */
#define AFTER_LAST_RECORD 1

/* Adds a record to the samples. */
void snapshot_add(struct snapshot *snapshot, struct record *record, uint64_t tick);

/*
 * Takes a snapshot of each process, without stopping any, and hands it to `use`. Returns false,
 * having said why, if some could not be taken or used.
 */
bool snapshot_processes(const struct pid_list *processes,
			bool (*use)(const struct snapshot *snapshot, void *context), void *context);

/* Each pid stands for those of itself and its descendants that belong to an RDMA job. */
struct pid_list choose_processes(const uint32_t *pids, size_t count);
struct pid_list all_traced_processes(void);

void snapshot_add_source(struct source_list *sources, const struct snapshot *snapshot);
/* Returns false, having said why, if it cannot be written. */
bool snapshot_save(const struct snapshot *snapshot, const char *directory);

/* Whether a file starts as ELF files do, or as those of `snapshot` and `flight -o` do. */
bool core_has_magic(const uint8_t start[4]);
bool saved_has_magic(const uint8_t start[4]);

/* These return false, having said why, if there is nothing to report. */
bool core_add_source(struct source_list *sources, int fd, const char *path);
bool saved_add_source(struct source_list *sources, int fd, const char *path);

struct saved_files {
	struct pid_list running; /* whose flight recorders cannot be read as files yet */
	size_t unreadable;
};

/* Returns whether the directory holds any such file. */
bool saved_add_directory(struct source_list *sources, const char *directory,
			 struct saved_files *found);
/* Whether this is a flight recorder that a running process writes. */
bool saved_is_in_use(int fd);
