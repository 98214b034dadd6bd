// SPDX-License-Identifier: MIT
/*
 * libfabric: ofi_apply_prov_init_filter() in src/fabric.c, vrb_init_info() and vrb_filter_ifaddrs()
 * of its verbs provider, and efa_env_allows_nic() of its EFA provider.
 */
#include <stdlib.h>
#include <strings.h>

#include "reader.h"

static bool is_verbs_port(const struct checkup *checkup, const struct port *port)
{
	return is_ib_or_roce(checkup, port) || port->facts->fabric == FABRIC_IWARP;
}

static bool is_efa_port(const struct checkup *checkup, const struct port *port)
{
	return port->facts->fabric == FABRIC_EFA;
}

/* A layered name such as "verbs;ofi_rxm" enables its core provider, but does not exclude it. */
static bool enables(const struct setting *filter, const char *provider)
{
	if (!filter || !*filter->value)
		return true;

	bool excludes = *filter->value == '^';
	struct words names = split(filter->value + excludes, ",");

	for (size_t i = 0; i < names.count; i++) {
		const char *rest = names.all[i] + strlen(provider);

		if (!strncasecmp(names.all[i], provider, strlen(provider)) &&
		    (!*rest || (*rest == ';' && !excludes)))
			return !excludes;
	}
	return excludes;
}

static void check_providers(struct checkup *checkup, const struct setting *filter)
{
	bool has_verbs = any_port_up(checkup, is_verbs_port),
	     has_efa = any_port_up(checkup, is_efa_port);

	if ((has_verbs && enables(filter, "verbs")) || (has_efa && enables(filter, "efa")) ||
	    (!has_verbs && !has_efa))
		return;

	/* These providers reach the adapters by ways of their own. */
	struct words others = split("ucx mlx psm2 psm3 opx cxi lnx", " ");

	for (size_t i = 0; i < others.count; i++) {
		if (*filter->value != '^' && enables(filter, others.all[i]))
			return;
	}

	bool wants_rdma =
		*filter->value != '^' && (enables(filter, "verbs") || enables(filter, "efa"));
	struct finding *finding =
		wants_rdma ? add_finding(&checkup->report, RULE_ENV_MISMATCH, SEVERITY_ERROR,
					 "%s names a provider for which this host has no adapter",
					 setting_phrase(filter)) :
			     report_turned_off(checkup, filter, "libfabric");

	set_fix(finding, "set FI_PROVIDER=%s, or unset it", has_efa ? "efa" : "verbs");
}

static void check_interface(struct checkup *checkup)
{
	const struct setting *setting = find_setting(checkup, "FI_VERBS_IFACE");
	struct words prefixes = split(setting ? setting->value : "", ","), usable = { 0 };

	if (!prefixes.count || !checkup->knows_interfaces)
		return;
	/* A VLAN or a partition's interface may be a port's too, so any with an address will do. */
	for (size_t i = 0; i < checkup->interfaces.count; i++) {
		const struct interface *interface = &checkup->interfaces.all[i];

		for (size_t p = 0; p < prefixes.count; p++) {
			if (interface->is_up && interface->address_count &&
			    !strncmp(interface->name, prefixes.all[p], strlen(prefixes.all[p])))
				return;
		}
	}
	for_each_port(port, checkup) {
		if (port_is_ready(port) && interface_routable_address(port->facts->interface))
			add_new_word(&usable, port->facts->netdev.text);
	}
	set_fix(add_finding(&checkup->report, RULE_ENV_MISMATCH, SEVERITY_ERROR,
			    "%s names no interface that is up and has an address",
			    setting_phrase(setting)),
		"%sunset FI_VERBS_IFACE",
		usable.count ? phrase("name one of %s, or ", listed(usable, NAMES_LISTED)) : "");
}

static bool check_verbs(struct checkup *checkup)
{
	const struct setting *filter = find_setting(checkup, "FI_PROVIDER");

	check_providers(checkup, filter);
	if (!enables(filter, "verbs") || !any_port_up(checkup, is_verbs_port))
		return false;
	check_interface(checkup);
	return true;
}

static bool check_efa(struct checkup *checkup)
{
	return enables(find_setting(checkup, "FI_PROVIDER"), "efa");
}

static void read_names(const struct setting *setting, struct device_list *list)
{
	struct words names = split(setting ? setting->value : "", ",");

	for (size_t i = 0; i < names.count; i++)
		add_entry(list, names.all[i], ANY_PORT, names.all[i]);
	list->setting = list->count ? setting : NULL;
}

static void read_verbs_devices(const struct checkup *checkup, struct device_list *list)
{
	read_names(find_setting(checkup, "FI_VERBS_DEVICE_NAME"), list);
	list->by_prefix = list->ignores_case = true;
}

static void read_efa_devices(const struct checkup *checkup, struct device_list *list)
{
	const struct setting *setting = find_setting(checkup, "FI_EFA_IFACE");

	if (setting && strncmp(setting->value, "all", 3) != 0)
		read_names(setting, list);
}

static struct index_setting read_gid_index(const struct checkup *checkup, const struct port *port)
{
	const struct setting *setting = find_setting(checkup, "FI_VERBS_GID_IDX");
	long index = setting ? strtol(setting->value, NULL, 0) : NOT_SET;

	return (struct index_setting){ setting, index < 0 ? NOT_SET : index };
}

const struct reader verbs_provider_reader = {
	LIBRARY_LIBFABRIC, is_verbs_port,  read_verbs_devices,
	write_names,	   read_gid_index, check_verbs,
};

const struct reader efa_provider_reader = {
	LIBRARY_LIBFABRIC, is_efa_port, read_efa_devices, write_names, NULL, check_efa,
};
