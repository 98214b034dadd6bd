// SPDX-License-Identifier: MIT
/*
 * QPs that a program creates through mlx5's DEVX commands are not in netlink, and nothing there
 * says that a context is of that kind. So a busy process could look idle.
 */
#include <stdio.h>
#include <stdlib.h>

#include "host/proc.h"
#include "rdmares/constants.h"
#include "steps.h"

#define QPS_AND_CQS (1U << RDMARES_QP | 1U << RDMARES_CQ)

/* A process whose mappings cannot be read may have any of them. */
static bool may_use_devx(pid_t pid)
{
	static const char *const libraries[] = { "/libuct_ib", "nvshmem", "/libdoca",
						 "/libxlio",   "/libvma", "/librte_common_mlx5" };
	FILE *maps = fopen(proc_path(pid, "maps").text, "re");
	bool found = !maps;
	char *line = NULL;
	size_t room = 0;

	while (!found && getline(&line, &room, maps) > 0) {
		for (size_t i = 0; i < COUNT(libraries) && !found; i++)
			found = strstr(line, libraries[i]);
	}
	free(line);
	if (maps)
		fclose(maps);
	return found;
}

static bool has_mlx5_context(const struct snapshot *now, const struct owner *owner)
{
	const struct object_list *contexts = &owner->lists[RDMARES_CONTEXT];

	for (size_t i = 0; i < contexts->count; i++) {
		if (!strcmp(rdmares_device(&now->res, contexts->objects[i]->device)->driver,
			    "mlx5"))
			return true;
	}
	return false;
}

static void judge(const struct snapshot *now, struct owner *owner, const struct owner *old)
{
	if (now->lacks_netlink) {
		owner->hidden_qps = HIDDEN_WITHOUT_NETLINK;
	} else if (has_mlx5_context(now, owner)) {
		/* The mappings are long, so they are read again only with a new context. */
		bool is_same =
			old && old->serial == owner->serial && !old->is_traced &&
			old->lists[RDMARES_CONTEXT].count == owner->lists[RDMARES_CONTEXT].count;

		owner->may_use_devx = is_same ? old->may_use_devx : may_use_devx(owner->id.pid);
		if (owner->may_use_devx ||
		    (owner->lists[RDMARES_PD].count && !owner->lists[RDMARES_QP].count))
			owner->hidden_qps = HIDDEN_BY_DEVX;
	}
	if (owner->hidden_qps)
		owner->incomplete |= QPS_AND_CQS;
}

void find_hidden_qps(struct snapshot *now, const struct snapshot *before)
{
	for (size_t i = 0; i < now->shown_count; i++) {
		struct owner *owner = now->shown[i];

		if (owner->is_traced)
			owner->incomplete &= ~(1U << RDMARES_QP);
		else if (owner->id.pid)
			judge(now, owner, before ? snapshot_owner(before, &owner->id) : NULL);
	}
}
