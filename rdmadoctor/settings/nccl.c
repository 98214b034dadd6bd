// SPDX-License-Identifier: MIT
/*
 * NCCL, and RCCL, which shares its variables: ncclIbInitDevices() and ncclIbGetGidIndex() in
 * transport/net_ib, parseStringList() and matchIfList() in misc/utils.cc, and ncclLoadParam().
 */
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "reader.h"

/* MAX_IB_DEVS */
#define MOST_ENTRIES 32

/* A word such as "true" is read as 0, and only an empty value or an overflow as the default. */
static long long read_number(const struct setting *setting, long long fallback)
{
	if (!setting || !*setting->value)
		return fallback;
	errno = 0;

	long long number = strtoll(setting->value, NULL, 0);

	return errno ? fallback : number;
}

static void read_list(const struct setting *setting, struct device_list *list)
{
	const char *text = setting ? setting->value : "";

	list->setting = *text ? setting : NULL;
	list->excludes = *text == '^';
	text += list->excludes;
	list->by_prefix = *text != '=';

	struct words entries = split(text + !list->by_prefix, ",");

	for (size_t i = 0; i < entries.count && list->count < MOST_ENTRIES; i++) {
		const char *entry = entries.all[i], *port = strchrnul(entry, ':');
		bool has_port = port[0] && port[1] && port[1] != ':';

		if (port != entry)
			add_entry(list, phrase("%.*s", (int)(port - entry), entry),
				  has_port ? strtol(port + 1, NULL, 10) : ANY_PORT, entry);
	}
}

static void read_devices(const struct checkup *checkup, struct device_list *list)
{
	read_list(find_setting(checkup, "NCCL_IB_HCA"), list);
}

static const char *write_devices(struct words labels, struct words names)
{
	return phrase("=%s", joined(labels, ","));
}

static struct index_setting read_gid_index(const struct checkup *checkup, const struct port *port)
{
	const struct setting *setting = find_setting(checkup, "NCCL_IB_GID_INDEX");
	long long index = read_number(setting, NOT_SET);
	bool applies = port->facts->fabric == FABRIC_ROCE && index >= 0;

	return (struct index_setting){ setting, applies ? index : NOT_SET };
}

/* NCCL sets up even its RDMA connections over sockets, and fails without an interface. */
static void check_socket_interface(struct checkup *checkup)
{
	struct device_list list = { 0 };
	struct words usable = { 0 };

	read_list(find_setting(checkup, "NCCL_SOCKET_IFNAME"), &list);
	if (!list.setting || !checkup->knows_interfaces)
		return;
	for (size_t i = 0; i < checkup->interfaces.count; i++) {
		const struct interface *interface = &checkup->interfaces.all[i];
		bool matches = !list.count;

		if (!interface->address_count)
			continue;
		for (const struct list_entry *entry = list.entries;
		     entry < list.entries + list.count; entry++)
			matches |= !strncmp(interface->name, entry->name,
					    strlen(entry->name) + !list.by_prefix);
		if (matches != list.excludes)
			return;
		add_word(&usable, interface->name);
	}
	set_fix(add_finding(&checkup->report, RULE_ENV_MISMATCH, SEVERITY_ERROR,
			    "%s leaves NCCL no interface with an address",
			    setting_phrase(list.setting)),
		"name the one by which the hosts reach each other; this host has %s",
		usable.count ? listed(usable, NAMES_LISTED) : "none");
}

static bool check(struct checkup *checkup)
{
	const struct setting *disable = find_setting(checkup, "NCCL_IB_DISABLE");
	const struct setting *net = find_setting(checkup, "NCCL_NET");

	check_socket_interface(checkup);
	if (net && !strcasecmp(net->value, "Socket")) {
		report_turned_off(checkup, net, "NCCL");
		return false;
	}
	/* On EFA, NCCL goes through a plug-in and libfabric, which this does not affect. */
	if (read_number(disable, 0) && any_port_up(checkup, is_ib_or_roce)) {
		report_turned_off(checkup, disable, "NCCL");
		return false;
	}
	return true;
}

const struct reader nccl_reader = {
	LIBRARY_NCCL, is_ib_or_roce, read_devices, write_devices, read_gid_index, check,
};
