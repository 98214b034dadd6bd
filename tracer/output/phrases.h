/* SPDX-License-Identifier: MIT */
/* How processes, QPs and requests are named, wherever they are summed up. */
#pragma once

#include "output.h"
#include "rules/phrases.h"

/* "pid 812 (client, rank 3) on lab1": with its host, even if there is only one. */
void buf_process(struct buf *out, const struct process *process);
/* "qp1 (RC rxe0/17)" */
void buf_qp(struct buf *out, const struct qp *qp);
/* "RDMA_WRITE wr_id 5, 64 B" */
void buf_request(struct buf *out, const struct request *request);
/* The call site after `lead`, or nothing if it is not known. */
void buf_place(struct buf *out, const char *lead, const struct process *process,
	       struct place place);
/* "1.50 GiB/s" */
void buf_rate(struct buf *out, uint64_t bytes_per_second);
/* A space, and then the value or "-", aligned to the right. */
void buf_cell(struct buf *out, int width, void (*format)(struct buf *, uint64_t), uint64_t value,
	      bool known);

/* An empty line, and a title on a line of its own. */
void print_heading(struct page *page, const char *title);
