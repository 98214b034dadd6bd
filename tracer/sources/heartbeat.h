/* SPDX-License-Identifier: MIT */
/*
 * Showing traced processes that their recorder lives. A thread of its own does this, so that a
 * recorder that waits on its output, as for a pager, is not taken for dead.
 */
#pragma once

struct heartbeat;

/* The thread also calls `meanwhile` at each beat. It gets the caller's signal mask. */
void heartbeat_start(void (*meanwhile)(void *context), void *context);
void heartbeat_stop(void);

/* `fd` is a segment that segment_map() has accepted. Returns NULL and errno on failure. */
struct heartbeat *heartbeat_add(int fd);
void heartbeat_remove(struct heartbeat *heartbeat);
