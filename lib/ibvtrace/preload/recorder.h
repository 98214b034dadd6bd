/* SPDX-License-Identifier: MIT */
/* The link to the ibvtrace process, if there is one, that reads our rings. */
#pragma once

#include "tracer.h"

/* Hands over the segment's descriptor, or says why there is none (a negative errno). */
void recorder_offer(int fd);

/* Whether a recorder took the segment. It may have gone since. */
bool recorder_attached(void);

/*
 * Decides whether the ring may be written up to `end`, waiting for the recorder if need be.
 * Returns false if the record must be dropped. `data` records make way for the others.
 */
bool recorder_make_room(struct ring *ring, uint64_t end, bool data);
