// SPDX-License-Identifier: MIT
#include "launcher.h"

#include <stdio.h>
#include <string.h>

#include "base/count.h"

/* An inner launcher comes before one that it may run under. */
static const struct {
	char rank[24], ranks[24], local_ranks[32];
} launchers[] = {
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE" },
	{ "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS" },
	{ "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE" },
	{ "PMIX_RANK", "SLURM_STEP_NUM_TASKS", "" },
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "" },
};

const char *environment_value(char *const *environment, const char *name)
{
	size_t length = strlen(name);

	for (; length && environment && *environment; environment++) {
		if (!strncmp(*environment, name, length) && (*environment)[length] == '=')
			return *environment + length + 1;
	}
	return NULL;
}

/* This avoids strtoul(), which can change the traced program's errno. */
static bool read_number(char *const *environment, const char *name, uint32_t *number)
{
	const char *text = environment_value(environment, name);
	uint64_t value = 0;

	if (!text || !*text)
		return false;
	for (; *text; text++) {
		if (*text < '0' || *text > '9')
			return false;
		value = value * 10 + (*text - '0');
		if (value > INT32_MAX)
			return false;
	}
	*number = value;
	return true;
}

struct job job_from_environment(char *const *environment)
{
	struct job job = { 0 };

	for (size_t i = 0; i < COUNT(launchers) && !job.has_rank; i++) {
		job.has_rank = read_number(environment, launchers[i].rank, &job.rank);
		if (job.has_rank) {
			read_number(environment, launchers[i].ranks, &job.ranks);
			read_number(environment, launchers[i].local_ranks, &job.local_ranks);
		}
	}
	return job;
}

void process_label(char label[PROCESS_LABEL_SIZE], struct job job, const char *host)
{
	static const char letters[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
	int length =
		job.has_rank ? snprintf(label, PROCESS_LABEL_SIZE, RANK_PREFIX "%u.", job.rank) : 0;

	snprintf(label + length, PROCESS_LABEL_SIZE - length, "%s", *host ? host : "host");
	for (char *c = label; *c; c++) {
		if (!strchr(letters, *c) && (c == label || !strchr(".-", *c)))
			*c = '_';
	}
}
