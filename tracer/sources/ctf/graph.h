/* SPDX-License-Identifier: MIT */
/* The messages of one CTF trace, in order of time, through a libbabeltrace2 graph. */
#pragma once

#include <babeltrace2/babeltrace.h>
#include <stdbool.h>
#include <sys/types.h>

#include "repair.h"

/* All zeroes is a closed graph. */
struct graph {
	const char *directory;
	bt_graph *graph;
	bt_message_array_const messages; /* the batch in hand */
	uint64_t count;
	uint64_t next;
	bool ended;
	bool is_recording; /* made by ibvtrace record, not by a session of the user's */
	off_t size;	   /* of the trace, before it was opened */
	char error[200];   /* why it could not be opened, or ended early */
	struct repair repair;
};

bool graph_open(struct graph *graph, const char *directory, bool is_finished);
bool graph_has_grown(const struct graph *graph, const char *directory);
/* The message is valid until the next call. NULL at the end, or after an error. */
const bt_message *graph_next(struct graph *graph);
void graph_close(struct graph *graph);
