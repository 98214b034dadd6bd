/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/sampler.h"
#include "table/table.h"

/*
 * Runs the interactive screen until the user leaves it, or for `samples` samples unless that is 0.
 * In that case it returns the last one, for the caller to release, and otherwise NULL.
 * It keeps the sampler, which may still be in a slow sample: the program should exit next.
 */
struct snapshot *run_screen(struct sampler *sampler, uint64_t samples, struct order order);
