/* SPDX-License-Identifier: MIT */
/* All that the ranks found, as the reporting rank holds it. */
#pragma once

#include "records.h"
#include "report.h"

enum attendance {
	NEVER_ARRIVED,
	LEFT_EARLY,
	TOOK_PART,
};

struct mesh_host {
	enum attendance attendance;
	const char *name;  /* NULL if unknown */
	const char *label; /* tells it from the others */
	struct mesh_nic *nics;
	size_t nic_count;
	struct problem_record *problems;
	size_t problem_count;
};

/* The NICs of one name on all hosts are a rail. */
struct mesh_nic {
	struct mesh_host *host;
	size_t number; /* among all the survey's NICs */
	size_t rail;
	uint32_t gbps;
	uint16_t mtu;
	enum fabric fabric;
	const char *address;
};

struct mesh_link {
	const struct mesh_nic *ends[2]; /* the first one sent the measured data */
	struct link_record result;
};

struct survey {
	struct mesh_host *hosts; /* by rank */
	size_t host_count;
	size_t nic_count;
	struct words rails;
	struct mesh_link *links; /* those that were tried */
	size_t link_count;
	size_t meetings;
	uint32_t rounds;
	bool stays_on_rails; /* the job is set not to cross rails */
};

#define for_each_link(each, survey)                          \
	for (const struct mesh_link *each = (survey)->links; \
	     each && each < (survey)->links + (survey)->link_count; each++)

void start_survey(struct survey *survey, uint32_t ranks, uint32_t rounds);
void add_host(struct survey *survey, uint32_t rank, const struct host_record *record);
/* Adds a rank's meetings, after all hosts. Returns false if they are not well formed. */
bool add_results(struct survey *survey, const struct buf *results);
/* A link to a host that ended during the meeting failed for that reason, and is forgotten. */
void excuse_departures(struct survey *survey);
/* `expected` has each rank's host as the launcher planned it, and is ignored if it proves wrong. */
void label_hosts(struct survey *survey, struct words expected);

/* "node7 mlx5_0:1" */
const char *nic_label(const struct survey *survey, const struct mesh_nic *nic);
/* Sorts the values. Returns 0 if there are none. */
uint32_t median(uint32_t *values, size_t count);

/* Draws the findings from the links. */
void judge_survey(const struct survey *survey, struct report *report);
void print_survey(struct buf *out, bool colour, const struct survey *survey,
		  const struct report *report);
void print_survey_json(struct buf *out, const struct survey *survey, const struct report *report);
