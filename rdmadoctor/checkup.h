/* SPDX-License-Identifier: MIT */
/* One examination of a host: the facts, and the findings that the checks draw from them. */
#pragma once

#include "host/adapters.h"
#include "host/gpu.h"
#include "host/settings.h"
#include "rdmares/sysfs.h"
#include "report.h"
#include "subject.h"
#include "verbs/probe.h"

struct device {
	const struct host_adapter *adapter;
	const char *name;
	int node_error;
	bool is_usable; /* the subject can open it, as far as is known */
	bool is_open;	/* the process given with -p has it open */
	struct device_probe *probe;
	const struct pci_path *gpu; /* the nearest, or NULL */
};

/* What the libraries' lists of devices, such as NCCL_IB_HCA, say of a port. */
enum choice {
	CHOICE_OPEN,	 /* no list applies to it */
	CHOICE_LEFT_OUT, /* every list that applies leaves it out */
	CHOICE_ALLOWED,	 /* a list takes it, by a prefix or by excluding others */
	CHOICE_NAMED,
};

struct port {
	struct device *device;
	const struct host_port *facts;
	const char *label; /* "mlx5_0:1" */
	enum choice choice;
	struct port_probe *probe;
	struct rdmares_port_stats earlier; /* its counters when the examination began */
};

/* Whether rdmarun could use this host. No other program needs that, so it is never a finding. */
enum smc_readiness {
	SMC_NO_ROCE,
	SMC_NOT_LOADED,
	SMC_NO_EID,
	SMC_READY,
};

struct checkup {
	struct report report;
	struct subject subject;
	struct settings settings;
	struct interfaces interfaces;
	bool knows_interfaces;
	struct host_adapters adapters;
	struct host_gpus gpus;
	bool opens_devices;
	const char *verbs_path; /* the subject's libibverbs, or NULL */
	uint64_t counters_time;
	enum smc_readiness smc;

	struct device *devices;
	size_t device_count;
	struct port *ports;
	size_t port_count;
};

#define for_each_device(each, checkup)                 \
	for (struct device *each = (checkup)->devices; \
	     each < (checkup)->devices + (checkup)->device_count; each++)
#define for_each_port(each, checkup)               \
	for (struct port *each = (checkup)->ports; \
	     each < (checkup)->ports + (checkup)->port_count; each++)

/* `pid` is 0 for this command's own view. The memory lasts until the command ends. */
struct checkup *examine(pid_t pid, bool opens_devices);

/* The port is active, and the subject can open its device. */
bool port_is_up(const struct port *port);
/* It also has an address at which other hosts can reach it. */
bool port_is_ready(const struct port *port);
size_t count_ready_ports(const struct checkup *checkup);
/* A virtual function that is not set up for the subject, on a host that has other ports for it. */
bool port_is_for_others(const struct checkup *checkup, const struct port *port);
/* The same port of the same model of adapter, on the same kind of network. */
bool ports_are_alike(const struct port *a, const struct port *b);
/*
 * `usual`, unless the port matters more or less than others: a fault is an error if a setting names
 * the port or no other is ready, and a note if the settings leave the port out.
 */
enum severity port_severity(const struct checkup *checkup, const struct port *port,
			    enum severity usual);
/* "3 (192.0.2.1, RoCE v2)" */
const char *gid_phrase(const struct host_port *port, const struct host_gid *gid);
