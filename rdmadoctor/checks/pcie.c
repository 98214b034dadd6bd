// SPDX-License-Identifier: MIT
/* pcie-degraded and gpu-direct. */
#include "checks.h"
#include "findings/advice.h"

/* The class of a GPU that can drive a display, of which many cannot do GPUDirect at all. */
#define CLASS_VGA 0x0300

static const char *link_phrase(struct pci_link link)
{
	return phrase("x%u at %g GT/s", link.width, link.gts);
}

static double port_gbps(const struct checkup *checkup, const struct device *device)
{
	double gbps = 0;

	for_each_port(port, checkup) {
		if (port->device == device && port->facts->state == LINK_ACTIVE &&
		    port->facts->gbps > gbps)
			gbps = port->facts->gbps;
	}
	return gbps;
}

/* Returns the hop with the slowest of the links that trained below their device's ability. */
static size_t slowest_hop(const struct pci_path *path)
{
	size_t slowest = path->count;

	/* Both ends of a link report it. The lower end is every second hop. */
	for (size_t i = 0; i < path->count; i += 2) {
		double gbps = pci_link_gbps(path->hops[i].link);

		if (gbps && gbps < pci_link_gbps(path->hops[i].best_link) &&
		    (slowest == path->count || gbps < pci_link_gbps(path->hops[slowest].link)))
			slowest = i;
	}
	return slowest;
}

static void check_link(struct checkup *checkup, const struct device *device)
{
	const struct pci_path *path = &device->adapter->pci;
	size_t at = slowest_hop(path);
	double needed = port_gbps(checkup, device);

	if (at == path->count || !needed)
		return;

	const struct pci_function *hop = &path->hops[at];
	struct pci_link slot = at + 1 < path->count ? hop[1].best_link : (struct pci_link){ 0 };
	bool is_slots_limit =
		slot.width &&
		(hop->link.width == slot.width || hop->link.width == hop->best_link.width) &&
		(hop->link.gts == slot.gts || hop->link.gts == hop->best_link.gts);
	double gbps = pci_link_gbps(hop->link);

	/* An adapter in an older slot that still carries its rate is as its owner meant it. */
	if (gbps >= needed && (is_slots_limit || at))
		return;

	struct finding *finding =
		add_finding_about(&checkup->report, RULE_PCIE_DEGRADED,
				  gbps < needed ? SEVERITY_WARNING : SEVERITY_NOTE, device->name,
				  "%s PCIe %s, not %s: that carries %.0f Gb/s, and its port %g",
				  at ? "is behind a switch with" : "has", link_phrase(hop->link),
				  link_phrase(hop->best_link), gbps, needed);

	add_detail(finding, at ? "switch" : "adapter", "%s", hop->address.text);
	if (is_slots_limit)
		set_fix(finding, "its slot can do no more: move it to one of %s",
			link_phrase(hop->best_link));
	else
		set_fix(finding, "reseat it and its riser, and check the slot's settings in the "
				 "firmware's set-up");
}

void check_pcie(struct checkup *checkup)
{
	for_each_device(device, checkup) {
		if (!device->adapter->pci.count || device->node_error)
			continue;
		if (!device->adapter->pci.hops->link.width)
			add_unchecked(&checkup->report, "PCIe links",
				      "a virtual function or a virtual machine does not show them");
		check_link(checkup, device);
	}
}

static bool serves_gpu(const struct checkup *checkup, const struct device *device)
{
	for_each_port(port, checkup) {
		if (port->device == device && device->gpu && port_is_up(port) &&
		    port->choice != CHOICE_LEFT_OUT)
			return true;
	}
	return false;
}

static enum severity gpu_severity(const struct checkup *checkup)
{
	for (size_t i = 0; i < checkup->gpus.count; i++) {
		if (checkup->gpus.all[i].hops->class >> 8 != CLASS_VGA)
			return SEVERITY_WARNING;
	}
	return SEVERITY_NOTE;
}

/* Amazon's own EFA driver talks to NVIDIA's without a peer-memory module. */
static bool has_own_peer_memory(const struct device *device)
{
	const char *function = device->adapter->pci.hops->path;

	return sysfs_exists("%s/p2p", function) || sysfs_exists("%s/gdr", function);
}

static void check_registration(struct checkup *checkup, const struct device *device)
{
	const char *obstacle;

	if (checkup->gpus.peer_memory || has_own_peer_memory(device))
		return;
	if (checkup->gpus.nvidia_is_proprietary) {
		obstacle = "NVIDIA's proprietary kernel module exports no dma-buf";
	} else if (device->probe->dmabuf == SUPPORT_NO) {
		obstacle = "the kernel, its driver or libibverbs takes no dma-buf";
	} else {
		if (device->probe->dmabuf == SUPPORT_UNKNOWN)
			add_unchecked(&checkup->report, "dma-buf, which GPU memory needs here",
				      "the devices were not opened");
		return;
	}
	advise_gpu_registration(
		add_finding_about(
			&checkup->report, RULE_GPU_DIRECT, gpu_severity(checkup), device->name,
			"cannot register GPU memory: no peer-memory module is loaded, and %s",
			obstacle),
		LIBRARY_UNKNOWN);
}

/* Adds the bridges between `from` and the place where its path meets that of `to`. */
static void find_redirecting(struct checkup *checkup, const struct pci_path *from,
			     const struct pci_path *to, struct words *bridges, bool *found)
{
	for (size_t i = 1; i < pci_hops_below_fork(from, to); i++) {
		enum acs_state state = pci_acs_state(&from->hops[i]);

		if (state == ACS_UNREADABLE)
			add_unchecked(&checkup->report, "ACS on the PCIe switches", "needs root");
		if (state == ACS_REDIRECTS) {
			add_new_word(bridges, from->hops[i].address.text);
			*found = true;
		}
	}
}

/* ACS matters only below a switch: any other transfer passes the root complex anyway. */
static void check_acs(struct checkup *checkup)
{
	struct words bridges = { 0 }, names = { 0 };

	for_each_device(device, checkup) {
		const struct pci_path *path = &device->adapter->pci;
		bool found = false;

		if (!serves_gpu(checkup, device) || pci_uses_ats(path->hops))
			continue;
		for (size_t i = 0; i < checkup->gpus.count; i++) {
			const struct pci_path *gpu = &checkup->gpus.all[i];

			if (pci_distance(path, gpu) > PCI_SWITCHES)
				continue;
			find_redirecting(checkup, path, gpu, &bridges, &found);
			find_redirecting(checkup, gpu, path, &bridges, &found);
		}
		if (found)
			add_word(&names, device->name);
	}
	if (bridges.count)
		set_fix(add_finding(&checkup->report, RULE_GPU_DIRECT, gpu_severity(checkup),
				    "ACS on %s sends transfers between GPUs and %s through the CPU",
				    counted(bridges.count, "PCIe bridge"),
				    listed(names, NAMES_LISTED)),
			ACS_FIX, joined(bridges, " "));
}

void check_gpu_direct(struct checkup *checkup)
{
	for_each_device(device, checkup) {
		const struct pci_function *function = device->adapter->pci.hops;

		if (!serves_gpu(checkup, device))
			continue;
		check_registration(checkup, device);
		if (pci_is_translated(function) && !pci_uses_ats(function))
			set_fix(add_finding_about(
					&checkup->report, RULE_GPU_DIRECT, gpu_severity(checkup),
					device->name,
					"is behind an IOMMU that translates its addresses, which "
					"can slow or break transfers to GPU memory"),
				"%s", iommu_fix);
	}
	check_acs(checkup);
}
