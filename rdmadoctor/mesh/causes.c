// SPDX-License-Identifier: MIT
#include "causes.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/memory.h"

enum standing {
	LINK_ASIDE, /* it failed earlier, or a cause explains it already */
	LINK_FAILS,
	LINK_WORKS,
};

/* The links that one host, rail or NIC has a part in. */
struct suspect {
	size_t failing;
	size_t working;
	bool has_witness; /* the other end of a failing link works with something else */
	size_t cause;	  /* 1 + its place among the causes, once it has one */
};

struct search {
	const struct survey *survey;
	uint8_t *standings; /* for each link */
	bool *nic_works;    /* with some NIC */
	struct causes causes;
};

static uint64_t pair_key(uint64_t a, uint64_t b)
{
	return a < b ? a << 32 | b : b << 32 | a;
}

/* Which suspect of a kind one end of a link belongs to. */
static uint64_t suspect_key(const struct search *search, enum cause_kind kind,
			    const struct mesh_link *link, int end)
{
	const struct mesh_nic *nic = link->ends[end], *other = link->ends[!end];
	const struct mesh_host *hosts = search->survey->hosts;

	switch (kind) {
	case CAUSE_HOST:
		return nic->host - hosts;
	case CAUSE_RAIL:
		return nic->rail;
	case CAUSE_NIC:
		return nic->number;
	case CAUSE_CROSSING:
	case CAUSE_WITHIN_RAIL:
		return pair_key(nic->rail, other->rail);
	case CAUSE_PAIR:
		return pair_key(nic->host - hosts, other->host - hosts);
	default:
		return 0;
	}
}

static void count_links(const struct search *search, enum cause_kind kind, struct map *suspects)
{
	for_each_link(link, search->survey) {
		enum standing standing = search->standings[link - search->survey->links];

		for (int end = 0; end < 2 && standing != LINK_ASIDE; end++) {
			uint64_t key = suspect_key(search, kind, link, end);
			struct suspect *suspect = map_get(suspects, key);

			if (!suspect)
				map_put(suspects, key, suspect = allocate(sizeof(*suspect)));
			suspect->failing += standing == LINK_FAILS;
			suspect->working += standing == LINK_WORKS;
			suspect->has_witness |= standing == LINK_FAILS &&
						search->nic_works[link->ends[!end]->number];
		}
	}
}

/* A rail that has a NIC on one host only is that NIC. */
static bool is_on_two_hosts(const struct survey *survey, size_t rail)
{
	size_t hosts = 0;

	for (size_t rank = 0; rank < survey->host_count && hosts < 2; rank++) {
		for (size_t i = 0; i < survey->hosts[rank].nic_count; i++)
			hosts += survey->hosts[rank].nics[i].rail == rail;
	}
	return hosts >= 2;
}

static bool is_guilty(const struct search *search, enum cause_kind kind,
		      const struct suspect *suspect, const struct mesh_link *link, int end)
{
	const struct mesh_nic *nic = link->ends[end], *other = link->ends[!end];

	if (kind == CAUSE_LINKS)
		return true;
	if (suspect->working)
		return false;
	switch (kind) {
	case CAUSE_HOST:
		return suspect->has_witness && nic->host->nic_count > 1;
	case CAUSE_RAIL:
		return is_on_two_hosts(search->survey, nic->rail);
	case CAUSE_NIC:
		return suspect->has_witness;
	case CAUSE_CROSSING:
		return nic->rail != other->rail;
	case CAUSE_WITHIN_RAIL:
		return nic->rail == other->rail;
	default:
		return true;
	}
}

static void note_others(const struct search *search, struct cause *cause,
			const struct mesh_link *link)
{
	if (cause->kind == CAUSE_LINKS && cause->others.count < NAMES_LISTED)
		add_word(&cause->others,
			 phrase("%s and %s", nic_label(search->survey, link->ends[0]),
				nic_label(search->survey, link->ends[1])));
}

static void try_kind(struct search *search, enum cause_kind kind)
{
	struct map suspects = { 0 };

	count_links(search, kind, &suspects);
	for_each_link(link, search->survey) {
		uint8_t *standing = &search->standings[link - search->survey->links];

		/* A link between two guilty ends gives each a cause. */
		for (int end = 0, fails = *standing == LINK_FAILS; end < 2 && fails; end++) {
			uint64_t key = suspect_key(search, kind, link, end);
			struct suspect *suspect = map_get(&suspects, key);

			if ((end && key == suspect_key(search, kind, link, 0)) ||
			    !is_guilty(search, kind, suspect, link, end))
				continue;
			if (!suspect->cause || !search->causes.all) {
				*APPEND(search->causes.all, search->causes.count) =
					(struct cause){ kind, link, link->ends[end] };
				suspect->cause = search->causes.count;
			}

			struct cause *cause = &search->causes.all[suspect->cause - 1];

			/*
			 * A link within a rail shows best what is wrong, as others may never have
			 * worked.
			 */
			if (link->ends[0]->rail == link->ends[1]->rail && kind != CAUSE_LINKS &&
			    cause->example->ends[0]->rail != cause->example->ends[1]->rail)
				cause->example = link, cause->nic = link->ends[end];
			cause->links++;
			note_others(search, cause, link);
			*standing = LINK_ASIDE;
		}
	}
	map_for_each(struct suspect, suspect, &suspects)
		free(suspect);
	map_free(&suspects);
}

struct causes find_causes(const struct survey *survey, enum outcome first, enum outcome last)
{
	struct search search = {
		.survey = survey,
		.standings = allocate_array(survey->link_count, sizeof(*search.standings)),
		.nic_works = allocate_array(survey->nic_count, sizeof(*search.nic_works)),
	};
	bool any_fails = false;

	for_each_link(link, survey) {
		enum outcome outcome = link->result.outcome;
		enum standing standing = outcome < first ? LINK_ASIDE :
					 outcome <= last ? LINK_FAILS :
							   LINK_WORKS;

		search.standings[link - survey->links] = standing;
		any_fails |= standing == LINK_FAILS;
		for (int end = 0; end < 2; end++)
			search.nic_works[link->ends[end]->number] |= standing == LINK_WORKS;
	}
	for (enum cause_kind kind = CAUSE_FABRIC; any_fails && kind <= CAUSE_LINKS; kind++)
		try_kind(&search, kind);
	free(search.standings);
	free(search.nic_works);
	return search.causes;
}
