// SPDX-License-Identifier: MIT
#include "advice.h"

#include <errno.h>

const char iommu_fix[] =
	"on bare metal, add iommu=pt to the kernel's command line, or turn the IOMMU off";

static void explain_node(struct finding *finding, const struct device_access *access,
			 const char *devices)
{
	if (access->node_error == ENOENT && access->for_cm) {
		finding_set(&finding->message, "%s is missing", access->node);
		finding_set(&finding->fix,
			    "run 'modprobe rdma_ucm'; in a container, pass /dev/infiniband in");
	} else if (access->node_error == ENOENT) {
		finding_set(&finding->message, "the kernel has %u RDMA %s, but %s is missing",
			    access->kernel_devices, devices, access->node);
		finding_set(
			&finding->fix,
			"in a container, pass the devices in (--device /dev/infiniband); else check udev");
	} else {
		finding_set(&finding->message, "%s cannot be opened: %s", access->node,
			    access->node_error_text);
		finding_set(
			&finding->fix,
			"give this user read and write access to it (rdma-core's udev rules do), "
			"or allow it in the container's device list");
	}
}

bool device_access_is_blocked(const struct device_access *access)
{
	return !access->core_loaded || !access->kernel_devices ||
	       (!access->uverbs_loaded && !access->for_cm) || access->node_error;
}

/* libibverbs finds devices in find_sysfs_devs(), in libibverbs/init.c. */
void explain_device_access(struct finding *finding, const struct device_access *access)
{
	const char *devices = access->kernel_devices == 1 ? "device" : "devices";

	if (!access->core_loaded) {
		finding_set(
			&finding->message,
			"this kernel has no RDMA support loaded: there is no /sys/class/infiniband");
		finding_set(
			&finding->fix,
			"load the adapter's driver; with no adapter, 'rdma link add rxe0 type rxe netdev "
			"NETDEV' makes a Soft-RoCE device, and rdmalab(1) a whole guest");
	} else if (!access->kernel_devices) {
		finding_set(&finding->message,
			    "the kernel has no RDMA device, or none in this network namespace");
		finding_set(
			&finding->fix,
			"load the adapter's driver (such as mlx5_ib), and see 'rdma link' and dmesg");
	} else if (!access->uverbs_loaded && !access->for_cm) {
		finding_set(&finding->message,
			    "the kernel has %u RDMA %s, but ib_uverbs is not loaded",
			    access->kernel_devices, devices);
		finding_set(&finding->fix, "run 'modprobe ib_uverbs'");
	} else {
		explain_node(finding, access, devices);
	}
}

void advise_gid_index(struct finding *finding, enum library library, long index)
{
	const struct library_terms *terms = library_terms(library);

	if (!terms->gid_index)
		return;
	/* libfabric takes index 0 when the variable is unset; the others search the table. */
	if (index >= 0 && library == LIBRARY_LIBFABRIC)
		finding_set(&finding->fix, "set %s=%ld", terms->gid_index, index);
	else if (index >= 0)
		finding_set(&finding->fix, "set %s=%ld, or unset it so that %s chooses%s",
			    terms->gid_index, index, terms->name,
			    library == LIBRARY_NCCL ? " (as it does since 2.21)" : "");
	else
		finding_set(
			&finding->fix,
			"no one index suits these ports: unset %s, or choose other ports with %s",
			terms->gid_index, terms->devices);
}

void advise_gpu_registration(struct finding *finding, enum library library)
{
	const char *instead = library_terms(library)->no_gpu_direct;

	finding_set(&finding->fix,
		    "run 'modprobe nvidia-peermem' on the host, or use dma-buf (Linux 5.12 or "
		    "later, and NVIDIA's open kernel module or amdgpu)");
	if (instead)
		finding_set(&finding->fix, "%s; until then, %s copies through host memory",
			    finding->fix, instead);
}

void advise_gpu_path(struct finding *finding, enum library library)
{
	const char *instead = library_terms(library)->no_gpu_direct;

	finding_set(&finding->fix,
		    "%s; for a GPU's buffer, 'sudo rdmadoctor' checks ACS and the IOMMU",
		    finding->fix);
	if (instead)
		finding_set(&finding->fix, "%s, and %s avoids them", finding->fix, instead);
}
