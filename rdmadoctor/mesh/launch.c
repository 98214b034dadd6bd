// SPDX-License-Identifier: MIT
#include "launch.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "host/launcher.h"
#include "records.h"
#include "report.h"
#include "text/units.h"

/* One more than PyTorch's default, at which its launcher listens. */
#define DEFAULT_PORT "29501"

/*
 * The variables that are the same in all ranks of a run, and differ between runs. Only those of the
 * innermost launcher will do: under mpirun, Slurm's step differs between the hosts.
 */
static const char *identifying_variables(void)
{
	if (getenv("OMPI_COMM_WORLD_RANK"))
		return "PMIX_NAMESPACE OMPI_MCA_ess_base_jobid";
	if (getenv("PMI_RANK"))
		return "SLURM_JOB_ID PMI_JOBID";
	if (getenv("RANK"))
		return "TORCHELASTIC_RUN_ID MASTER_PORT";
	return "SLURM_JOB_ID SLURM_STEP_ID";
}

static uint64_t identify_run(uint32_t ranks)
{
	struct words names = split(identifying_variables(), " ");
	uint64_t hash = hash_mix(MESH_VERSION, ranks);

	for (size_t i = 0; i < names.count; i++) {
		for (const char *at = phrase("%s\n", getenv(names.all[i]) ?: ""); *at; at++)
			hash = hash_mix(hash, (unsigned char)*at);
	}
	return hash;
}

static const char *default_port(void)
{
	uint64_t port;

	return parse_number(getenv("MASTER_PORT") ?: "", UINT16_MAX - 1, &port) ?
		       phrase("%u", (unsigned int)port + 1) :
		       DEFAULT_PORT;
}

/* "HOST", "HOST:PORT", an IPv6 address, or "[IPV6]:PORT". */
static struct store *open_address(const struct group *group, const char *address, uint64_t run)
{
	const char *colon = strrchr(address, ':'), *host = address, *port = default_port();
	uint64_t number;

	if (colon && (colon == strchr(address, ':') || colon[-1] == ']')) {
		host = phrase("%.*s", (int)(colon - address), address);
		port = colon + 1;
	}

	struct words bare = split(host, "[]");

	if (bare.count != 1 || !parse_number(port, UINT16_MAX, &number) || !number)
		exit_with_message(EXIT_TROUBLE, "'%s' is not HOST or HOST:PORT", address);
	return open_tcp_store(bare.all[0], port, run, group->rank == 0,
			      clock_ns(CLOCK_MONOTONIC) + group->patience);
}

void find_run(struct group *group, const struct mesh_options *options)
{
	struct job job = job_from_environment(environ);
	const char *address = options->address ?: getenv("MASTER_ADDR");

	if (!job.has_rank || job.ranks < 2)
		exit_with_message(
			EXIT_TROUBLE,
			"mesh needs a rank on each of two hosts or more: start it with mpirun, "
			"srun or torchrun, or set RANK and WORLD_SIZE");
	if (job.rank >= job.ranks)
		exit_with_message(EXIT_TROUBLE, "a run of %u ranks has no rank %u", job.ranks,
				  job.rank);
	if (job.ranks > MOST_RANKS)
		exit_with_message(EXIT_TROUBLE, "mesh takes at most %d ranks, not %u", MOST_RANKS,
				  job.ranks);
	group->rank = job.rank;
	group->ranks = job.ranks;
	group->patience = options->wait_seconds * SECOND;
	if (address && !options->directory)
		group->store = open_address(group, address, identify_run(job.ranks));
	else
		group->store =
			open_directory_store(options->directory ?: ".", identify_run(job.ranks));
}

/* Expands the first bracket of one name, and then those that follow it. */
static void expand_name(struct words *hosts, const char *name, size_t most)
{
	const char *open = strchr(name, '['), *close = open ? strchr(open, ']') : NULL;

	if (!close) {
		add_word(hosts, name);
		return;
	}

	struct words ranges = split(phrase("%.*s", (int)(close - open - 1), open + 1), ",");

	for (size_t i = 0; i < ranges.count; i++) {
		char *end;
		unsigned long first = strtoul(ranges.all[i], &end, 10);
		int digits = (int)(end - ranges.all[i]);
		unsigned long last = *end == '-' ? strtoul(end + 1, NULL, 10) : first;

		for (unsigned long at = 0; at <= last - first && at < most && hosts->count < most;
		     at++)
			expand_name(hosts,
				    phrase("%.*s%0*lu%s", (int)(open - name), name, digits,
					   first + at, close + 1),
				    most);
	}
}

struct words expand_host_list(const char *list, size_t most)
{
	struct words hosts = { 0 };

	while (*list && hosts.count < most) {
		const char *end = list;

		for (bool in_bracket = false; *end && (in_bracket || *end != ','); end++)
			in_bracket = *end == '[' || (in_bracket && *end != ']');
		expand_name(&hosts, phrase("%.*s", (int)(end - list), list), most);
		list = end + (*end == ',');
	}
	return hosts;
}
