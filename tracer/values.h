/* SPDX-License-Identifier: MIT */
/* The fields of records as text and as JSON, from the schema alone. */
#pragma once

#include "ibvtrace/schema.h"

void buf_object(struct buf *out, enum kind kind, uint32_t serial); /* "qp1", or "NULL" */
void buf_gid(struct buf *out, const struct gid *gid);
void buf_address(struct buf *out, const struct net_address *address);
void buf_errno_name(struct buf *out, int error); /* "EINVAL" */
void buf_errno(struct buf *out, int error);	 /* "EINVAL (Invalid argument)" */
void buf_signal(struct buf *out, int number);	 /* "SIGSEGV" */

/* "ibv_alloc_pd(context1)" */
void buf_call(struct buf *out, const struct record *record);
/* " = pd1", " = 0 {index=1}" or " = 22 EINVAL (Invalid argument)"; nothing for a void call. */
void buf_outcome(struct buf *out, const struct record *record);
/* "pd1, length=4096, lkey=0x12": arguments and results as one list, or only the optional ones. */
void buf_attributes(struct buf *out, const struct record *record, bool optional_only);

/* Adds a record's valid fields to the open JSON object. */
void json_fields(struct buf *out, const struct record *record);
void json_optional_fields(struct buf *out, const struct record *record);
void json_object_name(struct buf *out, const char *key, enum kind kind, uint32_t serial);

struct process;

/* "exited with 1", "killed by SIGSEGV" */
void buf_ending(struct buf *out, const struct process *process);

/*
 * "1, 4-7": the numbers below `limit` that are not among `ranks`, which it sorts. Returns how many.
 */
uint64_t buf_missing_ranks(struct buf *out, uint32_t *ranks, size_t count, uint64_t limit);
