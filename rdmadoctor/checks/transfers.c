// SPDX-License-Identifier: MIT
/* loopback-failed: each device is opened, and each port that is up sends to itself. */
#include <errno.h>
#include <sys/resource.h>

#include "checks.h"
#include "settings/settings.h"

/* A probe's queues and buffers fit in far less than this. */
#define AMPLE_MEMLOCK (1 << 20)

/* The limit that applied is this command's own, even with -p. */
static bool is_memlock_error(int error)
{
	struct rlimit limit;

	return (error == ENOMEM || error == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
	       limit.rlim_cur < AMPLE_MEMLOCK;
}

static bool can_loop_back(struct checkup *checkup, const struct port *port)
{
	enum fabric fabric = port->facts->fabric;

	if (!port_is_up(port) || !port->facts->best_gid)
		return false;
	if (fabric == FABRIC_OTHER ||
	    (fabric == FABRIC_IWARP && (!interface_routable_address(port->facts->interface) ||
					node_error(&checkup->subject, "rdma_cm")))) {
		add_unchecked(&checkup->report, phrase("a transfer on %s", port->label),
			      fabric == FABRIC_OTHER ? "its kind of network is not known" :
						       "iWARP needs rdma_cm and an IP address");
		return false;
	}
	return true;
}

static void plan_probes(struct checkup *checkup)
{
	for_each_device(device, checkup) {
		if (!device->is_usable)
			continue;
		device->probe->device = verbs_device(device->name);
		device->probe->ask_for_dmabuf = device->gpu;
		if (!device->probe->device)
			add_unchecked(&checkup->report, "transfers",
				      "rdmadoctor's own libibverbs does not list the device");
	}
	for_each_port(port, checkup) {
		port->probe->use = job_port_use(checkup, port);
		/* A GID index that is set wrongly is the settings' fault, and not the port's. */
		port->probe->use.gid = can_loop_back(checkup, port) ? port->facts->best_gid : NULL;
	}
}

static void judge_device(struct checkup *checkup, struct device *device)
{
	const struct device_probe *probe = device->probe;
	struct report *report = &checkup->report;

	if (probe->signal) {
		set_fix(add_finding_about(report, RULE_PROVIDER_MISMATCH, SEVERITY_ERROR,
					  device->name, "crashes the program that uses it (%s)",
					  strsignal(probe->signal)),
			"install libibverbs and the provider from one source, to match the kernel's driver");
	} else if (!probe->finished) {
		set_fix(add_finding_about(report, RULE_DEVICE_DOWN, SEVERITY_ERROR, device->name,
					  "does not answer: its driver was still busy after %d s",
					  PROBE_SECONDS),
			"see dmesg for firmware errors; reset the adapter, or reboot");
	} else if (probe->opened) {
		return;
	} else if (checkup->subject.pid || is_memlock_error(probe->open_error)) {
		add_unchecked(report, "transfers",
			      phrase("rdmadoctor cannot open %s: %s", device->name,
				     strerror(probe->open_error)));
		return;
	} else {
		set_fix(add_finding_about(report, RULE_NO_DEVICE, SEVERITY_ERROR, device->name,
					  "cannot be opened: ibv_open_device gives '%s'",
					  strerror(probe->open_error)),
			"see dmesg; check that the provider goes with the kernel's driver, and the "
			"cgroup's rdma.max");
	}
	device->is_usable = false;
}

static const char *what_failed(const struct port_probe *probe)
{
	switch (probe->result) {
	case LOOPBACK_CALL_FAILED:
		return phrase("%s gives '%s'", probe->failure.call, strerror(probe->failure.error));
	case LOOPBACK_NO_COMPLETION:
		return "the transfer never completes";
	case LOOPBACK_BAD_COMPLETION:
		return phrase("the transfer ends with status %d, %s", probe->status,
			      verbs.wc_status_str(probe->status));
	case LOOPBACK_BAD_DATA:
		return "the data that arrives is not what was sent";
	default:
		return NULL;
	}
}

static void judge_port(struct checkup *checkup, struct port *port)
{
	struct port_probe *probe = port->probe;
	const char *problem = what_failed(probe);

	if (!problem)
		return;
	if (is_memlock_error(probe->failure.error)) {
		add_unchecked(&checkup->report, "transfers",
			      phrase("%s under rdmadoctor's memlock limit", problem));
		probe->result = LOOPBACK_NOT_TRIED;
		return;
	}

	/* A port without an address or a full P_Key gets a finding about that, nearer the cause. */
	if (!port_is_ready(port) ||
	    (port->facts->fabric == FABRIC_INFINIBAND &&
	     !(host_port_pkey(port->facts, probe->use.pkey_index) & PKEY_FULL_MEMBER)))
		return;

	struct finding *finding =
		add_finding_about(&checkup->report, RULE_LOOPBACK_FAILED,
				  port_severity(checkup, port, SEVERITY_ERROR), port->label,
				  "cannot send to itself: %s", problem);

	add_detail(finding, "GID", "%s", gid_phrase(port->facts, probe->use.gid));
}

void check_transfers(struct checkup *checkup)
{
	if (!checkup->device_count)
		return;
	if (!checkup->opens_devices) {
		add_unchecked(&checkup->report, "transfers, and the ports' MTUs", "--no-loopback");
		return;
	}
	plan_probes(checkup);
	run_probes(checkup->devices->probe, checkup->device_count);
	for_each_device(device, checkup) {
		if (device->probe->device)
			judge_device(checkup, device);
	}
	for_each_port(port, checkup)
		judge_port(checkup, port);
}
