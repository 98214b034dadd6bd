// SPDX-License-Identifier: MIT
/* Which processes -p and --all mean. */
#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "../outside/outside.h"
#include "base/map.h"
#include "base/memory.h"
#include "copier.h"
#include "host/launcher.h"
#include "snapshot.h"

#define DEVICES "/dev/infiniband/"

struct candidate {
	pid_t pid;
	bool uses_rdma;
	struct job job;
	uint64_t cpu_ns;
};

static bool is_traced(pid_t pid)
{
	struct segment_copier copier;
	bool traced = !copier_open(&copier, pid);

	copier_close(&copier);
	return traced;
}

static bool has_device_open(pid_t pid)
{
	DIR *descriptors = opendir(proc_path(pid, "fd").text);
	char start[sizeof(DEVICES) - 1];
	bool found = false;

	for (const struct dirent *entry; descriptors && !found && (entry = readdir(descriptors));)
		found = readlinkat(dirfd(descriptors), entry->d_name, start, sizeof(start)) ==
				sizeof(start) &&
			!memcmp(start, DEVICES, sizeof(start));
	if (descriptors)
		closedir(descriptors);
	return found;
}

static struct candidate examine(pid_t pid)
{
	char **environment = proc_environment(pid);
	struct candidate candidate = { pid, is_traced(pid) || has_device_open(pid),
				       job_from_environment(environment), process_cpu_ns(pid) };

	free(environment);
	return candidate;
}

/* A rank that has not touched RDMA is still part of the job. Its wrappers and helpers are not. */
static bool stands_for_rank(const struct candidate *one, const struct candidate *all, size_t count)
{
	for (const struct candidate *other = all; other < all + count; other++) {
		if (other != one && other->job.has_rank && other->job.rank == one->job.rank &&
		    (other->uses_rdma || other->cpu_ns > one->cpu_ns))
			return false;
	}
	return one->job.has_rank;
}

static void add_once(struct pid_list *list, struct map *added, pid_t pid)
{
	if (!map_get(added, pid))
		*APPEND(list->pids, list->count) = pid;
	map_put(added, pid, list);
}

static void add_job(struct pid_list *chosen, struct map *added, pid_t top)
{
	struct pid_list tree = { 0 };
	bool found = false;

	*APPEND(tree.pids, tree.count) = top;
	proc_add_descendants(&tree, top);

	struct candidate *all = allocate_array(tree.count, sizeof(*all));

	for (size_t i = 0; i < tree.count; i++) {
		if (tree.pids[i] != getpid())
			all[i] = examine(tree.pids[i]);
	}
	for (size_t i = 0; i < tree.count; i++) {
		if (all[i].uses_rdma || stands_for_rank(&all[i], all, tree.count)) {
			add_once(chosen, added, all[i].pid);
			found = true;
		}
	}
	if (!found)
		add_once(chosen, added, top);
	free(all);
	free(tree.pids);
}

struct pid_list choose_processes(const uint32_t *pids, size_t count)
{
	struct pid_list chosen = { 0 };
	struct map added = { 0 };

	for (size_t i = 0; i < count; i++) {
		uint64_t process = pids[i];

		/* top -H and gdb show the ids of threads. */
		proc_status_number((pid_t)pids[i], "Tgid:", 10, &process);
		add_job(&chosen, &added, (pid_t)process);
	}
	map_free(&added);
	return chosen;
}

struct pid_list all_traced_processes(void)
{
	struct pid_list traced = { 0 };
	DIR *proc = opendir("/proc");

	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid && is_traced(pid))
			*APPEND(traced.pids, traced.count) = pid;
	}
	if (proc)
		closedir(proc);
	return traced;
}
