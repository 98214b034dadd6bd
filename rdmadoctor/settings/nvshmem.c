// SPDX-License-Identifier: MIT
/*
 * NVSHMEM: nvshmemt_parse_hca_list(), the device loop of its ibrc transport, and
 * nvshmemi_transport_init(). Unlike NCCL it compares whole names, and knows no '='.
 */
#include <stdlib.h>
#include <strings.h>

#include "reader.h"

static bool uses_transport(const struct checkup *checkup, const char *name)
{
	const struct setting *transport = find_setting(checkup, "NVSHMEM_REMOTE_TRANSPORT");

	return transport && !strcasecmp(transport->value, name);
}

static void read_devices(const struct checkup *checkup, struct device_list *list)
{
	const struct setting *setting = find_setting(checkup, "NVSHMEM_HCA_LIST");

	list->excludes = setting && *setting->value == '^';
	if (!setting || !setting->value[list->excludes]) {
		setting = find_setting(checkup, "NVSHMEM_HCA_PE_MAPPING");
		list->excludes = false;
	}

	struct words entries = split(setting ? setting->value + (*setting->value == '^') : "", ",");

	for (size_t i = 0; i < entries.count; i++) {
		const char *entry = entries.all[i], *port = strchrnul(entry, ':');

		add_entry(list, phrase("%.*s", (int)(port - entry), entry),
			  *port ? strtol(port + 1, NULL, 10) : ANY_PORT, entry);
	}
	list->setting = list->count ? setting : NULL;
}

static struct index_setting read_gid_index(const struct checkup *checkup, const struct port *port)
{
	const struct setting *setting = find_setting(checkup, "NVSHMEM_IB_GID_INDEX");
	long index = setting && *setting->value ? strtol(setting->value, NULL, 10) : NOT_SET;

	return (struct index_setting){ setting, index < 0 ? NOT_SET : index };
}

static bool check(struct checkup *checkup)
{
	const struct setting *ibgda = find_setting(checkup, "NVSHMEM_IB_ENABLE_IBGDA");

	/* GPU-driven transfers are a transport of their own, which "none" leaves on. */
	if (ibgda && !strchr("0NnFf", *ibgda->value))
		return true;
	if (uses_transport(checkup, "none")) {
		report_turned_off(checkup, find_setting(checkup, "NVSHMEM_REMOTE_TRANSPORT"),
				  "NVSHMEM");
		return false;
	}
	return !uses_transport(checkup, "ucx") && !uses_transport(checkup, "libfabric");
}

const struct reader nvshmem_reader = {
	LIBRARY_NVSHMEM, is_ib_or_roce, read_devices, write_labels, read_gid_index, check,
};
