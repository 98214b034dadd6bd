// SPDX-License-Identifier: MIT
#include "process.h"

#include <errno.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/launcher.h"
#include "host/proc.h"

#define TEXT_SIZE 8192

const struct process unknown_process = {
	.uid = (uid_t)-1,
	.rank = RDMARES_NONE,
	.pinned_bytes = RDMARES_UNKNOWN,
	.memlock_limit = RDMARES_UNKNOWN,
};

static uint64_t number_after(const char *text, const char *label, int base)
{
	const char *found = strstr(text, label);
	char *end;

	if (!found)
		return RDMARES_UNKNOWN;
	found += strlen(label);

	uint64_t value = strtoull(found, &end, base);

	return end == found ? RDMARES_UNKNOWN : value;
}

/* A capability lifts the limit only in the first user namespace, which maps every user. */
static bool in_first_user_namespace(pid_t pid)
{
	char text[128];

	return !proc_read(pid, "uid_map", text, sizeof(text)) || strstr(text, " 4294967295");
}

static void read_status(struct process *process, pid_t pid)
{
	char text[TEXT_SIZE];

	proc_read(pid, "status", text, sizeof(text));

	uint64_t pinned_kib = number_after(text, "\nVmPin:", 10);
	uint64_t capabilities = number_after(text, "\nCapEff:", 16);

	process->uid = (uid_t)number_after(text, "\nUid:", 10);
	if (pinned_kib != RDMARES_UNKNOWN)
		process->pinned_bytes = pinned_kib * 1024;
	process->memlock_exempt = capabilities != RDMARES_UNKNOWN &&
				  (capabilities >> CAP_IPC_LOCK & 1) &&
				  in_first_user_namespace(pid);
}

static void read_limit(struct process *process, pid_t pid)
{
	static const char label[] = "Max locked memory";
	char text[TEXT_SIZE];

	proc_read(pid, "limits", text, sizeof(text));
	process->memlock_limit = number_after(text, label, 10);
	if (process->memlock_limit == RDMARES_UNKNOWN && strstr(text, label))
		process->memlock_limit = UNLIMITED;
}

static void read_command(struct process *process, pid_t pid)
{
	size_t length = proc_read(pid, "cmdline", process->command, sizeof(process->command));

	while (length && !process->command[length - 1])
		length--;
	for (size_t i = 0; i < length; i++) {
		if (!process->command[i])
			process->command[i] = ' ';
	}
}

static void read_rank(struct process *process, pid_t pid)
{
	char **environment = proc_environment(pid);
	struct job job = job_from_environment(environment);

	if (job.has_rank)
		process->rank = job.rank;
	free(environment);
}

static void name_user(struct process *process)
{
	struct passwd entry;
	struct passwd *found = NULL;
	char strings[TEXT_SIZE];

	if (process->uid == (uid_t)-1)
		return;
	getpwuid_r(process->uid, &entry, strings, sizeof(strings), &found);
	if (found)
		snprintf(process->user, sizeof(process->user), "%s", found->pw_name);
	else
		snprintf(process->user, sizeof(process->user), "%u", process->uid);
}

bool process_read(struct process *process, pid_t pid, const struct process *before)
{
	char cgroups[TEXT_SIZE];
	struct proc_stat stat;

	*process = unknown_process;
	read_status(process, pid);
	read_limit(process, pid);
	read_command(process, pid);
	proc_read(pid, "cgroup", cgroups, sizeof(cgroups));
	process_parse_cgroup(process, cgroups);

	/* Last, to vouch for the rest. /proc may also hide a live process from this user. */
	if (!proc_read_stat(pid, &stat))
		return getpgid(pid) >= 0 || errno != ESRCH;
	memcpy(process->comm, stat.comm, sizeof(process->comm));
	process->start_time = stat.start_time;
	process->state = stat.state;
	if (before && before->start_time == process->start_time)
		process->rank = before->rank;
	else
		read_rank(process, pid);

	/* A user's name may come over the network, so it is asked for once. */
	if (before && before->uid == process->uid)
		memcpy(process->user, before->user, sizeof(process->user));
	else
		name_user(process);

	/* A process loses its command line early in its exit. */
	if (before && before->start_time == process->start_time && !process->command[0])
		memcpy(process->command, before->command, sizeof(process->command));
	return true;
}
