// SPDX-License-Identifier: MIT
/*
 * Mooncake: loadGlobalConfig() in its transfer engine's config.cpp, and getIbvDeviceWhitelist() in
 * topology.cpp. Without MC_GID_INDEX it takes NCCL_IB_GID_INDEX, which is judged as NCCL's.
 */
#include <stdlib.h>

#include "reader.h"

/* A number out of range is ignored. */
static long read_number(const struct setting *setting, long least, long fallback)
{
	long number = setting ? strtol(setting->value, NULL, 10) : fallback;

	return number >= least && number <= UINT8_MAX ? number : fallback;
}

/* It uses the same port of every device. */
static bool drives(const struct checkup *checkup, const struct port *port)
{
	return is_ib_or_roce(checkup, port) &&
	       port->facts->number == read_number(find_setting(checkup, "MC_IB_PORT"), 1, 1);
}

static void read_devices(const struct checkup *checkup, struct device_list *list)
{
	const struct setting *setting =
		find_setting(checkup, "MC_TE_FILTERS") ?: find_setting(checkup, "MC_MS_FILTERS");
	struct words names = split(setting ? setting->value : "", ",");

	for (size_t i = 0; i < names.count; i++) {
		const char *name = joined(split(names.all[i], " \t"), " ");

		if (*name)
			add_entry(list, name, ANY_PORT, name);
	}
	list->setting = list->count ? setting : NULL;
}

static struct index_setting read_gid_index(const struct checkup *checkup, const struct port *port)
{
	const struct setting *setting = find_setting(checkup, "MC_GID_INDEX");

	return (struct index_setting){ setting, read_number(setting, 0, NOT_SET) };
}

static bool check(struct checkup *checkup)
{
	const struct setting *tcp = find_setting(checkup, "MC_FORCE_TCP");
	const struct setting *port = find_setting(checkup, "MC_IB_PORT");

	/* Any value counts, even 0. */
	if (tcp) {
		report_turned_off(checkup, tcp, "Mooncake");
		return false;
	}
	if (port && any_port_up(checkup, is_ib_or_roce) && !any_port_up(checkup, drives))
		set_fix(add_finding(&checkup->report, RULE_ENV_MISMATCH, SEVERITY_ERROR,
				    "%s is not an active port of any device", setting_phrase(port)),
			"give the number after the colon in the PORT column; the default is 1");
	return true;
}

const struct reader mooncake_reader = {
	LIBRARY_MOONCAKE, drives, read_devices, write_names, read_gid_index, check,
};
