// SPDX-License-Identifier: MIT
/* Lists of devices, such as NCCL_IB_HCA, against the host's ports. */
#include <strings.h>

#include "base/count.h"
#include "reader.h"

void add_entry(struct device_list *list, const char *name, long port, const char *text)
{
	if (list->count < COUNT(list->entries))
		list->entries[list->count++] = (struct list_entry){ name, port, text };
}

const char *write_labels(struct words labels, struct words names)
{
	return joined(labels, ",");
}

const char *write_names(struct words labels, struct words names)
{
	return joined(names, ",");
}

static bool entry_matches(const struct device_list *list, const struct list_entry *entry,
			  const struct port *port)
{
	size_t length = strlen(entry->name) + !list->by_prefix;

	return !(list->ignores_case ? strncasecmp : strncmp)(entry->name, port->device->name,
							     length) &&
	       (entry->port == ANY_PORT || entry->port == port->facts->number);
}

bool list_takes(const struct device_list *list, const struct port *port)
{
	bool matches = !list->count;

	for (size_t i = 0; i < list->count; i++)
		matches |= entry_matches(list, &list->entries[i], port);
	return !list->setting || matches != list->excludes;
}

/* An entry without a port names none of a dual-port device, since either would do. */
bool list_names(const struct device_list *list, const struct port *port)
{
	for (const struct list_entry *entry = list->entries; entry < list->entries + list->count;
	     entry++) {
		if (entry_matches(list, entry, port) && !strcmp(entry->name, port->device->name) &&
		    (entry->port != ANY_PORT || port->device->adapter->port_count == 1))
			return true;
	}
	return false;
}

/* Offers the ports that the list takes and that work, or else all that work. */
static void suggest_ports(const struct checkup *checkup, const struct reader *reader,
			  const struct device_list *list, struct finding *finding)
{
	struct words labels = { 0 }, names = { 0 }, all = { 0 };
	bool takes_some = false;

	for_each_port(port, checkup) {
		if (!port_is_ready(port) || !reader->drives(checkup, port))
			continue;
		add_word(&all, port->label);
		takes_some |= list_takes(list, port);
	}
	for_each_port(port, checkup) {
		if (!port_is_ready(port) || !reader->drives(checkup, port) ||
		    (takes_some && !list_takes(list, port)))
			continue;
		add_word(&labels, port->label);
		add_new_word(&names, port->device->name);
	}
	if (!all.count)
		return;
	add_detail(finding, "usable", "%s", listed(all, 2 * NAMES_LISTED));
	set_fix(finding, "set %s=%s, or unset it", list->setting->name,
		shell_word(reader->write_devices(labels, names)));
}

static bool is_interface(const struct checkup *checkup, const struct device_list *list,
			 const struct list_entry *entry)
{
	return list->takes_interfaces &&
	       (interface_named(&checkup->interfaces, entry->text) ||
		sysfs_exists("%s/class/net/%s", checkup->subject.sys, entry->text));
}

static const char *interface_phrase(const struct port *port)
{
	return phrase("'%s' is a network interface; its RDMA device is %s",
		      port->facts->netdev.text, port->device->name);
}

/* Says what is wrong with an entry that matches no port, or returns NULL. */
static const char *entry_problem(const struct checkup *checkup, const struct device_list *list,
				 const struct list_entry *entry)
{
	struct list_entry any_port = { entry->name, ANY_PORT };
	const char *problem = phrase("'%s' is no device here", entry->text);

	for_each_port(port, checkup) {
		if (entry_matches(list, entry, port))
			return NULL;
		if (entry_matches(list, &any_port, port))
			problem = phrase("%s has no port %ld", port->device->name, entry->port);
		else if (!strcmp(entry->name, port->facts->netdev.text))
			problem = interface_phrase(port);
	}
	return is_interface(checkup, list, entry) ? NULL : problem;
}

/* On a host with more than ten devices, the prefix mlx5_1 also matches mlx5_10 and mlx5_11. */
static void check_prefixes(struct checkup *checkup, const struct reader *reader,
			   const struct device_list *list)
{
	struct device_list whole_names = *list, true_prefixes = *list;
	struct words caught = { 0 };

	whole_names.count = true_prefixes.count = 0;
	whole_names.excludes = true_prefixes.excludes = false;
	for (const struct list_entry *entry = list->entries; entry < list->entries + list->count;
	     entry++) {
		bool is_whole = false;

		for_each_device(device, checkup)
			is_whole |= !strcmp(device->name, entry->name);
		add_entry(is_whole ? &whole_names : &true_prefixes, entry->name, entry->port,
			  entry->text);
	}

	struct device_list exact = whole_names;

	exact.by_prefix = false;
	for_each_port(port, checkup) {
		if (whole_names.count && port_is_up(port) && reader->drives(checkup, port) &&
		    list_takes(&whole_names, port) && !list_takes(&exact, port) &&
		    !(true_prefixes.count && list_takes(&true_prefixes, port)))
			add_new_word(&caught, port->device->name);
	}
	if (!caught.count)
		return;

	struct finding *finding = add_finding(
		&checkup->report, RULE_ENV_MISMATCH, SEVERITY_WARNING,
		"%s also %s %s, since its names are prefixes", setting_phrase(list->setting),
		list->excludes ? "excludes" : "takes", listed(caught, NAMES_LISTED));

	if (reader->library == LIBRARY_NCCL)
		set_fix(finding, "ask for whole names with '=': %s=%s", list->setting->name,
			shell_word(phrase("%s=%s", list->excludes ? "^" : "",
					  list->setting->value + list->excludes)));
	else
		set_fix(finding, "rename the devices so that no name starts with another");
}

void check_device_list(struct checkup *checkup, const struct reader *reader,
		       const struct device_list *list)
{
	const char *library = library_terms(reader->library)->name;
	struct words problems = { 0 };
	bool takes_live_port = false, takes_interface = false;
	struct finding *finding;

	for_each_port(port, checkup)
		takes_live_port |=
			port_is_up(port) && reader->drives(checkup, port) && list_takes(list, port);
	/*
	 * One list of exclusions often serves several kinds of host, so it may name absent devices.
	 */
	for (size_t i = 0; i < list->count && !list->excludes; i++) {
		const char *problem = entry_problem(checkup, list, &list->entries[i]);

		if (problem)
			add_new_word(&problems, problem);
		takes_interface |= is_interface(checkup, list, &list->entries[i]);
	}
	if (list->by_prefix)
		check_prefixes(checkup, reader, list);
	if (takes_live_port && !problems.count)
		return;
	if (takes_live_port)
		finding = add_finding(&checkup->report, RULE_ENV_MISMATCH, SEVERITY_WARNING,
				      "%s names something that this host lacks",
				      setting_phrase(list->setting));
	else if (takes_interface && !problems.count)
		finding = report_turned_off(checkup, list->setting, library);
	else
		finding = add_finding(&checkup->report, RULE_ENV_MISMATCH, SEVERITY_ERROR,
				      "%s leaves %s no active RDMA port",
				      setting_phrase(list->setting), library);
	for_each_port(port, checkup) {
		for (size_t i = 0; i < list->count && !takes_live_port && !list->excludes; i++) {
			if (!strcmp(list->entries[i].name, port->facts->netdev.text))
				add_new_word(&problems, interface_phrase(port));
		}
	}
	for (size_t i = 0; i < problems.count && i < NAMES_LISTED; i++)
		add_detail(finding, i ? "" : "cause", "%s", problems.all[i]);
	suggest_ports(checkup, reader, list, finding);
}
