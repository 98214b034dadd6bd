/* SPDX-License-Identifier: MIT */
/*
 * A process's place in a job, from the variables that mpirun, srun or torchrun set. This needs
 * libc alone and allocates nothing, since the preload library uses it too.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct job {
	bool has_rank;
	uint32_t rank;
	uint32_t ranks;	      /* 0 if unknown */
	uint32_t local_ranks; /* on this host; 0 if unknown */
};

/* `environment` is an array like `environ`, and may be NULL. */
struct job job_from_environment(char *const *environment);
/* The value of a variable in such an array, or NULL. */
const char *environment_value(char *const *environment, const char *name);

#define RANK_PREFIX "rank-"
#define PROCESS_LABEL_SIZE 96

/* "rank-N.HOST", or "HOST" without a rank, with only characters that are safe in a file's name. */
void process_label(char label[PROCESS_LABEL_SIZE], struct job job, const char *host);
