/* SPDX-License-Identifier: MIT */
/* Where a device sits on PCIe, and what lies between it and a GPU. */
#pragma once

#include <stdint.h>

#include "sysfs.h"

#define PCI_VENDOR_AMD 0x1002
#define PCI_VENDOR_NVIDIA 0x10de

/* Both are 0 if unknown, as for a virtual function. */
struct pci_link {
	double gts; /* GT/s of one lane */
	unsigned int width;
};

struct pci_function {
	char *path; /* its directory in sysfs */
	struct sysfs_value address;
	long vendor;
	long device;
	long class;
	long numa_node; /* -1 if unknown */
	struct pci_link link;
	struct pci_link best_link;
};

/* A device, then each bridge above it up to the root port. */
struct pci_path {
	struct pci_function *hops;
	size_t count;
	struct sysfs_value root; /* the host bridge: "pci0000:00" */
};

/* From near to far, as `nvidia-smi topo -m` tells them apart. */
enum pci_distance {
	PCI_SAME_SWITCH,
	PCI_SWITCHES,
	PCI_HOST_BRIDGE,
	PCI_SAME_NODE,
	PCI_OTHER_NODE,
};

enum acs_state {
	ACS_DIRECT,
	ACS_REDIRECTS,
	ACS_UNREADABLE, /* only root may read past the header of the configuration space */
};

/* The path is empty if the directory is not a PCI function's. */
struct pci_path read_pci_path(const char *directory);
/* What a link carries in one direction, after its encoding. */
double pci_link_gbps(struct pci_link link);

enum pci_distance pci_distance(const struct pci_path *a, const struct pci_path *b);
const char *pci_distance_name(enum pci_distance distance);
/* How many of a's first hops are not also b's. */
size_t pci_hops_below_fork(const struct pci_path *a, const struct pci_path *b);

/* Whether a bridge sends transfers between the devices below it up to the root complex. */
enum acs_state pci_acs_state(const struct pci_function *bridge);
/* Whether a device asks for translations itself (ATS), and so is meant to run with ACS on. */
bool pci_uses_ats(const struct pci_function *function);
/* Whether an IOMMU of a kind that breaks peer-to-peer transfers translates the device's DMA. */
bool pci_is_translated(const struct pci_function *function);
