// SPDX-License-Identifier: MIT
#include "notes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define MOST_GROUPS 4096

struct note_group {
	struct link link;
	struct finding first;
	const char *last_host;
	uint32_t last_pid;
};

/* Notes are alike if they differ only in their numbers and details. */
static uint64_t key_of(const struct finding *finding)
{
	uint64_t key = hash_mix(finding->rule + 1, finding->site ? finding->site->offset : 0);

	for (const char *c = finding->message; *c; c++) {
		if (!isdigit((unsigned char)*c))
			key = hash_mix(key + 1, *c);
	}
	return key;
}

static void add_group(struct note_filter *filter, uint64_t key, const struct finding *finding)
{
	struct note_group *group = allocate(sizeof(*group));

	group->first = finding_of_rule(finding->rule, finding->time, finding->host, finding->pid);
	group->first.severity = SEVERITY_NOTE;
	finding_set(&group->first.message, "%s", finding->message);
	map_put(&filter->index, key, group);
	list_append(&filter->groups, &group->link);
}

bool note_filter_accepts(struct note_filter *filter, const struct finding *finding, bool again)
{
	if (finding->severity != SEVERITY_NOTE)
		return true;
	if (finding->is_probe)
		return false;

	uint64_t key = key_of(finding);
	struct note_group *group = map_get(&filter->index, key);

	if (!group && !again && filter->groups.count < MOST_GROUPS)
		add_group(filter, key, finding);
	if (!group || (group->first.host == finding->host && group->first.pid == finding->pid))
		return true;
	if (!again && (group->last_host != finding->host || group->last_pid != finding->pid))
		group->first.other_processes++;
	group->last_host = finding->host;
	group->last_pid = finding->pid;
	return false;
}

void note_filter_finish(struct note_filter *filter,
			void (*repeats)(void *context, const struct finding *finding),
			void *context)
{
	list_for_each(struct note_group, group, &filter->groups, link) {
		if (group->first.other_processes)
			repeats(context, &group->first);
		finding_clear(&group->first);
		free(group);
	}
	map_free(&filter->index);
}
