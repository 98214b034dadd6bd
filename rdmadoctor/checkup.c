// SPDX-License-Identifier: MIT
#include "checkup.h"

#include <errno.h>

#include "base/memory.h"
#include "checks/checks.h"
#include "host/smc.h"
#include "settings/settings.h"

static void read_facts(struct checkup *checkup)
{
	const struct subject *subject = &checkup->subject;

	read_settings(&checkup->settings, subject->environment, subject->root, subject->cwd);
	checkup->knows_interfaces =
		subject->shares_network && read_interfaces(&checkup->interfaces);
	if (!checkup->knows_interfaces)
		add_unchecked(&checkup->report, "network interfaces, and which GIDs are usable",
			      subject->shares_network ?
				      strerror(errno) :
				      "entering the process's network namespace needs root");
	read_adapters(&checkup->adapters, subject->sys,
		      checkup->knows_interfaces ? &checkup->interfaces : NULL);
	read_gpus(&checkup->gpus, subject->sys);
}

static void add_device(struct checkup *checkup, const struct host_adapter *adapter,
		       struct device_probe *probe)
{
	struct device *device = &checkup->devices[checkup->device_count++];

	*device = (struct device){
		.adapter = adapter,
		.name = adapter->name.text,
		.probe = probe,
		.gpu = nearest_gpu(&checkup->gpus, &adapter->pci),
	};
	probe->ports = allocate_shared(adapter->port_count, sizeof(*probe->ports));
	probe->port_count = adapter->port_count;
	for (size_t i = 0; i < adapter->port_count; i++) {
		*APPEND(checkup->ports, checkup->port_count) = (struct port){
			.device = device,
			.facts = &adapter->ports[i],
			.label = phrase("%s:%u", device->name, adapter->ports[i].number),
			.probe = &probe->ports[i],
		};
	}
}

static enum smc_readiness find_smc_readiness(const struct checkup *checkup)
{
	bool has_roce = false;

	for_each_port(port, checkup)
		has_roce |= port->facts->fabric == FABRIC_ROCE && port->facts->state == LINK_ACTIVE;
	if (!has_roce)
		return SMC_NO_ROCE;
	if (!smc_is_loaded())
		return SMC_NOT_LOADED;
	return smc_count_eids() > 0 ? SMC_READY : SMC_NO_EID;
}

struct checkup *examine(pid_t pid, bool opens_devices)
{
	static struct checkup the_checkup;
	struct checkup *checkup = &the_checkup;

	checkup->opens_devices = opens_devices;
	start_report(&checkup->report, pid);
	find_subject(&checkup->subject, pid);
	read_facts(checkup);

	struct device_probe *probes = allocate_shared(checkup->adapters.count, sizeof(*probes));

	checkup->devices = allocate_array(checkup->adapters.count, sizeof(*checkup->devices));
	for (size_t i = 0; i < checkup->adapters.count; i++)
		add_device(checkup, &checkup->adapters.all[i], &probes[i]);
	sample_counters(checkup);

	/* The later checks weigh a port by whether it can be opened, and by the settings. */
	mark_chosen_ports(checkup);
	check_process(checkup);
	check_access(checkup);
	check_providers(checkup);
	check_memlock(checkup);
	check_transfers(checkup);
	check_links(checkup);
	check_roce(checkup);
	check_pcie(checkup);
	check_gpu_direct(checkup);
	check_settings(checkup);
	check_counters(checkup);
	checkup->smc = find_smc_readiness(checkup);
	return checkup;
}

bool port_is_up(const struct port *port)
{
	return port->device->is_usable && port->facts->state == LINK_ACTIVE;
}

bool port_is_ready(const struct port *port)
{
	const struct host_gid *gid = port->facts->best_gid;

	if (port->facts->fabric == FABRIC_IWARP && port->facts->interface)
		return port_is_up(port) && interface_routable_address(port->facts->interface);
	return port_is_up(port) && (port->facts->fabric != FABRIC_ROCE ||
				    (gid && !IN6_IS_ADDR_LINKLOCAL(&gid->address)));
}

size_t count_ready_ports(const struct checkup *checkup)
{
	size_t count = 0;

	for_each_port(port, checkup)
		count += port_is_ready(port);
	return count;
}

bool port_is_for_others(const struct checkup *checkup, const struct port *port)
{
	const struct pci_path *pci = &port->device->adapter->pci;

	return pci->count && port->choice != CHOICE_NAMED &&
	       !interface_routable_address(port->facts->interface) &&
	       sysfs_exists("%s/physfn", pci->hops->path) && count_ready_ports(checkup);
}

/* Each port of a dual-port ConnectX is a device of its own, on its own PCI function. */
static char function_number(const struct host_adapter *adapter)
{
	return (strrchr(adapter->pci.hops->address.text, '.') ?: ".0")[1];
}

bool ports_are_alike(const struct port *a, const struct port *b)
{
	const struct host_adapter *one = a->device->adapter, *other = b->device->adapter;

	return one->pci.count && other->pci.count && a->facts->fabric == b->facts->fabric &&
	       a->facts->number == b->facts->number &&
	       one->pci.hops->vendor == other->pci.hops->vendor &&
	       one->pci.hops->device == other->pci.hops->device &&
	       function_number(one) == function_number(other) &&
	       !strcmp(one->board.text, other->board.text);
}

enum severity port_severity(const struct checkup *checkup, const struct port *port,
			    enum severity usual)
{
	if (port->choice == CHOICE_NAMED || !count_ready_ports(checkup))
		return SEVERITY_ERROR;
	return port->choice == CHOICE_LEFT_OUT ? SEVERITY_NOTE : usual;
}

const char *gid_phrase(const struct host_port *port, const struct host_gid *gid)
{
	if (port->fabric != FABRIC_ROCE)
		return phrase("%u (%s)", gid->index, ip_text(&gid->address).text);
	return phrase("%u (%s, RoCE v%d)", gid->index, ip_text(&gid->address).text,
		      1 + gid->roce_v2);
}
