/* SPDX-License-Identifier: MIT */
/* Samples on a thread of their own, so that keys answer while one is being taken. */
#pragma once

#include "sampler/sampler.h"

/* Returns a descriptor that is readable when there is news. */
int feed_start(struct sampler *sampler);

/*
 * Returns how many samples were taken since the last call, and the newest one's result: an error,
 * or a snapshot for the caller to release.
 */
uint64_t feed_take(struct snapshot **snapshot, int *err);
