// SPDX-License-Identifier: MIT
#include "subject.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/count.h"
#include "host/launcher.h"
#include "host/proc.h"
#include "host/sysfs.h"
#include "report.h"

#define NODES "/dev/infiniband/"

static bool same_file(const char *one, const char *other)
{
	struct stat a, b;

	return !stat(one, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool shares(pid_t pid, const char *name)
{
	return same_file(proc_path(pid, "%s", name).text, proc_path(0, "%s", name).text);
}

static bool enter(pid_t pid, const char *name)
{
	int fd = open(proc_path(pid, "%s", name).text, O_RDONLY | O_CLOEXEC);
	bool entered = fd >= 0 && setns(fd, 0) == 0;

	if (fd >= 0)
		close(fd);
	return entered;
}

/* The owner of a rootless container may enter its network by way of its user namespace. */
static bool enter_network(pid_t pid)
{
	return shares(pid, "ns/net") || enter(pid, "ns/net") ||
	       (enter(pid, "ns/user") && enter(pid, "ns/net"));
}

static bool has_capability(pid_t pid, int capability)
{
	uint64_t effective;

	return proc_status_number(pid, "CapEff:", 16, &effective) && effective >> capability & 1;
}

static void read_memlock(struct subject *subject)
{
	static const char label[] = "Max locked memory";
	char text[4096], *end;

	proc_read(subject->pid, "limits", text, sizeof(text));

	const char *limit = strstr(text, label) ? strstr(text, label) + strlen(label) : "";

	subject->memlock = strtoull(limit, &end, 10);
	if (end == limit)
		subject->memlock = MEMLOCK_UNLIMITED;
	/* Only in the initial user namespace, which maps every id, does the capability count. */
	subject->may_exceed_memlock = has_capability(subject->pid, CAP_IPC_LOCK) &&
				      (!proc_read(subject->pid, "uid_map", text, sizeof(text)) ||
				       strstr(text, "4294967295"));
}

static bool is_in_container(const struct subject *subject)
{
	static const char *const variables[] = { "container", "KUBERNETES_SERVICE_HOST",
						 "APPTAINER_CONTAINER", "SINGULARITY_CONTAINER" };

	for (size_t i = 0; i < COUNT(variables); i++) {
		if (environment_value(subject->environment, variables[i]))
			return true;
	}
	return sysfs_exists("%s/.dockerenv", subject->root) ||
	       sysfs_exists("%s/run/.containerenv", subject->root);
}

static struct words mapped_libraries(pid_t pid)
{
	FILE *maps = fopen(proc_path(pid, "maps").text, "re");
	struct words paths = { 0 };
	char line[PATH_MAX + 128];

	while (maps && fgets(line, sizeof(line), maps)) {
		const char *path = strchr(line, '/');

		if (path && strstr(line, " r-xp "))
			add_word(&paths, phrase("%.*s", (int)strcspn(path, "\n"), path));
	}
	if (maps)
		fclose(maps);
	return paths;
}

static bool same_variable(const struct subject *subject, const char *name)
{
	return !strcmp(environment_value(subject->environment, name) ?: "", getenv(name) ?: "");
}

static void read_process(struct subject *subject, pid_t pid)
{
	struct proc_stat stat;

	if (!proc_read_stat(pid, &stat))
		exit_with_message(EXIT_TROUBLE, "there is no process %d", pid);
	if (stat.state == 'Z')
		exit_with_message(EXIT_TROUBLE, "process %d has ended", pid);
	subject->environment = proc_environment(pid);
	if (!subject->environment || access(proc_path(pid, "root/").text, X_OK))
		exit_with_message(EXIT_TROUBLE, "cannot inspect process %d: %s%s", pid,
				  strerror(errno),
				  geteuid() ? " (run as its user, or as root)" : "");
	subject->name = phrase("%s", stat.comm);
	subject->root = phrase("%s", proc_path(pid, "root").text);
	subject->cwd = phrase("%s", proc_path(pid, "cwd").text);
	subject->mapped = mapped_libraries(pid);
	subject->shares_libraries = shares(pid, "ns/mnt") && shares(pid, "root") &&
				    same_variable(subject, "LD_LIBRARY_PATH") &&
				    same_variable(subject, "RDMAV_DRIVERS");
}

void find_subject(struct subject *subject, pid_t pid)
{
	uint64_t uid = geteuid();

	*subject = (struct subject){
		.pid = pid,
		.root = "",
		.cwd = ".",
		.environment = environ,
		.shares_libraries = true,
	};
	if (pid) {
		read_process(subject, pid);
		proc_status_number(pid, "Uid:", 10, &uid);
	}
	subject->uid = uid;
	subject->sys = phrase("%s/sys", subject->root);
	subject->in_container = is_in_container(subject);
	read_memlock(subject);
	subject->shares_network = !pid || enter_network(pid);
}

static bool is_in_group(pid_t pid, gid_t group)
{
	static char status[65536];
	uint64_t own;

	if (proc_status_number(pid, "Gid:", 10, &own) && own == group)
		return true;
	proc_read(pid, "status", status, sizeof(status));

	const char *line = strstr(status, "\nGroups:") ?: "\n";
	struct words groups = split(phrase("%.*s", (int)strcspn(line + 1, "\n"), line + 1), " \t");

	for (size_t i = 1; i < groups.count; i++) {
		if (strtoul(groups.all[i], NULL, 10) == group)
			return true;
	}
	return false;
}

static int error_by_mode(const struct subject *subject, const char *path)
{
	struct stat node;

	if (stat(path, &node))
		return errno;

	int shift = node.st_uid == subject->uid		   ? 6 :
		    is_in_group(subject->pid, node.st_gid) ? 3 :
							     0;
	bool allowed = (node.st_mode >> shift & (R_OK | W_OK)) == (R_OK | W_OK);

	return allowed || has_capability(subject->pid, CAP_DAC_OVERRIDE) ? 0 : EACCES;
}

int node_error(const struct subject *subject, const char *node)
{
	const char *path = phrase("%s" NODES "%s", subject->root, node);

	if (subject->pid)
		return error_by_mode(subject, path);

	/* This opens the node because access() does not ask the cgroup's device filter. */
	int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return errno;
	close(fd);
	return 0;
}

struct words open_nodes(pid_t pid)
{
	struct sysfs_listing descriptors = sysfs_list("%s", proc_path(pid, "fd").text);
	struct words nodes = { 0 };

	for (size_t i = 0; i < descriptors.count; i++) {
		char target[PATH_MAX] = { 0 };

		if (readlink(proc_path(pid, "fd/%s", descriptors.names[i].text).text, target,
			     sizeof(target) - 1) < 0)
			continue;

		/* The path of another mount namespace's file may have a prefix. */
		const char *node = strstr(target, NODES "uverbs");

		if (node)
			add_new_word(&nodes, split(node + strlen(NODES), " ").all[0]);
	}
	free(descriptors.names);
	return nodes;
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
	struct proc_stat stat;

	while (pid > 1 && proc_read_stat(pid, &stat)) {
		pid = stat.ppid;
		if (pid == ancestor)
			return true;
	}
	return false;
}

pid_t descendant_with_open_node(pid_t pid)
{
	struct sysfs_listing processes = sysfs_list("/proc");
	pid_t found = 0;

	for (size_t i = 0; i < processes.count && !found; i++) {
		pid_t other = (pid_t)strtol(processes.names[i].text, NULL, 10);

		if (descends_from(other, pid) && open_nodes(other).count)
			found = other;
	}
	free(processes.names);
	return found;
}
