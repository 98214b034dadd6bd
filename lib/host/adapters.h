/* SPDX-License-Identifier: MIT */
/* A host's RDMA devices and their ports, as sysfs describes them. This opens no device. */
#pragma once

#include <stdint.h>

#include "gid.h"
#include "interfaces.h"
#include "pci.h"
#include "sysfs.h"

enum fabric {
	FABRIC_OTHER,
	FABRIC_INFINIBAND,
	FABRIC_ROCE,
	FABRIC_IWARP,
	FABRIC_EFA,
};

/* These have the numbers of the InfiniBand specification, as enum ibv_port_state has. */
enum link_state {
	LINK_DOWN = 1,
	LINK_INIT,
	LINK_ARMED,
	LINK_ACTIVE,
};

#define PKEY_FULL_MEMBER 0x8000

struct host_gid {
	unsigned int index;
	struct in6_addr address;
	bool roce_v2;
	struct sysfs_value netdev;
	bool is_foreign; /* its interface is in another network namespace */
};

struct host_port {
	const struct host_adapter *adapter;
	char *path; /* its directory in sysfs */
	unsigned int number;
	enum fabric fabric;
	long state;			   /* enum link_state, or -1 */
	struct sysfs_value physical_state; /* "LinkUp", "Polling", "Disabled", ... */
	double gbps;			   /* 0 if unknown */
	struct sysfs_value lanes;	   /* "4X NDR" */
	long lid;
	long sm_lid;
	struct host_gid *gids; /* those in use */
	size_t gid_count;
	const struct host_gid *best_gid; /* NULL if none can be used here */
	struct sysfs_value netdev;
	const struct interface *interface; /* NULL if the netdev is not in this namespace */
};

struct host_adapter {
	struct sysfs_value name;
	struct sysfs_value driver;	   /* the kernel's: "mlx5_core", "efa", "rxe", ... */
	struct sysfs_value driver_version; /* only vendors' modules have one */
	struct sysfs_value firmware;
	struct sysfs_value board;
	struct sysfs_value uverbs; /* the name of its node in /dev/infiniband; may be empty */
	long abi_version;
	struct pci_path pci; /* empty for a software device */
	struct host_port *ports;
	size_t port_count;
};

struct host_adapters {
	bool core_loaded;
	bool uverbs_loaded;
	struct host_adapter *all;
	size_t count;
};

/*
 * `sys` is where sysfs is mounted. With `interfaces` NULL, every GID counts as this namespace's.
 * The result points into `interfaces`.
 */
void read_adapters(struct host_adapters *adapters, const char *sys,
		   const struct interfaces *interfaces);

/* NULL if the entry is empty. */
const struct host_gid *host_port_gid(const struct host_port *port, long index);
/* The P_Key at an index, or -1. Each costs a command to the firmware. */
long host_port_pkey(const struct host_port *port, long index);
const char *fabric_name(enum fabric fabric);
const char *link_state_name(long state);
