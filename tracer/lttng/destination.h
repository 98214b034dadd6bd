/* SPDX-License-Identifier: MIT */
/*
 * Where a recording goes. Each recorder makes a directory of its own in DIR, named for its host,
 * and for its rank if a launcher such as mpirun or srun started it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "host/launcher.h"

/* In that directory: how many records there should be. It has its room before the disk can fill. */
#define COUNT_FILE "records"

struct destination {
	struct job job;
	char label[PROCESS_LABEL_SIZE];
	const char *url; /* if there is one, the rest is unused */
	const char *path;
	int parent;
	int directory;
	int count_file;
	bool made_parent;
};

/*
 * Takes a path or a URL. Exits if the directory cannot be written, or holds something else already.
 */
void destination_open(struct destination *destination, const char *path, const char *url);
void destination_close(struct destination *destination, uint64_t records);
/* Once LTTng has finished, gives the recording to the user who ran sudo. */
void destination_hand_over(const struct destination *destination);
/* Takes back what destination_open() made, so that the same command can be tried again. */
void destination_abandon(struct destination *destination);
