// SPDX-License-Identifier: MIT
/*
 * UCX: ucp_is_resource_in_device_list(), ucp_is_resource_in_transports_list() and ucp_tl_aliases in
 * ucp/core/ucp_context.c, the lists of ucs/config/parser.c, and uct_ib_iface_init_gid_info().
 */
#include <stdlib.h>
#include <strings.h>

#include "base/count.h"
#include "reader.h"
#include "text/units.h"

enum transport {
	RC_VERBS = 1 << 0,
	UD_VERBS = 1 << 1,
	RC_MLX5 = 1 << 2,
	UD_MLX5 = 1 << 3,
	DC_MLX5 = 1 << 4,
	SRD = 1 << 5,
	ANY_RDMA = (1 << 6) - 1,
};

/* The transports that each name enables for data, and not merely for setting up connections. */
static const struct {
	const char *name;
	unsigned int transports;
} rdma_names[] = {
	{ "ib", ANY_RDMA },	{ "rc", RC_VERBS | RC_MLX5 }, { "ud", UD_VERBS | UD_MLX5 },
	{ "rc_v", RC_VERBS },	{ "rc_verbs", RC_VERBS },     { "rc_x", RC_MLX5 },
	{ "rc_mlx5", RC_MLX5 }, { "ud_v", UD_VERBS },	      { "ud_verbs", UD_VERBS },
	{ "ud_x", UD_MLX5 },	{ "ud_mlx5", UD_MLX5 },	      { "dc", DC_MLX5 },
	{ "dc_x", DC_MLX5 },	{ "dc_mlx5", DC_MLX5 },	      { "srd", SRD },
};

static bool drives(const struct checkup *checkup, const struct port *port)
{
	return is_ib_or_roce(checkup, port) || port->facts->fabric == FABRIC_EFA;
}

static unsigned int transports_of(const struct port *port)
{
	if (port->facts->fabric == FABRIC_EFA)
		return UD_VERBS | SRD;
	if (!strcmp(port->device->adapter->driver.text, "mlx5_core"))
		return ANY_RDMA & ~SRD;
	return RC_VERBS | UD_VERBS;
}

static void add_device(struct device_list *list, const char *text)
{
	const char *colon = strchr(text, ':');
	uint64_t port;

	if (colon && parse_number(colon + 1, UINT8_MAX, &port))
		add_entry(list, phrase("%.*s", (int)(colon - text), text), port, text);
	else
		add_entry(list, text, ANY_PORT, text);
}

/* "mlx5_[0-3]:1" stands for four entries. */
static void add_range(struct device_list *list, const char *text)
{
	const char *bracket = strchrnul(text, '[');
	char *end = (char *)bracket;
	unsigned long first = *bracket ? strtoul(bracket + 1, &end, 10) : 0;
	unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : 0;

	if (*end != ']' || first > last || last - first >= COUNT(list->entries)) {
		add_device(list, text);
		return;
	}
	for (unsigned long i = 0; i <= last - first; i++)
		add_device(list,
			   phrase("%.*s%lu%s", (int)(bracket - text), text, first + i, end + 1));
}

static void read_devices(const struct checkup *checkup, struct device_list *list)
{
	const struct setting *setting = find_setting(checkup, "UCX_NET_DEVICES");

	if (!setting || !strcmp(setting->value, "all"))
		return;
	list->setting = setting;
	list->excludes = *setting->value == '^';
	list->takes_interfaces = true;

	struct words entries = split(setting->value + list->excludes, ",");

	for (size_t i = 0; i < entries.count; i++)
		add_range(list, entries.all[i]);
	/* Unlike NCCL's, an empty list chooses nothing. */
	if (!list->count)
		add_entry(list, "", ANY_PORT, "");
}

static const struct setting *gid_setting(const struct checkup *checkup)
{
	return find_setting(checkup, "UCX_IB_GID_INDEX") ?: find_setting(checkup, "UCX_GID_INDEX");
}

