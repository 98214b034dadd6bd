/* SPDX-License-Identifier: MIT */
/* What differs between the libraries, and the checks that they share. */
#pragma once

#include "checkup.h"
#include "host/libraries.h"

#define ANY_PORT (-1)
#define NOT_SET (-1)

struct list_entry {
	const char *name;
	long port;
	const char *text; /* as it was written */
};

/* A variable that chooses devices. */
struct device_list {
	const struct setting *setting; /* NULL if there is none, or it chooses every device */
	bool excludes;
	bool by_prefix;
	bool ignores_case;
	bool takes_interfaces; /* it may name network interfaces too, for TCP */
	struct list_entry entries[64];
	size_t count;
};

/* A variable that holds an index. */
struct index_setting {
	const struct setting *setting;
	long index; /* NOT_SET leaves the choice to the library */
};

struct reader {
	enum library library;
	/* Whether the library would take the port, if no list of devices were set. */
	bool (*drives)(const struct checkup *checkup, const struct port *port);
	void (*read_devices)(const struct checkup *checkup, struct device_list *list);
	/* A value for the list's variable that chooses exactly these ports. */
	const char *(*write_devices)(struct words labels, struct words names);
	/* This one is NULL if the library has no such variable. */
	struct index_setting (*read_gid_index)(const struct checkup *checkup,
					       const struct port *port);
	/* Checks the library's other variables. Returns false if they keep it from using RDMA. */
	bool (*check)(struct checkup *checkup);
};

extern const struct reader nccl_reader, ucx_reader, nvshmem_reader, verbs_provider_reader,
	efa_provider_reader, mooncake_reader;

/* NULL if it is unset. */
const struct setting *find_setting(const struct checkup *checkup, const char *name);
/* "NAME=VALUE", and the file that it is from. */
const char *setting_phrase(const struct setting *setting);
/* Entries past the room for them are dropped, as the libraries drop them. */
void add_entry(struct device_list *list, const char *name, long port, const char *text);
bool is_ib_or_roce(const struct checkup *checkup, const struct port *port);
bool any_port_up(const struct checkup *checkup,
		 bool (*test)(const struct checkup *checkup, const struct port *port));
/* For write_devices. */
const char *write_labels(struct words labels, struct words names);
const char *write_names(struct words labels, struct words names);
/* rdma-unused: the setting makes the library use TCP, although the host has a port for it. */
struct finding *report_turned_off(struct checkup *checkup, const struct setting *setting,
				  const char *library);

/* The ports that the list takes, whatever their state. */
bool list_takes(const struct device_list *list, const struct port *port);
bool list_names(const struct device_list *list, const struct port *port);
void check_device_list(struct checkup *checkup, const struct reader *reader,
		       const struct device_list *list);
