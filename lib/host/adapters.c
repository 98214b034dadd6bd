// SPDX-License-Identifier: MIT
#include "adapters.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* The file node_type starts with an enum rdma_node_type. */
#define NODE_RNIC 4

/* "5: LinkUp" gives "LinkUp", and "400 Gb/sec (4X NDR)" gives "4X NDR". */
static struct sysfs_value text_after(struct sysfs_value value, const char *start)
{
	struct sysfs_value rest = { 0 };
	const char *at = strstr(value.text, start);

	if (at)
		memcpy(rest.text, at + strlen(start), strcspn(at + strlen(start), ")"));
	return rest;
}

/* The kernel shows every namespace's GIDs, and gives only the name of each one's interface. */
static bool is_foreign(const struct host_gid *gid, const struct interfaces *interfaces)
{
	const struct interface *interface = interface_named(interfaces, gid->netdev.text);

	/* A port's default GID comes from its MAC address, and need not be assigned. */
	if (IN6_IS_ADDR_LINKLOCAL(&gid->address))
		return !interface;
	return !interface_address(interface, &gid->address);
}

static void read_gids(struct host_port *port, const struct interfaces *interfaces)
{
	unsigned int table_size = port->fabric == FABRIC_ROCE ? GID_INDEXES : 8;

	for (unsigned int index = 0; index < table_size; index++) {
		struct host_gid gid = { .index = index };

		/* An unused entry of an InfiniBand port still has the subnet's prefix. */
		if (inet_pton(AF_INET6, sysfs_read("%s/gids/%u", port->path, index).text,
			      &gid.address) != 1 ||
		    IN6_IS_ADDR_UNSPECIFIED(&gid.address) ||
		    (port->fabric == FABRIC_INFINIBAND && !gid.address.s6_addr32[2] &&
		     !gid.address.s6_addr32[3]))
			continue;
		if (port->fabric == FABRIC_ROCE) {
			gid.roce_v2 = strstr(
				sysfs_read("%s/gid_attrs/types/%u", port->path, index).text, "v2");
			gid.netdev = sysfs_read("%s/gid_attrs/ndevs/%u", port->path, index);
			gid.is_foreign = interfaces && is_foreign(&gid, interfaces);
		}
		*APPEND(port->gids, port->gid_count) = gid;
	}
}

static const struct host_gid *choose_gid(const struct host_port *port)
{
	const struct host_gid *best = NULL;

	if (port->fabric != FABRIC_ROCE)
		return host_port_gid(port, 0);
	for (const struct host_gid *gid = port->gids; gid < port->gids + port->gid_count; gid++) {
		if (!gid->is_foreign &&
		    (!best || gid_quality(&gid->address, gid->roce_v2) >
				      gid_quality(&best->address, best->roce_v2)))
			best = gid;
	}
	return best;
}

static struct sysfs_value find_netdev(const struct host_port *port, const char *device)
{
	if (port->fabric == FABRIC_ROCE && port->gid_count)
		return (port->best_gid ?: port->gids)->netdev;

	struct sysfs_value netdev = sysfs_read("%s/gid_attrs/ndevs/0", port->path);

	if (!*netdev.text)
		netdev = sysfs_read("%s/parent", device);

	/* IPoIB's interface, like a RoCE port's, belongs to the same PCI function. */
	struct sysfs_listing siblings = sysfs_list("%s/device/net", device);

	for (size_t i = 0; i < siblings.count && !*netdev.text; i++) {
		long from_zero =
			sysfs_number("%s/device/net/%s/dev_port", device, siblings.names[i].text);

		if (port->adapter->port_count == 1 || from_zero + 1 == port->number)
			netdev = siblings.names[i];
	}
	free(siblings.names);
	return netdev;
}

static enum fabric fabric_of(const struct host_port *port, const char *device)
{
	struct sysfs_value layer = sysfs_read("%s/link_layer", port->path);

	if (!strcmp(port->adapter->driver.text, "efa"))
		return FABRIC_EFA;
	if (sysfs_number("%s/node_type", device) == NODE_RNIC)
		return FABRIC_IWARP;
	if (!strcmp(layer.text, "InfiniBand"))
		return FABRIC_INFINIBAND;
	return strcmp(layer.text, "Ethernet") ? FABRIC_OTHER : FABRIC_ROCE;
}

static void read_port(struct host_port *port, const char *device,
		      const struct interfaces *interfaces)
{
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "%s/ports/%u", device, port->number);
	port->path = duplicate_text(path, SIZE_MAX);
	port->fabric = fabric_of(port, device);
	port->state = sysfs_number("%s/state", path);
	port->physical_state = text_after(sysfs_read("%s/phys_state", path), ": ");

	struct sysfs_value rate = sysfs_read("%s/rate", path);

	port->gbps = strtod(rate.text, NULL);
	port->lanes = text_after(rate, "(");
	if (port->fabric == FABRIC_INFINIBAND) {
		port->lid = sysfs_number("%s/lid", path);
		port->sm_lid = sysfs_number("%s/sm_lid", path);
	}
	read_gids(port, interfaces);
	port->best_gid = choose_gid(port);
	port->netdev = find_netdev(port, device);
	if (interfaces)
		port->interface = interface_named(interfaces, port->netdev.text);
}

