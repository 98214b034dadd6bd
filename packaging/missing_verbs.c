// SPDX-License-Identifier: MIT
/* What librdmamsg uses and rdma-core 28 lacks. */
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>

static bool is_roce_v2(const struct ibv_context *context, uint32_t port, uint32_t index)
{
	char text[IBV_SYSFS_PATH_MAX + 64];

	snprintf(text, sizeof(text), "%s/ports/%u/gid_attrs/types/%u", context->device->ibdev_path,
		 port, index);

	FILE *file = fopen(text, "re");
	bool found = file && fgets(text, sizeof(text), file) && strstr(text, "v2");

	if (file)
		fclose(file);
	return found;
}

/*
 * rdma-core has this from release 32 on. Our one caller needs only the GID and whether it is v2's.
 */
int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
	*entry = (struct ibv_gid_entry){ .gid_index = gid_index, .port_num = port_num };
	entry->gid_type = is_roce_v2(context, port_num, gid_index) ? IBV_GID_TYPE_ROCE_V2 :
								     IBV_GID_TYPE_ROCE_V1;
	return ibv_query_gid(context, port_num, (int)gid_index, &entry->gid) ? errno : 0;
}
