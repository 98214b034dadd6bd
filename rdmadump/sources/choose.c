// SPDX-License-Identifier: MIT
#include "choose.h"

#include <fcntl.h>
#include <netinet/ether.h>
#include <stdio.h>
#include <stdlib.h>

#include "inventory.h"
#include "kernel-probes/packets.h"
#include "rdmares/sysfs.h"
#include "text/message.h"
#include "text/units.h"

/* Before a netdev's name, this asks for libpcap whatever RDMA device is on it. */
#define PCAP_PREFIX "pcap:"
#define MADS "mad"

struct chooser {
	struct sources *sources;
	const struct options *options;
	struct inventory inventory;
	struct buf error;
};

/* "DEVICE" for its first port, "DEVICE/PORT" as rdma(8) writes it, or "DEVICE:PORT". */
static const struct port *find_port(const struct inventory *inventory, const char *name)
{
	for (size_t i = 0; i < inventory->count; i++) {
		const struct port *port = &inventory->ports[i];
		size_t length = strlen(port->device);
		uint64_t number;

		if (strncmp(name, port->device, length) != 0)
			continue;
		if (!name[length] || (strchr("/:", name[length]) &&
				      parse_number(name + length + 1, UINT32_MAX, &number) &&
				      number == port->number))
			return port;
	}
	return NULL;
}

static const struct port *port_on(const struct inventory *inventory, const char *netdev,
				  enum port_kind kind)
{
	for (size_t i = 0; i < inventory->count; i++) {
		if (inventory->ports[i].kind == kind && !strcmp(inventory->ports[i].netdev, netdev))
			return &inventory->ports[i];
	}
	return NULL;
}

static bool add(struct chooser *chooser, struct source *source)
{
	if (source)
		chooser->sources->open[chooser->sources->count++] = source;
	return source;
}

static void warn_of_missed_traffic(const struct port *port)
{
	if (port->kind == PORT_SOFT_ROCE)
		print_message(
			"note: packets between two QPs of %s itself (loopback) never reach %s, and are "
			"not captured: -i %s has them too",
			port->name, port->netdev, port->name);
	else if (port->kind == PORT_SOFT_IWARP && strcmp(port->netdev, "lo") != 0)
		print_message(
			"note: %s's connections within this host go over lo, not %s: add -i lo for those",
			port->name, port->netdev);
	else if (port->kind == PORT_OFFLOADED)
		print_message(
			"note: %s offloads RDMA, so libpcap on %s sees none of its own traffic, only "
			"what is mirrored to it",
			port->name, port->netdev);
}

static void add_loopback(struct chooser *chooser, const struct port *port)
{
	const struct source *netdev = chooser->sources->open[chooser->sources->count - 1];

	if (!add(chooser,
		 loopback_open(netdev, port->device_index, chooser->options, &chooser->error)))
		print_message(
			"note: packets between two QPs of %s itself (loopback) are not captured: %s",
			port->name, buf_text(&chooser->error));
	chooser->error.length = 0;
}

static bool open_port(struct chooser *chooser, const struct port *port)
{
	const struct options *options = chooser->options;
	enum traffic traffic = port->kind == PORT_SOFT_ROCE ? TRAFFIC_ROCE : TRAFFIC_IWARP;

	if (port->kind == PORT_OFFLOADED)
		return add(chooser, sniffer_open(port->name, port->device, port->number, options,
						 &chooser->error));
	if (!port->netdev[0]) {
		buf_str(&chooser->error,
			"its netdev is in another network namespace: capture there");
		return false;
	}
	if (!add(chooser, netdev_open(port->name, port->netdev, traffic, options, &chooser->error)))
		return false;
	if (port->kind == PORT_SOFT_ROCE)
		add_loopback(chooser, port);
	else
		warn_of_missed_traffic(port);
	return true;
}

static bool open_netdev(struct chooser *chooser, const char *netdev, bool may_sniff)
{
	const struct inventory *inventory = &chooser->inventory;
	const struct port *offloaded = port_on(inventory, netdev, PORT_OFFLOADED);

	if (strcmp(netdev, "any") != 0 && !if_nametoindex(netdev)) {
		buf_str(&chooser->error, "no such netdev or RDMA port; rdmadump -D lists them");
		return false;
	}
	if (offloaded && may_sniff) {
		if (open_port(chooser, offloaded))
			return true;
		print_message("%s: %s", offloaded->name, buf_text(&chooser->error));
		chooser->error.length = 0;
	}
	if (!add(chooser,
		 netdev_open(netdev, netdev, TRAFFIC_ANY, chooser->options, &chooser->error)))
		return false;
	for (size_t i = 0; i < inventory->count; i++) {
		if (!strcmp(inventory->ports[i].netdev, netdev))
			warn_of_missed_traffic(&inventory->ports[i]);
	}
	return true;
}

/* "mad", or "mad:DEVICE". */
static bool names_mads(const char *name)
{
	return !strcmp(name, MADS) || !strncmp(name, MADS ":", strlen(MADS ":"));
}

static bool open_mads(struct chooser *chooser, const char *name)
{
	const char *colon = strchr(name, ':');
	const struct port *port = colon ? find_port(&chooser->inventory, colon + 1) : NULL;
	const char *problem = NULL;

	if (colon && (!port || strcmp(port->device, colon + 1) != 0))
		problem = "no such RDMA device; rdmadump -D lists them";
	else if (port && port->is_iwarp)
		problem = "iWARP has no MADs";
	else if (port && port->device_index == RDMARES_NONE)
		problem = "RDMA netlink is needed to tell one device's MADs from another's";
	if (problem) {
		buf_str(&chooser->error, problem);
		return false;
	}
	return add(chooser, mad_open(name, port ? port->device_index : PROBE_ANY_DEVICE,
				     chooser->options, &chooser->error));
}

