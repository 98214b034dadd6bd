// SPDX-License-Identifier: MIT
#include "inventory.h"

#include <infiniband/verbs.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "rdmares/sysfs.h"
#include "text/message.h"

static struct port *add_port(struct inventory *inventory, const char *device, uint32_t number,
			     size_t port_count)
{
	inventory->ports = reallocate(inventory->ports, inventory->count + 1, sizeof(struct port));

	struct port *port = &inventory->ports[inventory->count++];

	*port = (struct port){ .number = number, .device_index = RDMARES_NONE };
	snprintf(port->device, sizeof(port->device), "%s", device);
	if (port_count > 1)
		snprintf(port->name, sizeof(port->name), "%s/%u", device, number);
	else
		snprintf(port->name, sizeof(port->name), "%s", device);
	return port;
}

static enum port_kind kind_of(const struct rdmares_device *device)
{
	char parent[PATH_MAX];

	if (!strcmp(device->driver, "siw"))
		return PORT_SOFT_IWARP;
	/* The driver is unknown without ib_uverbs, but only Soft-RoCE has this file. */
	snprintf(parent, sizeof(parent), RDMARES_SYSFS "/%s/parent", device->name);
	if (!strcmp(device->driver, "rxe") || !access(parent, F_OK))
		return PORT_SOFT_ROCE;
	return PORT_OFFLOADED;
}

static void add_from_netlink(struct inventory *inventory)
{
	struct rdmares res;

	if (rdmares_read_devices(&res))
		return;
	for (size_t i = 0; i < res.device_count; i++) {
		const struct rdmares_device *device = &res.devices[i];

		for (size_t j = 0; j < device->port_count; j++) {
			struct port *port = add_port(inventory, device->name,
						     device->ports[j].number, device->port_count);

			port->device_index = device->index;
			port->kind = kind_of(device);
			port->is_infiniband = !strcmp(device->protocol, "ib");
			port->is_iwarp = !strcmp(device->protocol, "iw");
			memcpy(port->netdev, device->ports[j].netdev, sizeof(port->netdev));
		}
	}
	rdmares_free(&res);
}

static void add_verbs_device(struct inventory *inventory, struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_device_attr attributes = { .phys_port_cnt = 1 };

	if (context)
		ibv_query_device(context, &attributes);
	for (unsigned int number = 1; number <= attributes.phys_port_cnt; number++) {
		struct port *port = add_port(inventory, ibv_get_device_name(device), number,
					     attributes.phys_port_cnt);
		struct ibv_port_attr link;

		port->is_infiniband = context && !ibv_query_port(context, number, &link) &&
				      link.link_layer != IBV_LINK_LAYER_ETHERNET;
	}
	if (context)
		ibv_close_device(context);
}

struct inventory inventory_read(void)
{
	struct inventory inventory = { 0 };

	add_from_netlink(&inventory);
	if (inventory.count)
		return inventory;

	/* A container may be given a verbs device, yet be denied RDMA netlink. */
	struct ibv_device **devices = ibv_get_device_list(NULL);

	for (struct ibv_device **device = devices; device && *device; device++)
		add_verbs_device(&inventory, *device);
	if (devices)
		ibv_free_device_list(devices);
	return inventory;
}
