/* SPDX-License-Identifier: MIT */
/* A host's GPUs, and the ways in which an adapter can be given their memory. */
#pragma once

#include "pci.h"

struct host_gpus {
	struct pci_path *all; /* by address, which is the order of nvidia-smi */
	size_t count;
	bool peer_memory;	    /* a peer-memory module is loaded */
	bool nvidia_is_proprietary; /* unlike the open module, it cannot export dma-bufs */
};

/* Only GPUs that have their vendor's driver are listed. `sys` is where sysfs is mounted. */
void read_gpus(struct host_gpus *gpus, const char *sys);
/* NULL if there is no GPU, or the device is not on PCI. */
const struct pci_path *nearest_gpu(const struct host_gpus *gpus, const struct pci_path *device);
