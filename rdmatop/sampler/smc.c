// SPDX-License-Identifier: MIT
/*
 * SMC connections share the kernel's QPs. A socket's inode leads to the process that has it open.
 */
#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "host/proc.h"
#include "steps.h"

struct collection {
	struct snapshot *now;
	const struct filter *filter;
};

static bool collect(const struct smc_socket *socket, void *context)
{
	const struct collection *collection = context;
	const char *device = collection->filter->device;
	struct snapshot *now = collection->now;

	if (socket->is_connected && socket->inode && socket->mode != SMC_MODE_MEMORY &&
	    (!device || !strcmp(device, socket->device)))
		APPEND(now->smc, now->smc_count)->socket = *socket;
	return true;
}

/* Of several processes that share a socket, the first gets it. */
static void claim_sockets(struct map *unclaimed, pid_t pid)
{
	DIR *directory = opendir(proc_path(pid, "fd").text);

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		char link[40] = "";

		if (readlinkat(dirfd(directory), entry->d_name, link, sizeof(link) - 1) < 0 ||
		    strncmp(link, "socket:[", strlen("socket:[")) != 0)
			continue;

		uint64_t inode = strtoull(link + strlen("socket:["), NULL, 10);
		struct smc_connection *connection = map_get(unclaimed, inode);

		if (connection) {
			connection->owner.pid = pid;
			map_remove(unclaimed, inode, connection);
		}
	}
	closedir(directory);
}

void sample_smc(struct snapshot *now, const struct filter *filter)
{
	struct map unclaimed = { 0 };

	if (!smc_is_loaded())
		return;
	smc_visit_sockets(collect, &(struct collection){ now, filter });

	DIR *processes = now->smc_count ? opendir("/proc") : NULL;

	if (!processes)
		return;
	for (size_t i = 0; i < now->smc_count; i++)
		map_put(&unclaimed, now->smc[i].socket.inode, &now->smc[i]);
	for (const struct dirent *entry; unclaimed.count && (entry = readdir(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			claim_sockets(&unclaimed, pid);
	}
	closedir(processes);
	map_free(&unclaimed);
}
