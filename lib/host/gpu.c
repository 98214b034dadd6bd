// SPDX-License-Identifier: MIT
#include "gpu.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "peer_memory.h"

/* PCI base classes. NVSwitch has the GPUs' driver too, but is a bridge. */
#define CLASS_DISPLAY 0x03
#define CLASS_ACCELERATOR 0x12

static void add_gpus_of(struct host_gpus *gpus, const char *sys, const char *driver)
{
	struct sysfs_listing functions = sysfs_list("%s/bus/pci/devices", sys);

	for (size_t i = 0; i < functions.count; i++) {
		char directory[PATH_MAX];

		snprintf(directory, sizeof(directory), "%s/bus/pci/devices/%s", sys,
			 functions.names[i].text);
		if (strcmp(sysfs_link_name("%s/driver", directory).text, driver))
			continue;

		long class = sysfs_number("%s/class", directory) >> 16;

		if (class == CLASS_DISPLAY || class == CLASS_ACCELERATOR)
			*APPEND(gpus->all, gpus->count) = read_pci_path(directory);
	}
	free(functions.names);
}

/* The addresses are hexadecimal, so they do not sort as the numbers in names do. */
static int compare_addresses(const void *a, const void *b)
{
	return strcmp(((const struct pci_path *)a)->hops->address.text,
		      ((const struct pci_path *)b)->hops->address.text);
}

void read_gpus(struct host_gpus *gpus, const char *sys)
{
	*gpus = (struct host_gpus){
		.peer_memory = has_peer_memory(sys),
		.nvidia_is_proprietary =
			strchr(sysfs_read("%s/module/nvidia/taint", sys).text, 'P'),
	};
	add_gpus_of(gpus, sys, "nvidia");
	/* Beside NVIDIA's GPUs, one of AMD's is most likely the display's. */
	if (!gpus->count)
		add_gpus_of(gpus, sys, "amdgpu");
	if (gpus->count)
		qsort(gpus->all, gpus->count, sizeof(*gpus->all), compare_addresses);
}

const struct pci_path *nearest_gpu(const struct host_gpus *gpus, const struct pci_path *device)
{
	const struct pci_path *nearest = NULL;

	for (size_t i = 0; device->count && i < gpus->count; i++) {
		if (!nearest || pci_distance(device, &gpus->all[i]) < pci_distance(device, nearest))
			nearest = &gpus->all[i];
	}
	return nearest;
}
