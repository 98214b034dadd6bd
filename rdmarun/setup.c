// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/adapters.h"
#include "host/smc.h"
#include "rdmarun.h"
#include "text/message.h"

/* Every host gets the same, so that no two need to agree on one. */
#define ENTERPRISE_ID "RDMASCOPE"
#define DEFAULT_BUFFER "65536\n"
#define LARGEST_BUFFER "524288"

/* The kernel loads each module when it is first asked for what the module provides. */
static bool load_modules(void)
{
	bool was_loaded = smc_is_loaded();
	int fd = socket(SMC_FAMILY, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0) {
		print_errno("cannot create an SMC socket");
		print_message(
			"the kernel needs CONFIG_SMC; on the host, run: sudo modprobe -a smc smc_diag");
		return false;
	}
	close(fd);
	if (!was_loaded)
		print_message("loaded the kernel module smc");
	return true;
}

static bool stop_at_once(const struct smc_socket *socket, void *context)
{
	return false;
}

static bool load_diagnostics(void)
{
	bool was_loaded = access("/sys/module/smc_diag", F_OK) == 0;
	int err = smc_visit_sockets(stop_at_once, NULL);

	if (err)
		print_message(
			"cannot ask which connections use RDMA (%s); run: sudo modprobe smc_diag",
			strerror(-err));
	else if (!was_loaded && access("/sys/module/smc_diag", F_OK) == 0)
		print_message("loaded the kernel module smc_diag");
	return !err;
}

/* An administrator's own IDs say which hosts belong together, and are left as they are. */
static bool provide_eid(void)
{
	int count = smc_count_eids();

	/* A kernel that knows no IDs has only version 1 of SMC-R, which needs none. */
	if (count != 0)
		return true;

	int err = smc_add_eid(ENTERPRISE_ID);

	if (!err)
		print_message("added the SMC enterprise ID " ENTERPRISE_ID ", until the next boot");
	else if (err == -EPERM)
		print_message(
			"this host has no SMC enterprise ID, which RoCE v2 needs; run: sudo rdmarun --setup");
	else if (err != -EEXIST)
		print_message("cannot add an SMC enterprise ID: %s", strerror(-err));
	return !err || err == -EEXIST;
}

/*
 * TCP's buffers grow to megabytes and SMC's never do, so a client that sends all before it reads
 * can wait for ever. An administrator's own size is left as it is.
 */
static void raise_buffer(const char *name)
{
	char path[64];
	char size[16] = "";

	snprintf(path, sizeof(path), "/proc/sys/net/smc/%s", name);

	int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return;
	if (read(fd, size, sizeof(size) - 1) > 0 && !strcmp(size, DEFAULT_BUFFER) &&
	    pwrite(fd, LARGEST_BUFFER, strlen(LARGEST_BUFFER), 0) > 0)
		print_message("raised net.smc.%s to " LARGEST_BUFFER ", until the next boot", name);
	close(fd);
}

static bool find_roce_port(void)
{
	static struct host_adapters adapters;

	read_adapters(&adapters, "/sys", NULL);
	for (size_t i = 0; i < adapters.count; i++) {
		for (size_t j = 0; j < adapters.all[i].port_count; j++) {
			const struct host_port *port = &adapters.all[i].ports[j];

			if (port->fabric == FABRIC_ROCE && port->state == LINK_ACTIVE)
				return true;
		}
	}
	print_message("this host has no active RoCE port, and SMC-R runs on no other fabric");
	return false;
}

bool set_up_host(void)
{
	if (!find_roce_port() || !load_modules() || !load_diagnostics() || !provide_eid())
		return false;
	raise_buffer("wmem");
	raise_buffer("rmem");
	return true;
}
