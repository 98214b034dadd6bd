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

static uint64_t ports_of(const struct smc_socket *socket)
{
	return (uint64_t)socket->local_port << 16 | socket->remote_port;
}

/* If a second connection has the same ports, nothing tells which is meant. */
static bool take_addresses(const struct smc_socket *tcp, void *by_ports)
{
	struct smc_socket *socket = map_get(by_ports, ports_of(tcp));

	if (socket && IN6_IS_ADDR_UNSPECIFIED(&socket->remote)) {
		socket->local = tcp->local;
		socket->remote = tcp->remote;
	} else if (socket) {
		socket->local = socket->remote = in6addr_any;
		map_remove(by_ports, ports_of(tcp), socket);
	}
	return true;
}

/* The kernel gives only the ports of an IPPROTO_SMC socket. */
static void find_addresses(struct snapshot *now)
{
	struct map by_ports = { 0 };

	for (size_t i = 0; i < now->smc_count; i++) {
		struct smc_socket *socket = &now->smc[i].socket;

		if (IN6_IS_ADDR_UNSPECIFIED(&socket->remote))
			map_put(&by_ports, ports_of(socket), socket);
	}
	if (by_ports.count)
		smc_visit_tcp_sockets(take_addresses, &by_ports);
	map_free(&by_ports);
}

static bool is_part_of_rdmarun(pid_t pid)
{
	struct proc_stat stat;

	return proc_read_stat(pid, &stat) &&
	       (!strcmp(stat.comm, "rdmarun") || !strcmp(stat.comm, SMC_SUPERVISOR_NAME));
}

/*
 * Of several processes that share a socket, the first gets it, unless it only holds it for others.
 */
static void claim_sockets(struct map *unclaimed, pid_t pid)
{
	DIR *directory = opendir(proc_path(pid, "fd").text);
	bool is_known = false, is_holder = false;

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		char link[40] = "";

		if (readlinkat(dirfd(directory), entry->d_name, link, sizeof(link) - 1) < 0 ||
		    strncmp(link, "socket:[", strlen("socket:[")) != 0)
			continue;

		uint64_t inode = strtoull(link + strlen("socket:["), NULL, 10);
		struct smc_connection *connection = map_get(unclaimed, inode);

		if (!connection)
			continue;
		if (!is_known)
			is_holder = is_part_of_rdmarun(pid);
		is_known = true;
		connection->owner.pid = pid;
		if (!is_holder)
			map_remove(unclaimed, inode, connection);
	}
	closedir(directory);
}

void sample_smc(struct snapshot *now, const struct filter *filter)
{
	struct map unclaimed = { 0 };

	if (!smc_is_loaded())
		return;
	smc_visit_sockets(collect, &(struct collection){ now, filter });
	find_addresses(now);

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