static struct sysfs_value find_driver(const struct host_adapter *adapter, const char *device)
{
	/* Soft-iWARP borrows its interface's parent, whose driver is not its own. */
	if (!strncmp(sysfs_read("%s/node_desc", device).text, "Software iWARP", 14))
		return (struct sysfs_value){ "siw" };
	if (sysfs_exists("%s/parent", device) && sysfs_number("%s/node_type", device) != NODE_RNIC)
		return (struct sysfs_value){ "rxe" };

	struct sysfs_value driver = sysfs_link_name("%s/device/driver", device);

	/* These RDMA drivers sit on the PCI function of an Ethernet driver. */
	if (!strcmp(driver.text, "bnxt_en"))
		return (struct sysfs_value){ "bnxt_re" };
	if (!strcmp(driver.text, "ice") || !strcmp(driver.text, "i40e") ||
	    !strcmp(driver.text, "idpf"))
		return (struct sysfs_value){ "irdma" };
	return driver;
}

static void read_adapter(struct host_adapter *adapter, const char *sys,
			 const struct interfaces *interfaces)
{
	char device[PATH_MAX], function[PATH_MAX + 8];

	snprintf(device, sizeof(device), "%s/class/infiniband/%s", sys, adapter->name.text);
	adapter->driver = find_driver(adapter, device);
	adapter->driver_version = sysfs_read("%s/module/%s/version", sys, adapter->driver.text);
	adapter->firmware = sysfs_read("%s/fw_ver", device);
	adapter->board = sysfs_read("%s/board_id", device);
	adapter->abi_version = -1;
	snprintf(function, sizeof(function), "%s/device", device);
	if (strcmp(adapter->driver.text, "rxe") && strcmp(adapter->driver.text, "siw"))
		adapter->pci = read_pci_path(function);

	struct sysfs_listing ports = sysfs_list("%s/ports", device);

	adapter->port_count = ports.count;
	adapter->ports = allocate_array(ports.count + 1, sizeof(*adapter->ports));
	for (size_t i = 0; i < ports.count; i++) {
		adapter->ports[i].adapter = adapter;
		adapter->ports[i].number = strtoul(ports.names[i].text, NULL, 10);
		read_port(&adapter->ports[i], device, interfaces);
	}
	free(ports.names);
}

static void find_nodes(struct host_adapters *adapters, const char *sys)
{
	struct sysfs_listing nodes = sysfs_list("%s/class/infiniband_verbs", sys);

	adapters->uverbs_loaded = nodes.exists;
	for (const struct sysfs_value *node = nodes.names; node < nodes.names + nodes.count;
	     node++) {
		struct sysfs_value owner =
			sysfs_read("%s/class/infiniband_verbs/%s/ibdev", sys, node->text);

		for (size_t i = 0; i < adapters->count; i++) {
			if (strcmp(adapters->all[i].name.text, owner.text))
				continue;
			adapters->all[i].uverbs = *node;
			adapters->all[i].abi_version = sysfs_number(
				"%s/class/infiniband_verbs/%s/abi_version", sys, node->text);
		}
	}
	free(nodes.names);
}

void read_adapters(struct host_adapters *adapters, const char *sys,
		   const struct interfaces *interfaces)
{
	struct sysfs_listing devices = sysfs_list("%s/class/infiniband", sys);

	*adapters = (struct host_adapters){
		.core_loaded = devices.exists,
		.all = allocate_array(devices.count + 1, sizeof(*adapters->all)),
		.count = devices.count,
	};
	for (size_t i = 0; i < devices.count; i++) {
		adapters->all[i].name = devices.names[i];
		read_adapter(&adapters->all[i], sys, interfaces);
	}
	free(devices.names);
	find_nodes(adapters, sys);
}

const struct host_gid *host_port_gid(const struct host_port *port, long index)
{
	for (size_t i = 0; i < port->gid_count; i++) {
		if (port->gids[i].index == index)
			return &port->gids[i];
	}
	return NULL;
}

long host_port_pkey(const struct host_port *port, long index)
{
	return sysfs_number("%s/pkeys/%ld", port->path, index);
}

const char *fabric_name(enum fabric fabric)
{
	static const char *const names[] = { "other", "IB", "RoCE", "iWARP", "EFA" };

	return names[fabric];
}

const char *link_state_name(long state)
{
	static const char *const names[] = { "NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "DEFER" };

	return state >= 0 && state < (long)COUNT(names) ? names[state] : "unknown";
}
