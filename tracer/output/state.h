/* SPDX-License-Identifier: MIT */
/* What a process holds at one moment: its objects, outstanding requests and calls in progress. */
#pragma once

#include "output.h"

/* objects.c */
void print_objects(struct page *page, const struct process *process);
void write_objects(struct page *page, const struct process *process, uint64_t now);

/* outstanding.c */
/* Returns how many queues have any. Only the first `most` are printed. */
size_t print_outstanding(struct page *page, const struct process *process, uint64_t now,
			 size_t most);
void write_outstanding(struct page *page, const struct process *process, uint64_t now);
/* Returns how many there are. */
size_t print_open_calls(struct page *page, const struct process *process, uint64_t now);

/* Shows what was outstanding when the user interrupted the run. */
struct output *interrupt_output(struct page *page);
/* Shows the state of each core file and running process. All else goes to `trace`. */
struct output *postmortem_output(struct page *page, struct output *trace);
