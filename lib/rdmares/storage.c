// SPDX-License-Identifier: MIT
#include "storage.h"

#include <fcntl.h>
#include <glob.h>
#include <mntent.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "host/proc.h"
#include "sysfs.h"

#define OPTION_SIZE 64

struct sockaddr_in6 rdmares_widen(const union rdmares_address *address)
{
	struct sockaddr_in6 wide = { .sin6_family = AF_INET6, .sin6_port = address->v4.sin_port };

	if (address->any.sa_family != AF_INET)
		return address->v6;
	wide.sin6_addr.s6_addr16[5] = 0xffff;
	wide.sin6_addr.s6_addr32[3] = address->v4.sin_addr.s_addr;
	return wide;
}

bool rdmares_same_address(const union rdmares_address *left, const union rdmares_address *right)
{
	struct sockaddr_in6 one = rdmares_widen(left);
	struct sockaddr_in6 other = rdmares_widen(right);

	return one.sin6_port == other.sin6_port &&
	       IN6_ARE_ADDR_EQUAL(&one.sin6_addr, &other.sin6_addr);
}

/* From a list such as "traddr=192.0.2.1,trsvcid=4420". `key` ends with its "=". */
static const char *option(const char *list, const char *key, char value[OPTION_SIZE])
{
	for (const char *at = list; at; at = strchr(at, ',')) {
		at += *at == ',';
		if (strncmp(at, key, strlen(key)) != 0)
			continue;
		at += strlen(key);
		snprintf(value, OPTION_SIZE, "%.*s", (int)strcspn(at, ","), at);
		return value;
	}
	return NULL;
}

static void add(struct rdmares_storage *storage, struct rdmares_storage_user user, const char *name,
		const char *host, const char *port)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };
	struct addrinfo *found;

	if (!host || getaddrinfo(host, port, &hints, &found))
		return;
	memcpy(&user.peer, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	snprintf(user.name, sizeof(user.name), "%s", name);
	*APPEND(storage->users, storage->count) = user;
}

static void read_controller(struct rdmares_storage *storage, const char *path)
{
	int directory = open(path, O_PATH | O_CLOEXEC);
	char transport[16], state[32], address[256], host[OPTION_SIZE], port[OPTION_SIZE];

	if (directory < 0)
		return;
	if (rdmares_read_line(directory, "transport", transport, sizeof(transport)) &&
	    !strcmp(transport, "rdma") &&
	    rdmares_read_line(directory, "state", state, sizeof(state)) &&
	    rdmares_read_line(directory, "address", address, sizeof(address)))
		add(storage,
		    (struct rdmares_storage_user){ "nvme_rdma",
						   .is_leaving = strstr(state, "deleting") },
		    basename(path), option(address, "traddr=", host),
		    option(address, "trsvcid=", port) ?: "4420");
	close(directory);
}

static void read_mounts(struct rdmares_storage *storage)
{
	FILE *table = setmntent(proc_path(0, "mounts").text, "re");
	char strings[8192], host[OPTION_SIZE], port[OPTION_SIZE], protocol[OPTION_SIZE];
	struct mntent mount;

	while (table && getmntent_r(table, &mount, strings, sizeof(strings))) {
		if (!strncmp(mount.mnt_type, "nfs", strlen("nfs")) &&
		    option(mount.mnt_opts, "proto=", protocol) && strstr(protocol, "rdma"))
			add(storage, (struct rdmares_storage_user){ "rpcrdma" }, mount.mnt_dir,
			    option(mount.mnt_opts, "addr=", host),
			    option(mount.mnt_opts, "port=", port) ?: "2049");
	}
	if (table)
		endmntent(table);
}

struct rdmares_storage rdmares_read_storage(void)
{
	struct rdmares_storage storage = { 0 };
	glob_t controllers = { 0 };

	glob("/sys/class/nvme/nvme*", 0, NULL, &controllers);
	for (size_t i = 0; i < controllers.gl_pathc; i++)
		read_controller(&storage, controllers.gl_pathv[i]);
	globfree(&controllers);
	read_mounts(&storage);
	return storage;
}

bool rdmares_name_storage(const struct rdmares_storage *storage, const char *module,
			  const union rdmares_address *peer, char name[RDMARES_NAME_SIZE])
{
	bool is_needed = false;

	name[0] = '\0';
	for (size_t i = 0; i < storage->count; i++) {
		const struct rdmares_storage_user *user = &storage->users[i];
		size_t length = strlen(name);

		if (strcmp(user->module, module) != 0 || !rdmares_same_address(&user->peer, peer))
			continue;
		if (length + !!length + strlen(user->name) < RDMARES_NAME_SIZE)
			stpcpy(stpcpy(name + length, length ? "," : ""), user->name);
		is_needed |= !user->is_leaving;
	}
	return is_needed;
}
