/* SPDX-License-Identifier: MIT */
/* The top of a job's report: its verdict, what was not seen, and its ranks. */
#pragma once

#include "job/job.h"
#include "output.h"

#define MOST_ROWS 8

/* ranks.c */
/* The title and what was not seen. With `sentences`, also the verdict in its own words. */
void print_verdict(struct page *page, const struct job *job, bool sentences);
/* Like ranks share a row, of which there are `most_rows` at most. With 0, each rank has its own. */
void print_ranks(struct page *page, const struct job *job, size_t most_rows);
void write_job(struct page *page, const struct job *job, uint64_t now);

/* stack_groups.c */
/* "PMPI_Recv < shift (app.c:17) < main (app.c:60)", or "" if its stack is not known. */
const char *the_main_call(const struct member *member);
/* For a job that may stand still: its ranks by that call, in `most` lines. */
void print_stack_groups(struct page *page, const struct job *job, size_t most);

/* heat_map.c */
/* Neighbouring ranks share a cell, if there are more than `most_cells` of them. */
void print_heat_map(struct page *page, const struct job *job, size_t most_cells);
