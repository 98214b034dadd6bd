// SPDX-License-Identifier: MIT
/* Container runtimes and batch systems show in the cgroup paths that they make. */
#include <stdio.h>

#include "base/count.h"
#include "process.h"

#define CONTAINER_ID_LENGTH 64
#define SHORT_ID_LENGTH 12

struct marker {
	const char *text;
	const char *runtime;
};

static const char *runtime_of(const char *path)
{
	static const struct marker markers[] = {
		{ "kubepods", "k8s" }, { "libpod", "podman" },	       { "docker", "docker" },
		{ "crio", "crio" },    { "containerd", "containerd" },
	};

	for (size_t i = 0; i < COUNT(markers); i++) {
		if (strstr(path, markers[i].text))
			return markers[i].runtime;
	}
	return "container";
}

/* The innermost, where containers are nested. */
static const char *find_container_id(const char *path)
{
	const char *found = NULL;

	while (*path) {
		size_t digits = strspn(path, "0123456789abcdef");

		if (digits == CONTAINER_ID_LENGTH)
			found = path;
		path += digits ? digits : 1;
	}
	return found;
}

static void name_container(struct process *process, const char *path)
{
	/* The name follows the marker. */
	static const struct marker markers[] = {
		{ "/lxc.payload.", "lxc" },
		{ "/lxc/", "lxc" },
		{ "/machine.slice/machine-", "machine" },
		{ "/job_", "slurm" },
	};
	const char *id = find_container_id(path);

	if (id) {
		snprintf(process->container, sizeof(process->container), "%s:%.*s",
			 runtime_of(path), SHORT_ID_LENGTH, id);
		return;
	}
	for (size_t i = 0; i < COUNT(markers); i++) {
		const char *name = strstr(path, markers[i].text);

		if (!name || (strcmp(markers[i].runtime, "slurm") == 0 && !strstr(path, "slurm")))
			continue;
		name += strlen(markers[i].text);

		size_t length = strcspn(name, "/");
		const char *suffix = memmem(name, length, ".scope", strlen(".scope"));

		snprintf(process->container, sizeof(process->container), "%s:%.*s",
			 markers[i].runtime, (int)(suffix ? (size_t)(suffix - name) : length),
			 name);
		return;
	}
}

/* A line is "ID:CONTROLLERS:PATH". With several hierarchies, the longest path tells most. */
void process_parse_cgroup(struct process *process, const char *text)
{
	char path[1024] = "";

	while (*text) {
		const char *end = strchrnul(text, '\n');
		const char *start = memchr(text, '/', end - text);

		if (start && (size_t)(end - start) > strlen(path))
			snprintf(path, sizeof(path), "%.*s", (int)(end - start), start);
		text = *end ? end + 1 : end;
	}
	snprintf(process->cgroup, sizeof(process->cgroup), "%.*s", (int)sizeof(process->cgroup) - 1,
		 path);
	name_container(process, path);
}
