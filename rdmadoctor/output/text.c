// SPDX-License-Identifier: MIT
/* A checkup as one screen. */
#include <sys/utsname.h>

#include "base/count.h"
#include "host/proc.h"
#include "output.h"
#include "table.h"
#include "text/terminal.h"

static void print_line(struct buf *out, struct words parts)
{
	if (parts.count)
		buf_printf(out, "%s\n", escaped(joined(parts, ", ")));
}

static void print_host(struct buf *out, bool colour, const struct checkup *checkup)
{
	const struct subject *subject = &checkup->subject;
	const char *version = strstr(checkup->verbs_path ?: "", ".so.");
	struct words parts = { 0 };
	struct utsname system;

	uname(&system);
	buf_style_on(out, colour, STYLE_BOLD);
	buf_str(out, escaped(this_host()));
	buf_style_off(out, colour);
	buf_str(out, ": ");
	add_word(&parts, phrase("Linux %s", system.release));
	for_each_device(device, checkup) {
		const struct host_adapter *adapter = device->adapter;

		if (*adapter->driver_version.text)
			add_new_word(&parts, phrase("%s %s", adapter->driver.text,
						    adapter->driver_version.text));
	}
	if (version)
		add_word(&parts, phrase("libibverbs %s", version + strlen(".so.")));
	add_word(&parts,
		 phrase("uid %u%s", subject->uid, subject->in_container ? " in a container" : ""));
	add_word(&parts,
		 phrase("memlock %s%s",
			subject->memlock == MEMLOCK_UNLIMITED ? "unlimited" :
								size_text(subject->memlock),
			subject->memlock != MEMLOCK_UNLIMITED && subject->may_exceed_memlock ?
				" (lifted by CAP_IPC_LOCK)" :
				""));
	if (checkup->gpus.count)
		add_word(&parts, phrase("%s%s", counted(checkup->gpus.count, "GPU"),
					checkup->gpus.peer_memory ? " with peer memory" : ""));
	if (checkup->smc == SMC_READY)
		add_word(&parts, "SMC-R ready");
	else if (checkup->smc != SMC_NO_ROCE)
		add_word(&parts, "SMC-R off (sudo rdmarun --setup)");
	print_line(out, parts);
}

static void print_process(struct buf *out, const struct checkup *checkup)
{
	struct words open = { 0 };

	for_each_device(device, checkup) {
		if (device->is_open)
			add_word(&open, device->name);
	}
	buf_printf(out, "pid %d (%s) %s\n", checkup->subject.pid, escaped(checkup->subject.name),
		   open.count ? escaped(phrase("uses RDMA: it has %s open",
					       listed(open, 2 * NAMES_LISTED))) :
				"has no RDMA device open");
}

static const char *address_of(const struct host_port *facts)
{
	if (facts->fabric == FABRIC_INFINIBAND)
		return facts->state == LINK_ACTIVE ? phrase("LID %ld", facts->lid) : NULL;
	if (facts->fabric != FABRIC_ROCE || !facts->best_gid)
		return NULL;
	return IN6_IS_ADDR_LINKLOCAL(&facts->best_gid->address) ?
		       "link-local" :
		       phrase("%s", ip_text(&facts->best_gid->address).text);
}

static void add_row(struct table *table, const struct checkup *checkup, const struct port *port)
{
	const struct host_port *facts = port->facts;
	const struct host_adapter *adapter = facts->adapter;
	const struct pci_path *gpu = port->device->gpu;
	enum loopback_result loopback = port->probe->result;
	bool is_active = facts->state == LINK_ACTIVE;
	long numa_node = adapter->pci.count ? adapter->pci.hops->numa_node : -1;

	add_cell(table, port->label, NULL);
	add_cell(table, adapter->driver.text, NULL);
	add_cell(table, adapter->firmware.text, NULL);
	add_cell(table, fabric_name(facts->fabric), NULL);
	add_cell(table, link_state_name(facts->state), is_active ? NULL : STYLE_YELLOW);
	add_cell(table, facts->state > LINK_DOWN && facts->gbps ? phrase("%gG", facts->gbps) : NULL,
		 NULL);
	add_cell(table, is_active && port->probe->mtu ? phrase("%u", port->probe->mtu) : NULL,
		 NULL);
	add_cell(table, facts->netdev.text, NULL);
	add_cell(table, facts->best_gid ? phrase("%u", facts->best_gid->index) : NULL, NULL);
	add_cell(table, address_of(facts), NULL);
	add_cell(table, numa_node >= 0 ? phrase("%ld", numa_node) : NULL, NULL);
	add_cell(table,
		 gpu ? phrase("%td %s", gpu - checkup->gpus.all,
			      pci_distance_name(pci_distance(&adapter->pci, gpu))) :
		       NULL,
		 NULL);
	if (loopback == LOOPBACK_PASSED)
		add_cell(table, "ok", NULL);
	else
		add_cell(table, loopback == LOOPBACK_NOT_TRIED ? NULL : "failed",
			 loopback == LOOPBACK_NOT_TRIED ? NULL : STYLE_RED);
}

static void print_ports(struct buf *out, bool colour, const struct checkup *checkup)
{
	static const char *const headings[] = { "PORT", "DRIVER", "FIRMWARE", "LINK", "STATE",
						"RATE", "MTU",	  "NETDEV",   "GID",  "ADDRESS",
						"NUMA", "GPU",	  "LOOP" };
	struct table table = { COUNT(headings) };

	for (size_t i = 0; i < COUNT(headings); i++)
		add_cell(&table, headings[i], NULL);
	for_each_port(port, checkup)
		add_row(&table, checkup, port);
	buf_char(out, '\n');
	print_table(out, colour, &table);
}

static void print_settings(struct buf *out, const struct settings *settings)
{
	for (size_t i = 0; i < settings->count; i++) {
		const struct setting *setting = &settings->all[i];

		buf_printf(out, "%s%s=%s%s\n", i ? "" : "\n", escaped(setting->name),
			   escaped(setting->value),
			   setting->file ? escaped(phrase("  (in %s)", setting->file)) : "");
	}
}

void print_checkup(struct buf *out, bool colour, const struct checkup *checkup)
{
	size_t ready = 0;

	for_each_port(port, checkup)
		ready += port_is_ready(port) && (port->probe->result == LOOPBACK_PASSED ||
						 port->probe->result == LOOPBACK_NOT_TRIED);
	print_host(out, colour, checkup);
	if (checkup->subject.pid)
		print_process(out, checkup);
	if (checkup->port_count)
		print_ports(out, colour, checkup);
	print_settings(out, &checkup->settings);
	print_report(out, colour, &checkup->report);

	const char *ports = checkup->port_count ? phrase("%zu of %s ready", ready,
							 counted(checkup->port_count, "port")) :
						  "no port";

	print_verdict(out, colour, &checkup->report, phrase("Fit for RDMA: %s", ports),
		      phrase("Not fit for RDMA: %s", ports));
}
