// SPDX-License-Identifier: MIT
/* no-device and memlock-limit: modules, device nodes and limits. And rdma-unused, for -p. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/count.h"
#include "checks.h"
#include "findings/advice.h"
#include "host/launcher.h"

/* Since Linux 5.16 the default limit is 8 MiB, in which at least small programs run. */
#define TINY_MEMLOCK (8 << 20)

void check_process(struct checkup *checkup)
{
	const struct subject *subject = &checkup->subject;

	if (!subject->pid)
		return;

	struct words nodes = open_nodes(subject->pid);

	for_each_device(device, checkup) {
		for (size_t i = 0; i < nodes.count; i++)
			device->is_open |= !strcmp(nodes.all[i], device->adapter->uverbs.text);
	}
	if (nodes.count || !checkup->device_count)
		return;

	pid_t user = descendant_with_open_node(subject->pid);
	struct finding *finding = add_finding(
		&checkup->report, RULE_RDMA_UNUSED, user ? SEVERITY_NOTE : SEVERITY_WARNING,
		"pid %d (%s) has no RDMA device open%s", subject->pid, subject->name,
		user ? phrase(", but its descendant %d has", user) : "");

	if (user)
		set_fix(finding, "run 'rdmadoctor -p %d'", user);
	else
		set_fix(finding, "if it has started to communicate, it does so without RDMA: see "
				 "any other finding, and NCCL_DEBUG=INFO or UCX_LOG_LEVEL=info");
}

/* Names the module to load, if an adapter is on the PCI bus with only its network driver. */
static void advise_module(const struct checkup *checkup, struct finding *finding)
{
	static const char *const modules[][2] = {
		{ "mlx5_core", "mlx5_ib" }, { "mlx4_core", "mlx4_ib" }, { "bnxt_en", "bnxt_re" },
		{ "ice", "irdma" },	    { "qede", "qedr" },		{ "cxgb4", "iw_cxgb4" },
	};
	const char *sys = checkup->subject.sys;
	struct sysfs_listing functions = sysfs_list("%s/bus/pci/devices", sys);

	for (size_t i = 0; i < functions.count && !finding->detail_count; i++) {
		const char *address = functions.names[i].text;
		struct sysfs_value driver =
			sysfs_link_name("%s/bus/pci/devices/%s/driver", sys, address);

		for (size_t m = 0; m < COUNT(modules); m++) {
			if (strcmp(driver.text, modules[m][0]) ||
			    sysfs_exists("%s/module/%s", sys, modules[m][1]))
				continue;
			add_detail(finding, "adapter", "%s has the driver %s, but %s is not loaded",
				   address, driver.text, modules[m][1]);
			set_fix(finding, "run 'modprobe %s' on the host", modules[m][1]);
		}
	}
	free(functions.names);
}

static struct finding *report_access(struct checkup *checkup, enum severity severity,
				     const char *node, int error)
{
	struct finding *finding =
		add_finding(&checkup->report, RULE_NO_DEVICE, severity, "%s", node);
	struct device_access access = {
		.core_loaded = checkup->adapters.core_loaded,
		.uverbs_loaded = checkup->adapters.uverbs_loaded,
		.kernel_devices = checkup->device_count,
		.node = escaped(phrase("/dev/infiniband/%s", node)),
		.node_error = error,
		.node_error_text = strerror(error),
		.for_cm = !strcmp(node, "rdma_cm"),
	};

	explain_device_access(finding, &access);
	return finding;
}

/*
 * A container is often given only some of the host's devices, while sysfs shows them all. Any other
 * reason for which a device cannot be opened is a mistake.
 */
static void report_nodes(struct checkup *checkup, int error, bool others_open)
{
	const struct device *first = NULL;
	struct words names = { 0 };
	enum severity severity = !others_open	 ? SEVERITY_ERROR :
				 error == EACCES ? SEVERITY_WARNING :
						   SEVERITY_NOTE;

	for_each_port(port, checkup) {
		if (port->device->node_error != error)
			continue;
		first = first ?: port->device;
		add_new_word(&names, port->device->name);
		if (port->choice == CHOICE_NAMED)
			severity = SEVERITY_ERROR;
	}
	if (!first)
		return;

	const char *node = *first->adapter->uverbs.text ? first->adapter->uverbs.text : "uverbs*";

	add_detail(report_access(checkup, severity, node, error), "affects", "%s",
		   listed(names, NAMES_LISTED));
}