static struct index_setting read_gid_index(const struct checkup *checkup, const struct port *port)
{
	const struct setting *setting = gid_setting(checkup);
	char *end = NULL;
	long index = setting ? strtol(setting->value, &end, 10) : NOT_SET;

	return (struct index_setting){ setting,
				       index < 0 || end == setting->value ? NOT_SET : index };
}

static void check_gid_syntax(struct checkup *checkup)
{
	const struct setting *setting = gid_setting(checkup);
	char *end;

	if (!setting || !strcasecmp(setting->value, "auto") ||
	    (strtol(setting->value, &end, 10) >= 0 && end != setting->value))
		return;
	set_fix(add_finding(&checkup->report, RULE_ENV_MISMATCH, SEVERITY_ERROR,
			    "%s is neither an index nor 'auto'", setting_phrase(setting)),
		"unset %s", setting->name);
}

/* Until lately UCX compared whole names only, so "mlx5_0" without ":1" matched nothing. */
static void check_device_syntax(struct checkup *checkup)
{
	struct device_list list = { 0 };
	struct words labels = { 0 };
	bool is_new;

	read_devices(checkup, &list);
	if (!list.setting)
		return;
	is_new = list.excludes || strchr(list.setting->value, '[');
	for_each_port(port, checkup) {
		if (!drives(checkup, port) || !port_is_up(port) || !list_takes(&list, port))
			continue;
		add_word(&labels, port->label);
		for (size_t i = 0; i < list.count; i++)
			is_new |= !strcmp(list.entries[i].text, port->device->name);
	}
	if (is_new && labels.count)
		set_fix(add_finding(
				&checkup->report, RULE_ENV_MISMATCH, SEVERITY_WARNING,
				"%s works only with the newest UCX: older ones need each DEVICE:PORT "
				"spelled out",
				setting_phrase(list.setting)),
			"set UCX_NET_DEVICES=%s", shell_word(joined(labels, ",")));
}

static unsigned int transports_named(const char *entry)
{
	/* A backslash asks for a transport by its own name, and not for an alias. */
	entry += *entry == '\\';
	for (size_t i = 0; i < COUNT(rdma_names); i++) {
		if (!strcmp(rdma_names[i].name, entry))
			return rdma_names[i].transports;
	}
	return 0;
}

static bool check_transports(struct checkup *checkup)
{
	const struct setting *setting = find_setting(checkup, "UCX_TLS");
	unsigned int named = 0, present = 0;

	if (!setting || !strcmp(setting->value, "all"))
		return true;

	bool excludes = *setting->value == '^';
	struct words entries = split(setting->value + excludes, ",");
	struct device_list list = { 0 };

	read_devices(checkup, &list);
	for (size_t i = 0; i < entries.count; i++)
		named |= transports_named(entries.all[i]);
	for_each_port(port, checkup) {
		if (port_is_up(port) && drives(checkup, port) && list_takes(&list, port))
			present |= transports_of(port);
	}
	if (!present || present & (excludes ? ~named : named))
		return true;

	const char *suitable = present & RC_VERBS ? "rc" : "srd,ud";

	if (named && !excludes)
		set_fix(add_finding(&checkup->report, RULE_ENV_MISMATCH, SEVERITY_ERROR,
				    "%s names only RDMA transports that this host's adapters lack",
				    setting_phrase(setting)),
			"unset UCX_TLS, or add %s to it", suitable);
	else if (excludes)
		report_turned_off(checkup, setting, "UCX");
	else
		set_fix(report_turned_off(checkup, setting, "UCX"),
			"unset UCX_TLS, or add %s to it", suitable);
	return false;
}

static bool check(struct checkup *checkup)
{
	if (!check_transports(checkup))
		return false;
	check_device_syntax(checkup);
	check_gid_syntax(checkup);
	return true;
}

const struct reader ucx_reader = {
	LIBRARY_UCX, drives, read_devices, write_labels, read_gid_index, check,
};
