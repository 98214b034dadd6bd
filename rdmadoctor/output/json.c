// SPDX-License-Identifier: MIT
/* A checkup as JSON Lines. What is not known is null. */
#include "text/json.h"

#include <sys/utsname.h>

#include "host/proc.h"
#include "output.h"

static void json_text(struct buf *out, const char *key, const char *text)
{
	json_str(out, key, text && *text ? text : NULL);
}

static void json_known(struct buf *out, const char *key, bool is_known, double value)
{
	if (!is_known)
		json_null(out, key);
	else if (value == (double)(int64_t)value)
		json_int(out, key, (int64_t)value);
	else
		json_double(out, key, value);
}

static void print_host(struct buf *out, const struct checkup *checkup)
{
	static const char *const smc_names[] = {
		[SMC_NO_ROCE] = "no-roce",
		[SMC_NOT_LOADED] = "not-loaded",
		[SMC_NO_EID] = "no-enterprise-id",
		[SMC_READY] = "ready",
	};
	const struct subject *subject = &checkup->subject;
	struct utsname system;

	uname(&system);
	start_json_line(out, &checkup->report, "host");
	json_str(out, "kernel", system.release);
	json_str(out, "libibverbs", checkup->verbs_path ? basename(checkup->verbs_path) : NULL);
	json_uint(out, "uid", subject->uid);
	json_bool(out, "container", subject->in_container);
	if (subject->memlock == MEMLOCK_UNLIMITED)
		json_str(out, "memlock", "unlimited");
	else
		json_uint(out, "memlock", subject->memlock);
	json_uint(out, "gpus", checkup->gpus.count);
	json_bool(out, "peer_memory", checkup->gpus.peer_memory);
	json_str(out, "smc", smc_names[checkup->smc]);
	json_line_end(out);
}

static void print_process(struct buf *out, const struct checkup *checkup)
{
	bool uses_rdma = false;

	start_json_line(out, &checkup->report, "process");
	json_str(out, "comm", checkup->subject.name);
	json_array(out, "devices");
	for_each_device(device, checkup) {
		if (device->is_open)
			json_str(out, NULL, device->name);
		uses_rdma |= device->is_open;
	}
	json_array_end(out);
	json_bool(out, "uses_rdma", uses_rdma);
	json_line_end(out);
}

static void write_gids(struct buf *out, const struct host_port *facts)
{
	json_known(out, "gid_index", facts->best_gid, facts->best_gid ? facts->best_gid->index : 0);
	json_array(out, "gids");
	for (const struct host_gid *gid = facts->gids; gid < facts->gids + facts->gid_count;
	     gid++) {
		json_object(out, NULL);
		json_uint(out, "index", gid->index);
		json_str(out, "address", ip_text(&gid->address).text);
		json_known(out, "roce_version", facts->fabric == FABRIC_ROCE, 1 + gid->roce_v2);
		json_text(out, "netdev", gid->netdev.text);
		json_bool(out, "usable", !gid->is_foreign);
		json_object_end(out);
	}
	json_array_end(out);
}

static void write_pci(struct buf *out, const struct device *device)
{
	static const struct pci_function none = { .numa_node = -1 };
	const struct pci_path *path = &device->adapter->pci;
	const struct pci_function *function = path->count ? path->hops : &none;

	json_text(out, "pci", function->address.text);
	json_known(out, "pcie_width", function->link.width, function->link.width);
	json_known(out, "pcie_gts", function->link.width, function->link.gts);
	json_known(out, "numa_node", function->numa_node >= 0, function->numa_node);
	json_str(out, "gpu", device->gpu ? device->gpu->hops->address.text : NULL);
	json_str(out, "gpu_distance",
		 device->gpu ? pci_distance_name(pci_distance(path, device->gpu)) : NULL);
}

static void print_port(struct buf *out, const struct checkup *checkup, const struct port *port)
{
	const struct host_port *facts = port->facts;
	const struct host_adapter *adapter = facts->adapter;
	bool is_active = facts->state == LINK_ACTIVE;

	start_json_line(out, &checkup->report, "port");
	json_str(out, "device", adapter->name.text);
	json_uint(out, "port", facts->number);
	json_text(out, "driver", adapter->driver.text);
	json_text(out, "driver_version", adapter->driver_version.text);
	json_text(out, "firmware", adapter->firmware.text);
	json_text(out, "board", adapter->board.text);
	json_str(out, "link", fabric_name(facts->fabric));
	json_str(out, "state", link_state_name(facts->state));
	json_known(out, "rate_gbps", facts->state > LINK_DOWN && facts->gbps, facts->gbps);
	json_known(out, "mtu", is_active && port->probe->mtu, port->probe->mtu);
	json_text(out, "netdev", facts->netdev.text);
	json_known(out, "netdev_mtu", facts->interface,
		   facts->interface ? facts->interface->mtu : 0);
	json_known(out, "lid", is_active && facts->fabric == FABRIC_INFINIBAND, facts->lid);
	write_gids(out, facts);
	write_pci(out, port->device);
	json_bool(out, "ready", port_is_ready(port));
	if (port->probe->result == LOOPBACK_NOT_TRIED)
		json_null(out, "loopback");
	else
		json_bool(out, "loopback", port->probe->result == LOOPBACK_PASSED);
	json_line_end(out);
}

void print_checkup_json(struct buf *out, const struct checkup *checkup)
{
	json_header_line(out, checkup->report.time, this_host(), checkup->report.pid);
	print_host(out, checkup);
	if (checkup->subject.pid)
		print_process(out, checkup);
	for_each_port(port, checkup)
		print_port(out, checkup, port);
	for (size_t i = 0; i < checkup->settings.count; i++) {
		start_json_line(out, &checkup->report, "setting");
		json_str(out, "name", checkup->settings.all[i].name);
		json_str(out, "value", checkup->settings.all[i].value);
		json_str(out, "file", checkup->settings.all[i].file);
		json_line_end(out);
	}
	print_report_json(out, &checkup->report);
}
