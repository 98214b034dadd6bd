// SPDX-License-Identifier: MIT
#include "settings.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "launcher.h"

#define LARGEST_FILE 65536

/* Other programs use the prefixes MC_ and FI_ too, some of them for credentials. */
static const char *const rdma_variables[] = {
	"NCCL_IB_*",
	"NCCL_NET",
	"NCCL_NET_GDR_*",
	"NCCL_NET_PLUGIN",
	"NCCL_CROSS_NIC",
	"NCCL_DMABUF_ENABLE",
	"NCCL_SOCKET_IFNAME",
	"UCX_TLS",
	"UCX_NET_DEVICES",
	"UCX_IB_*",
	"UCX_[RD]C_*",
	"UCX_UD_*",
	"UCX_GID_INDEX",
	"NVSHMEM_HCA_*",
	"NVSHMEM_IB_*",
	"NVSHMEM_IBGDA_*",
	"NVSHMEM_REMOTE_TRANSPORT",
	"FI_PROVIDER",
	"FI_VERBS_*",
	"FI_EFA_*",
	"MC_GID_INDEX",
	"MC_PKEY_INDEX",
	"MC_IB_*",
	"MC_MTU",
	"MC_TE_FILTERS",
	"MC_MS_FILTERS",
	"MC_FORCE_TCP",
	"RDMAV_*",
	"IBV_DRIVERS",
	"IBV_FORK_SAFE",
	"MLX5_*",
};

static bool concerns_rdma(const char *name)
{
	for (size_t i = 0; i < COUNT(rdma_variables); i++) {
		if (fnmatch(rdma_variables[i], name, 0) == 0)
			return true;
	}
	return false;
}

/* The first source that sets a name wins. */
static void add(struct settings *settings, const char *name, const char *value, const char *file)
{
	if (!concerns_rdma(name) || setting_named(settings, name))
		return;
	*APPEND(settings->all, settings->count) = (struct setting){
		duplicate_text(name, SIZE_MAX),
		duplicate_text(value, SIZE_MAX),
		file ? duplicate_text(file, SIZE_MAX) : NULL,
	};
}

static char *read_small_file(const char *prefix, const char *file)
{
	char path[2 * PATH_MAX];
	char *text = allocate(LARGEST_FILE + 1);

	snprintf(path, sizeof(path), "%s/%s", prefix, file);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd >= 0) {
		if (read(fd, text, LARGEST_FILE) < 0)
			*text = '\0';
		close(fd);
	}
	return text;
}

/* NCCL strips neither spaces nor quotes: setEnvFile() in its misc/param.cc. */
static void read_nccl_file(struct settings *settings, const char *prefix, const char *file)
{
	char *text = read_small_file(prefix, file), *rest = text;

	for (char *value; (value = strsep(&rest, "\r\n"));) {
		const char *name = strsep(&value, "=");

		if (value && !strncmp(name, "NCCL_", 5))
			add(settings, name, value, file);
	}
	free(text);
}

static char *trimmed(char *text)
{
	text += strspn(text, " \t\r");
	for (char *end = strchr(text, '\0'); end > text && strchr(" \t\r", end[-1]);)
		*--end = '\0';
	return text;
}

/*
 * UCX reads an INI file, in which the last line for a name wins. Its sections apply only to some
 * CPUs or machines, and are left out here.
 */
static void read_ucx_file(struct settings *settings, const char *prefix, const char *file)
{
	char *text = read_small_file(prefix, file);
	char *section = *text == '[' ? text : strstr(text, "\n[");

	if (section)
		*section = '\0';
	for (bool is_first = false; !is_first;) {
		char *newline = strrchr(text, '\n');
		char *value = newline ? newline + 1 : text;
		const char *name = trimmed(strsep(&value, "="));

		if (value && strstr(value, " ;"))
			*strstr(value, " ;") = '\0';
		if (value && !strncmp(name, "UCX_", 4))
			add(settings, name, trimmed(value), file);
		is_first = !newline;
		if (newline)
			*newline = '\0';
	}
	free(text);
}

static void read_files(struct settings *settings, char *const *environment, const char *root,
		       const char *cwd)
{
	const char *home = environment_value(environment, "HOME");
	const char *nccl_file = environment_value(environment, "NCCL_CONF_FILE");
	const char *ucx_directories[] = { environment_value(environment, "UCX_CONFIG_DIR"), home,
					  "/etc/ucx" };
	char file[PATH_MAX];

	if (nccl_file && *nccl_file) {
		read_nccl_file(settings, *nccl_file == '/' ? root : cwd, nccl_file);
	} else if (home) {
		snprintf(file, sizeof(file), "%s/.nccl.conf", home);
		read_nccl_file(settings, root, file);
	}
	read_nccl_file(settings, root, "/etc/nccl.conf");

	read_ucx_file(settings, cwd, "./ucx.conf");
	for (size_t i = 0; i < COUNT(ucx_directories); i++) {
		if (!ucx_directories[i])
			continue;
		snprintf(file, sizeof(file), "%s/ucx.conf", ucx_directories[i]);
		read_ucx_file(settings, *file == '/' ? root : cwd, file);
	}
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct setting *)a)->name, ((const struct setting *)b)->name);
}

void read_settings(struct settings *settings, char *const *environment, const char *root,
		   const char *cwd)
{
	*settings = (struct settings){ 0 };
	for (char *const *variable = environment; variable && *variable; variable++) {
		size_t length = strcspn(*variable, "=");
		char *name = duplicate_text(*variable, length);

		if ((*variable)[length])
			add(settings, name, *variable + length + 1, NULL);
		free(name);
	}
	read_files(settings, environment, root, cwd);
	if (settings->count)
		qsort(settings->all, settings->count, sizeof(*settings->all), compare_names);
}

const struct setting *setting_named(const struct settings *settings, const char *name)
{
	for (size_t i = 0; name && i < settings->count; i++) {
		if (!strcmp(settings->all[i].name, name))
			return &settings->all[i];
	}
	return NULL;
}
