// SPDX-License-Identifier: MIT
#include "libraries.h"

#include <fnmatch.h>
#include <string.h>

#include "base/count.h"

const struct library_terms *library_terms(enum library library)
{
	static const struct library_terms terms[LIBRARY_COUNT] = {
		[LIBRARY_NCCL] = { "NCCL", "NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "NCCL_IB_TIMEOUT",
				   "NCCL_NET_GDR_LEVEL=LOC" },
		[LIBRARY_UCX] = { "UCX", "UCX_NET_DEVICES", "UCX_IB_GID_INDEX", "UCX_RC_TIMEOUT",
				  "UCX_IB_GPU_DIRECT_RDMA=no" },
		[LIBRARY_NVSHMEM] = { "NVSHMEM", "NVSHMEM_HCA_LIST", "NVSHMEM_IB_GID_INDEX" },
		[LIBRARY_LIBFABRIC] = { "libfabric", "FI_VERBS_DEVICE_NAME", "FI_VERBS_GID_IDX" },
		[LIBRARY_MOONCAKE] = { "Mooncake", "MC_TE_FILTERS", "MC_GID_INDEX" },
	};

	return &terms[library];
}

enum library library_of_file(const char *path)
{
	static const struct {
		const char *pattern;
		enum library library;
	} files[] = {
		{ "*/lib[nr]ccl[.-]*", LIBRARY_NCCL },
		{ "*/libuc[tp][._-]*", LIBRARY_UCX },
		{ "*/nvshmem_transport_*", LIBRARY_NVSHMEM },
		{ "*/libnvshmem*", LIBRARY_NVSHMEM },
		{ "*/libfabric[.-]*", LIBRARY_LIBFABRIC },
		{ "*/libverbs*-fi.so*", LIBRARY_LIBFABRIC },
		{ "*/libtransfer_engine*", LIBRARY_MOONCAKE },
	};
	const char *name = path ? strrchr(path, '/') : NULL;

	for (size_t i = 0; name && i < COUNT(files); i++) {
		if (fnmatch(files[i].pattern, name, 0) == 0)
			return files[i].library;
	}
	/* Mooncake's Python modules have plain names, such as engine.so. */
	if (name && name - path >= 9 && !strncmp(name - 9, "/mooncake", 9))
		return LIBRARY_MOONCAKE;
	return LIBRARY_UNKNOWN;
}
