/* SPDX-License-Identifier: MIT */
/* The formats for files and pipes. Each appends one whole sample. */
#pragma once

#include "table/table.h"

/* A line may be megabytes long, so its front goes to `fd` early. Returns 0 or a negative errno. */
int write_json(struct buf *out, const struct snapshot *snapshot, int fd);
void write_prometheus(struct buf *out, const struct snapshot *snapshot);
/* `details` adds each owner's QPs, MRs, CQs and CM ids. */
void write_tables(struct buf *out, const struct snapshot *snapshot, bool details,
		  struct order order);

/* Gives `path` that content in one step, and empties `content`. Returns 0 or a negative errno. */
int replace_file(const char *path, struct buf *content);

/* Returns a socket that listens at "[ADDRESS:]PORT", or exits. */
int server_bind(const char *where);
/* Serves /metrics on it, and says where. The first page must have been published. */
void server_start(int fd);
/* Takes over `page`, which is served until the next. */
void server_publish(struct buf *page);
