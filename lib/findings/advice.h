/* SPDX-License-Identifier: MIT */
/* Causes and fixes that lie in a host's set-up, in the words of both ibvtrace and rdmadoctor. */
#pragma once

#include "finding.h"
#include "host/libraries.h"

/* What stands between a process and the devices. */
struct device_access {
	bool core_loaded;
	bool uverbs_loaded;
	unsigned int kernel_devices;
	const char *node; /* a path in /dev/infiniband, safe for a terminal */
	int node_error;	  /* the errno of opening it */
	const char *node_error_text;
	bool for_cm; /* the node is rdma_cm's */
};

bool device_access_is_blocked(const struct device_access *access);
/* Sets the message and the fix, for access that is blocked. */
void explain_device_access(struct finding *finding, const struct device_access *access);

/* Sets the fix. `index` is the one to use, or -1 if no one index suits. */
void advise_gid_index(struct finding *finding, enum library library, long index);

/* Sets the fix for GPU memory that cannot be registered. */
void advise_gpu_registration(struct finding *finding, enum library library);
/* Adds to the fix of a transfer that PCIe may have kept from GPU memory. */
void advise_gpu_path(struct finding *finding, enum library library);

/* The fix for PCIe that does not let an adapter and a GPU reach each other. */
extern const char iommu_fix[];
/* This is a format, which takes the PCI addresses of the bridges. */
#define ACS_FIX                                                               \
	"turn ACS off in the firmware's set-up, or until the next boot with " \
	"'for b in %s; do setpci -s $b ECAP_ACS+6.w=0; done'"
