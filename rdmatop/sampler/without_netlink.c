// SPDX-License-Identifier: MIT
/*
 * A sandbox may have devices and no RDMA netlink, as rdmalab's software adapters do. Then sysfs has
 * the ports, and the open device files tell which processes use them.
 */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/proc.h"
#include "rdmares/table.h"
#include "steps.h"

#define NODES "/dev/infiniband/"

static bool read_attribute(const char *directory, const char *name, char *line, size_t size)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return rdmares_read_line(AT_FDCWD, path, line, size);
}

static unsigned long read_number(const char *directory, const char *name)
{
	char line[32];

	return read_attribute(directory, name, line, sizeof(line)) ? strtoul(line, NULL, 0) : 0;
}

static glob_t matching(const char *directory, const char *pattern)
{
	char path[PATH_MAX];
	glob_t found = { 0 };

	snprintf(path, sizeof(path), "%s/%s", directory, pattern);
	glob(path, 0, NULL, &found);
	return found;
}

static void read_device(struct rdmares_device *device, const char *directory)
{
	glob_t ports = matching(directory, "ports/*");
	char guid[32] = "";

	snprintf(device->name, sizeof(device->name), "%s", basename(directory));
	read_attribute(directory, "fw_ver", device->firmware, sizeof(device->firmware));
	read_attribute(directory, "node_guid", guid, sizeof(guid));
	for (char *rest = guid, *group; (group = strsep(&rest, ":"));)
		device->node_guid = device->node_guid << 16 | strtoul(group, NULL, 16);
	device->incomplete = RDMARES_ALL_KINDS;
	for (size_t i = 0; i < ports.gl_pathc; i++) {
		const char *path = ports.gl_pathv[i];
		struct rdmares_port *port = APPEND(device->ports, device->port_count);

		port->number = strtoul(basename(path), NULL, 10);
		port->state = read_number(path, "state");
		port->physical_state = read_number(path, "phys_state");
		port->lid = read_number(path, "lid");
		read_attribute(path, "gid_attrs/ndevs/0", port->netdev, sizeof(port->netdev));
	}
	globfree(&ports);
}

bool read_devices_from_sysfs(struct rdmares *res)
{
	glob_t devices = matching(RDMARES_SYSFS, "*");

	*res = (struct rdmares){ 0 };
	for (size_t i = 0; i < devices.gl_pathc; i++) {
		struct rdmares_device *device = APPEND(res->devices, res->device_count);

		device->index = i;
		read_device(device, devices.gl_pathv[i]);
	}
	globfree(&devices);
	return res->device_count;
}

static const struct rdmares_device *device_behind(const struct rdmares *res, const char *link)
{
	char target[64] = "";
	char directory[128];
	char name[RDMARES_NAME_SIZE];

	if (readlink(link, target, sizeof(target) - 1) < 0 || !strstr(target, NODES))
		return NULL;
	/* The link may end in " (deleted)". */
	target[strcspn(target, " ")] = '\0';
	snprintf(directory, sizeof(directory), RDMARES_SYSFS "_verbs/%s", basename(target));
	if (!read_attribute(directory, "ibdev", name, sizeof(name)))
		return NULL;
	return rdmares_device_named(res, name);
}

/* A process in another mount namespace may mean another device by the same file name. */
static bool shares_our_mounts(pid_t pid)
{
	char ours[64] = "";
	char theirs[64] = "";

	return readlink(proc_path(0, "ns/mnt").text, ours, sizeof(ours) - 1) > 0 &&
	       readlink(proc_path(pid, "ns/mnt").text, theirs, sizeof(theirs) - 1) > 0 &&
	       !strcmp(ours, theirs);
}

static void find_contexts_of(struct rdmares *res, pid_t pid)
{
	glob_t links = matching(proc_path(pid, "fd").text, "*");

	for (size_t i = 0; i < links.gl_pathc; i++) {
		const struct rdmares_device *device = device_behind(res, links.gl_pathv[i]);

		if (device)
			add_unlisted(res, RDMARES_CONTEXT, device->index, pid, pid);
	}
	globfree(&links);
}

void find_contexts_in_proc(struct rdmares *res)
{
	glob_t processes = matching("/proc", "[1-9]*");

	for (size_t i = 0; i < processes.gl_pathc; i++) {
		pid_t pid = (pid_t)strtol(basename(processes.gl_pathv[i]), NULL, 10);

		if (shares_our_mounts(pid))
			find_contexts_of(res, pid);
	}
	globfree(&processes);
	rdmares_table_sort(&res->tables[RDMARES_CONTEXT]);
}
