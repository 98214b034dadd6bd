// SPDX-License-Identifier: MIT
#include "ports.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver.h"

#define TEXT_SIZE 96

static void port_path(char *path, uint32_t device, const char *name)
{
	snprintf(path, TEXT_SIZE, "/sys/class/infiniband/%s_%u/ports/1/%s", driver.name, device,
		 name);
}

/* A file that is missing reads as empty. */
static char *read_line(char *text, uint32_t device, const char *name)
{
	port_path(text, device, name);

	int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, TEXT_SIZE - 1);

	if (fd >= 0)
		close(fd);
	text[length > 0 ? length : 0] = '\0';
	text[strcspn(text, "\n")] = '\0';
	return text;
}

static struct timespec state_modified(uint32_t device)
{
	char path[TEXT_SIZE];
	struct stat status = { 0 };

	port_path(path, device, "state");
	stat(path, &status);
	return status.st_mtim;
}

bool port_state_file_changed(uint32_t device)
{
	struct timespec known = fabric->devices[device].port.state_modified;
	struct timespec actual = state_modified(device);

	return known.tv_sec != actual.tv_sec || known.tv_nsec != actual.tv_nsec;
}

void port_refresh(uint32_t device)
{
	struct port *port = &fabric->devices[device].port;
	struct timespec modified = state_modified(device);
	char text[TEXT_SIZE];
	unsigned long state = strtoul(read_line(text, device, "state"), NULL, 10);

	/* The file is empty for a moment while a shell rewrites it. */
	if (state >= IBV_PORT_DOWN && state <= IBV_PORT_ACTIVE) {
		port->state = state;
		port->state_modified = modified;
	}
}

void port_load(uint32_t device)
{
	struct port *port = &fabric->devices[device].port;
	char text[TEXT_SIZE];

	port->is_ethernet = !strcmp(read_line(text, device, "link_layer"), "Ethernet");
	port->lid = strtoul(read_line(text, device, "lid"), NULL, 0);
	for (port->gid_count = 0; port->gid_count < MAX_GIDS; port->gid_count++) {
		char name[16];

		snprintf(name, sizeof(name), "gids/%u", port->gid_count);
		if (!inet_pton(AF_INET6, read_line(text, device, name),
			       &port->gids[port->gid_count]))
			break;
	}
	port->ifindex = if_nametoindex(read_line(text, device, "gid_attrs/ndevs/0"));
	port->guid = port->gids[0].global.interface_id;
	/* The subnet is the third byte of the IPv4 address, or the last of the GID's prefix. */
	port->subnet = port->is_ethernet ? port->gids[2].raw[14] : port->gids[0].raw[7];
	port->is_known = true;
	port_refresh(device);
}

bool port_has_gid(const struct port *port, uint32_t index)
{
	return index < port->gid_count && port->gids[index].global.interface_id;
}

bool gid_is_ipv4(const uint8_t *gid)
{
	static const uint8_t prefix[12] = { [10] = 0xff, [11] = 0xff };

	return !memcmp(gid, prefix, sizeof(prefix));
}

static bool port_answers_to(const struct port *port, const struct ib_uverbs_qp_dest *address)
{
	if (port->lid && port->lid != address->dlid)
		return false;
	if (!address->is_global)
		return port->lid;
	for (uint32_t i = 0; i < port->gid_count; i++) {
		if (port_has_gid(port, i) && !memcmp(&port->gids[i], address->dgid, 16))
			return true;
	}
	return false;
}

struct device *route(const struct device *from, const struct ib_uverbs_qp_dest *to)
{
	for (struct device *device = fabric->devices; device < fabric->devices + MAX_DEVICES;
	     device++) {
		const struct port *port = &device->port;

		if (port->is_known && port->subnet == from->port.subnet &&
		    port->state == IBV_PORT_ACTIVE && from->port.state == IBV_PORT_ACTIVE &&
		    port_answers_to(port, to))
			return device;
	}
	return NULL;
}

/* After rdma_check_ah_attr(), rdma_fill_sgid_attr() and ib_resolve_eth_dmac() in Linux. */
int address_check(const struct device *from, const struct ib_uverbs_qp_dest *to)
{
	const struct port *port = &from->port;

	if (to->port_num != 1 || (port->is_ethernet && !to->is_global))
		return EINVAL;
	if (!to->is_global)
		return 0;
	if (to->sgid_index >= port->gid_count)
		return EINVAL;
	if (!port_has_gid(port, to->sgid_index))
		return ENODATA;
	if (!gid_is_roce_v2(port, to->sgid_index))
		return 0;
	if (gid_is_ipv4(port->gids[to->sgid_index].raw) != gid_is_ipv4(to->dgid))
		return EINVAL;
	/* Nobody answers the request for the MAC address. */
	return route(from, to) ? 0 : ETIMEDOUT;
}
