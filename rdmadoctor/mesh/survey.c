// SPDX-License-Identifier: MIT
#include "survey.h"

#include <stdlib.h>

#include "base/memory.h"

void start_survey(struct survey *survey, uint32_t ranks, uint32_t rounds)
{
	*survey = (struct survey){
		.hosts = allocate_array(ranks, sizeof(*survey->hosts)),
		.host_count = ranks,
		.rounds = rounds,
	};
}

static size_t rail_named(struct survey *survey, const char *label)
{
	for (size_t i = 0; i < survey->rails.count; i++) {
		if (!strcmp(survey->rails.all[i], label))
			return i;
	}
	add_word(&survey->rails, phrase("%s", label));
	return survey->rails.count - 1;
}

void add_host(struct survey *survey, uint32_t rank, const struct host_record *record)
{
	struct mesh_host *host = &survey->hosts[rank];

	host->name = phrase("%s", record->name);
	host->problem_count = record->problem_count;
	host->problems =
		duplicate(record->problems, record->problem_count * sizeof(*host->problems));
	host->nic_count = record->nic_count;
	host->nics = allocate_array(record->nic_count, sizeof(*host->nics));
	for (size_t i = 0; i < record->nic_count; i++) {
		const struct nic_record *nic = &record->nics[i];

		host->nics[i] = (struct mesh_nic){
			.host = host,
			.number = survey->nic_count++,
			.rail = rail_named(survey, nic->label),
			.gbps = nic->gbps,
			.mtu = nic->address.mtu,
			.fabric = nic->fabric,
			.address = nic->fabric == FABRIC_INFINIBAND ?
					   phrase("LID %u", nic->address.lid) :
					   phrase("%s", ip_text(&nic->address.gid).text),
		};
	}
}

bool add_results(struct survey *survey, const struct buf *results)
{
	for (size_t at = 0; at < results->length; survey->meetings++) {
		struct meeting_record meeting;

		if (results->length - at < sizeof(meeting))
			return false;
		memcpy(&meeting, results->data + at, sizeof(meeting));
		at += sizeof(meeting);
		if (meeting.ranks[0] >= survey->host_count ||
		    meeting.ranks[1] >= survey->host_count)
			return false;

		const struct mesh_host *from = &survey->hosts[meeting.ranks[0]];
		const struct mesh_host *to = &survey->hosts[meeting.ranks[1]];

		for (size_t i = 0; i < from->nic_count * to->nic_count; i++) {
			struct mesh_link link = { { &from->nics[i / to->nic_count],
						    &to->nics[i % to->nic_count] } };

			if (results->length - at < sizeof(link.result))
				return false;
			memcpy(&link.result, results->data + at, sizeof(link.result));
			at += sizeof(link.result);
			if (link.result.outcome >= OUTCOME_COUNT)
				return false;
			if (link.result.outcome != OUTCOME_UNTRIED)
				*APPEND(survey->links, survey->link_count) = link;
		}
	}
	return true;
}

void excuse_departures(struct survey *survey)
{
	size_t kept = 0;

	for_each_link(link, survey) {
		if (link->result.outcome == OUTCOME_GOOD ||
		    (link->ends[0]->host->attendance == TOOK_PART &&
		     link->ends[1]->host->attendance == TOOK_PART))
			survey->links[kept++] = *link;
	}
	survey->link_count = kept;
}

/* A launcher knows a host by its short name. */
static bool is_same_host(const char *name, const char *other)
{
	size_t length = strcspn(name, ".");

	return length == strcspn(other, ".") && !strncmp(name, other, length);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct mesh_host *const *)a)->name, (*(struct mesh_host *const *)b)->name);
}

void label_hosts(struct survey *survey, struct words expected)
{
	struct mesh_host **named = allocate_array(survey->host_count, sizeof(*named));
	bool is_as_planned = expected.count == survey->host_count;
	size_t count = 0;

	for (size_t rank = 0; rank < survey->host_count && is_as_planned; rank++)
		is_as_planned = !survey->hosts[rank].name ||
				is_same_host(survey->hosts[rank].name, expected.all[rank]);
	for (size_t rank = 0; rank < survey->host_count; rank++) {
		struct mesh_host *host = &survey->hosts[rank];

		if (!host->name && is_as_planned)
			host->name = expected.all[rank];
		host->label = host->name ? phrase("%s (rank %zu)", host->name, rank) :
					   phrase("rank %zu", rank);
		if (host->name)
			named[count++] = host;
	}
	qsort(named, count, sizeof(*named), compare_names);
	for (size_t i = 0; i < count; i++) {
		if (named[i]->attendance == TOOK_PART &&
		    (!i || compare_names(named + i, named + i - 1)) &&
		    (i + 1 == count || compare_names(named + i, named + i + 1)))
			named[i]->label = named[i]->name;
	}
	free(named);
}

const char *nic_label(const struct survey *survey, const struct mesh_nic *nic)
{
	return phrase("%s %s", nic->host->label, survey->rails.all[nic->rail]);
}

static int compare_numbers(const void *a, const void *b)
{
	uint32_t one = *(const uint32_t *)a, other = *(const uint32_t *)b;

	return (one > other) - (one < other);
}

uint32_t median(uint32_t *values, size_t count)
{
	if (!count)
		return 0;
	qsort(values, count, sizeof(*values), compare_numbers);
	return values[count / 2];
}
