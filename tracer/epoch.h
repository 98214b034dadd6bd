/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdint.h>

/* CLOCK_REALTIME less CLOCK_MONOTONIC, as it was when first asked, so that times never step. */
int64_t epoch_offset(void);
