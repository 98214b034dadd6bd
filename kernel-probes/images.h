/* SPDX-License-Identifier: MIT */
/* The compiled eBPF objects, which are part of the executable. */
#pragma once

#include "loader.h"

const void *image_bytes(enum probe_image image, size_t *size);