static void learn_mac(struct source *source, const char *netdev)
{
	char path[128], text[32];

	snprintf(path, sizeof(path), "/sys/class/net/%s/address", netdev);
	source->has_mac = rdmares_read_line(AT_FDCWD, path, text, sizeof(text)) &&
			  ether_aton_r(text, &source->mac);
}

static void open_named(struct chooser *chooser, const char *name)
{
	size_t first = chooser->sources->count;
	const struct port *port = find_port(&chooser->inventory, name);
	bool forced = !strncmp(name, PCAP_PREFIX, strlen(PCAP_PREFIX));
	const char *netdev = forced ? name + strlen(PCAP_PREFIX) : name;
	bool opened;

	if (names_mads(name))
		opened = open_mads(chooser, name);
	else if (port)
		opened = open_port(chooser, port);
	else
		opened = open_netdev(chooser, netdev, !forced);
	if (!opened)
		exit_with_message(EXIT_FAILURE, "%s: %s", name, buf_text(&chooser->error));
	for (size_t i = first; i < chooser->sources->count; i++)
		learn_mac(chooser->sources->open[i], port ? port->netdev : netdev);
}

struct numbered {
	uint64_t left;
	char name[RDMARES_NAME_SIZE + 16];
};

static void count_down(void *context, const char *name, const char *way, bool is_rdma_device)
{
	struct numbered *numbered = context;

	if (!--numbered->left)
		snprintf(numbered->name, sizeof(numbered->name), "%s", name);
}

/* A number is a line of -D, unless a netdev has it for a name. */
static void open_chosen(struct chooser *chooser, const char *name)
{
	struct numbered numbered = { 0 };

	if (!if_nametoindex(name) && parse_number(name, UINT32_MAX, &numbered.left))
		sources_list(count_down, &numbered);
	open_named(chooser, *numbered.name ? numbered.name : name);
}

void sources_open(struct sources *sources, const struct options *options)
{
	struct chooser chooser = { sources, options, inventory_read() };

	if (!options->interface_count && chooser.inventory.count != 1)
		usage_error(
			"say what to capture with -i (rdmadump -D lists the choices), or what to "
			"read with -r");
	if (!options->interface_count)
		open_named(&chooser, chooser.inventory.ports[0].name);
	for (size_t i = 0; i < options->interface_count; i++)
		open_chosen(&chooser, options->interfaces[i]);
	free(chooser.inventory.ports);
	buf_free(&chooser.error);
}

void sources_close(struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		sources->open[i]->ops->close(sources->open[i]);
}

static bool is_watched(const struct sources *sources, const struct port *port)
{
	for (size_t i = 0; i < sources->count; i++) {
		const char *name = sources->open[i]->interface.name;

		if (!strcmp(name, port->name) || !strcmp(name, port->netdev) || names_mads(name))
			return true;
	}
	return false;
}

void sources_explain_silence(const struct sources *sources)
{
	struct inventory inventory = inventory_read();
	struct buf others = { 0 };

	for (size_t i = 0; i < inventory.count; i++) {
		if (!is_watched(sources, &inventory.ports[i]))
			buf_printf(&others, " %s", inventory.ports[i].name);
	}
	if (others.length)
		print_message("no RDMA traffic was seen; this host's other RDMA devices are:%s",
			      buf_text(&others));
	buf_free(&others);
	free(inventory.ports);
}

static void describe_port(struct buf *way, const struct port *port)
{
	if (port->kind == PORT_OFFLOADED) {
		buf_str(way, port->is_infiniband ? "InfiniBand" :
			     port->is_iwarp	 ? "iWARP" :
						   "RoCE");
		buf_str(way, " adapter: verbs sniffer, if the adapter has one");
		return;
	}
	buf_str(way, port->kind == PORT_SOFT_ROCE ? "Soft-RoCE: " : "Soft-iWARP: ");
	if (port->netdev[0])
		buf_printf(way, "libpcap on %s%s", port->netdev,
			   port->kind == PORT_SOFT_ROCE ?
				   ", and as root a kernel probe for traffic within the device" :
				   "; not traffic within this host, which is on lo");
	else
		buf_str(way, "cannot be captured here; its netdev is in another namespace");
}

void sources_list(source_visitor *show, void *context)
{
	struct inventory inventory = inventory_read();
	struct if_nameindex *netdevs = if_nameindex();
	struct buf way = { 0 };

	for (size_t i = 0; i < inventory.count; i++) {
		way.length = 0;
		describe_port(&way, &inventory.ports[i]);
		show(context, inventory.ports[i].name, buf_text(&way), true);
	}
	for (const struct if_nameindex *at = netdevs; at && at->if_name; at++) {
		const struct port *offloaded = port_on(&inventory, at->if_name, PORT_OFFLOADED);

		way.length = 0;
		buf_str(&way, "netdev: ");
		if (offloaded)
			buf_printf(&way, "the verbs sniffer of %s, or failing that ",
				   offloaded->name);
		buf_str(&way, "libpcap");
		show(context, at->if_name, buf_text(&way), false);
	}
	if (inventory.count)
		show(context, MADS,
		     "management datagrams of every device, or of mad:DEVICE: kernel probes", true);
	show(context, "any", "every netdev: libpcap; not what adapters offload", false);
	if (netdevs)
		if_freenameindex(netdevs);
	buf_free(&way);
	free(inventory.ports);
}
