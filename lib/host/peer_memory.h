/* SPDX-License-Identifier: MIT */
/* This needs libc alone and allocates nothing, since the preload library uses it too. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/count.h"

/*
 * Whether a module is loaded that lets ibv_reg_mr() take GPU memory. The list includes what NCCL
 * looks for. The directory memory_peers alone does not say whose memory can be registered.
 */
static inline bool has_peer_memory(const char *sys)
{
	static const char signs[][36] = {
		"module/nvidia_peermem",
		"module/nv_peer_mem",
		"module/efa_nv_peermem",
		"kernel/mm/memory_peers/nv_mem",
		"kernel/mm/memory_peers/nv_mem_nc",
		"kernel/mm/memory_peers/amdkfd",
		"kernel/memory_peers/amdkfd",
		"memory_peers/amdkfd",
	};
	char path[128];

	for (size_t i = 0; i < COUNT(signs); i++) {
		snprintf(path, sizeof(path), "%.80s/%.35s", sys, signs[i]);
		if (access(path, F_OK) == 0)
			return true;
	}
	return false;
}