static void check_rdma_cm(struct checkup *checkup)
{
	int error = node_error(&checkup->subject, "rdma_cm");
	bool may_use = false, must_use = true;

	for_each_port(port, checkup) {
		may_use |= port->facts->fabric != FABRIC_EFA;
		must_use &= port->facts->fabric == FABRIC_IWARP;
	}
	if (!error || !may_use)
		return;

	/*
	 * A host without the node may have no use for it, but one that has it means it to be used.
	 */
	enum severity severity = must_use	 ? SEVERITY_ERROR :
				 error == ENOENT ? SEVERITY_NOTE :
						   SEVERITY_WARNING;

	add_detail(report_access(checkup, severity, "rdma_cm", error), "affects", "%s",
		   must_use ?
			   "every program, since iWARP connects only through it" :
			   "programs that connect through librdmacm; NCCL and MPI over UCX do not");
}

void check_access(struct checkup *checkup)
{
	bool any_opens = false;

	if (!checkup->device_count || !checkup->adapters.uverbs_loaded) {
		struct finding *finding = report_access(checkup, SEVERITY_ERROR, "", 0);

		if (!checkup->device_count)
			advise_module(checkup, finding);
		return;
	}
	for_each_device(device, checkup) {
		const char *node = device->adapter->uverbs.text;

		if (!device->is_open)
			device->node_error = *node ? node_error(&checkup->subject, node) : ENOENT;
		device->is_usable = !device->node_error;
		any_opens |= device->is_usable;
		if (checkup->subject.pid && device->is_usable && !device->is_open)
			add_unchecked(&checkup->report, "the device list of the process's cgroup",
				      "run rdmadoctor inside it");
	}
	for_each_device(device, checkup) {
		const struct device *first = checkup->devices;

		while (first->node_error != device->node_error)
			first++;
		if (device->node_error && first == device)
			report_nodes(checkup, device->node_error, any_opens);
	}
	if (any_opens)
		check_rdma_cm(checkup);
}

static const char *memlock_fix(const struct subject *subject)
{
	if (environment_value(subject->environment, "KUBERNETES_SERVICE_HOST"))
		return "add IPC_LOCK to the pod's securityContext.capabilities and run as root, or "
		       "set LimitMEMLOCK=infinity for the container runtime's service";
	if (environment_value(subject->environment, "SLURM_JOB_ID"))
		return "set LimitMEMLOCK=infinity for slurmd, and "
		       "PropagateResourceLimitsExcept=MEMLOCK in slurm.conf";
	if (subject->in_container)
		return "start the container with --ulimit memlock=-1";
	return "add '* - memlock unlimited' to /etc/security/limits.conf and log in again; for a "
	       "service, set LimitMEMLOCK=infinity";
}

void check_memlock(struct checkup *checkup)
{
	const struct subject *subject = &checkup->subject;
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	bool is_tiny = subject->memlock < TINY_MEMLOCK;
	struct finding *finding;

	/* Some vendors set the limit to nine tenths of the memory, which binds no job. */
	if (!checkup->device_count || subject->memlock >= memory / 4 * 3 ||
	    (subject->may_exceed_memlock && !is_tiny))
		return;
	if (subject->may_exceed_memlock)
		finding = add_finding(
			&checkup->report, RULE_MEMLOCK_LIMIT, SEVERITY_NOTE,
			"locked memory is limited to %s, which binds only processes that lack "
			"CAP_IPC_LOCK; this one has it",
			size_text(subject->memlock));
	else
		finding = add_finding(&checkup->report, RULE_MEMLOCK_LIMIT,
				      is_tiny ? SEVERITY_ERROR : SEVERITY_WARNING,
				      "locked memory is limited to %s, %s",
				      size_text(subject->memlock),
				      is_tiny ? "too little for a job's queues and buffers" :
						"so a process cannot register more than that");
	set_fix(finding, "run 'ulimit -l unlimited' before the job; if that is refused, %s",
		memlock_fix(subject));
}
