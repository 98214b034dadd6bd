/* SPDX-License-Identifier: MIT */
/* The communication libraries whose settings users change, and their words for the same things. */
#pragma once

enum library {
	LIBRARY_UNKNOWN,
	LIBRARY_NCCL,
	LIBRARY_UCX,
	LIBRARY_NVSHMEM,
	LIBRARY_LIBFABRIC,
	LIBRARY_MOONCAKE,
	LIBRARY_COUNT
};

/* A variable is NULL if the library has none for the purpose. */
struct library_terms {
	const char *name;
	const char *devices;
	const char *gid_index;
	const char *timeout;	   /* the QPs' ACK timeout */
	const char *no_gpu_direct; /* a whole assignment, which makes it copy through host memory */
};

const struct library_terms *library_terms(enum library library);
/* The library that a loaded file is part of. */
enum library library_of_file(const char *path);
