// SPDX-License-Identifier: MIT
/* The ioctl interface of Linux's uverbs. Most of it only carries the classic commands. */
#include <errno.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <sys/param.h>

#include "driver.h"
#include "ports.h"

#define COMMAND_WORDS 128

static struct ib_uverbs_attr *attribute_find(const struct method *method, uint16_t id)
{
	for (unsigned int i = 0; i < method->header->num_attrs; i++) {
		if (method->header->attrs[i].attr_id == id)
			return &method->header->attrs[i];
	}
	return NULL;
}

size_t attribute_length(const struct method *method, uint16_t id)
{
	const struct ib_uverbs_attr *attr = attribute_find(method, id);

	return attr ? attr->len : 0;
}

uint64_t attribute_value(const struct method *method, uint16_t id)
{
	const struct ib_uverbs_attr *attr = attribute_find(method, id);

	return attr ? attr->data : 0;
}

void attribute_set_handle(struct method *method, uint16_t id, uint64_t handle)
{
	struct ib_uverbs_attr *attr = attribute_find(method, id);

	if (attr)
		attr->data = handle;
}

size_t attribute_read(const struct method *method, uint16_t id, void *data, size_t size)
{
	const struct ib_uverbs_attr *attr = attribute_find(method, id);

	memset(data, 0, size);
	if (!attr)
		return 0;
	/* A short input stands in place of its address. */
	memcpy(data, attr->len <= sizeof(attr->data) ? &attr->data : (void *)attr->data,
	       MIN(size, attr->len));
	return attr->len;
}

size_t attribute_write(struct method *method, uint16_t id, const void *data, size_t size)
{
	struct ib_uverbs_attr *attr = attribute_find(method, id);

	if (!attr)
		return 0;
	memset((void *)attr->data, 0, attr->len);
	memcpy((void *)attr->data, data, MIN(size, attr->len));
	attr->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
	return attr->len;
}

static int invoke_write(struct method *method)
{
	uint32_t code = attribute_value(method, UVERBS_ATTR_WRITE_CMD);
	uint64_t in[COMMAND_WORDS];
	uint64_t driver_in[COMMAND_WORDS];
	uint64_t out[COMMAND_WORDS] = { 0 };
	uint64_t driver_out[COMMAND_WORDS] = { 0 };
	struct command command = {
		.context = method->context,
		.fd = method->fd,
		.is_extended = code & IB_USER_VERBS_CMD_FLAG_EXTENDED,
		.in = in,
		.out = out,
		.driver_in = driver_in,
		.driver_out = driver_out,
	};

	/* libibverbs sends an empty command to learn whether this method exists. */
	if (!attribute_read(method, UVERBS_ATTR_CORE_IN, in, sizeof(in)))
		return ENOSPC;
	attribute_read(method, UVERBS_ATTR_UHW_IN, driver_in, sizeof(driver_in));

	int error = command_execute(code & IB_USER_VERBS_CMD_COMMAND_MASK, &command);

	if (!error) {
		attribute_write(method, UVERBS_ATTR_CORE_OUT, out, sizeof(out));
		attribute_write(method, UVERBS_ATTR_UHW_OUT, driver_out, sizeof(driver_out));
	}
	return error;
}

static struct ib_uverbs_gid_entry gid_entry(const struct object *context, uint32_t index)
{
	const struct port *port = &device_of(context)->port;
	struct ib_uverbs_gid_entry entry = { .gid_index = index, .port_num = 1 };

	memcpy(entry.gid, &port->gids[index], sizeof(entry.gid));
	if (port->is_ethernet) {
		entry.gid_type = gid_is_roce_v2(port, index) ? IB_UVERBS_GID_TYPE_ROCE_V2 :
							       IB_UVERBS_GID_TYPE_ROCE_V1;
		entry.netdev_ifindex = port->ifindex;
	}
	return entry;
}

static int query_gid_entry(struct method *method)
{
	const struct port *port = &device_of(method->context)->port;
	uint64_t index = attribute_value(method, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX);

	if (attribute_value(method, UVERBS_ATTR_QUERY_GID_ENTRY_PORT) != 1 ||
	    index >= port->gid_count)
		return EINVAL;
	if (!port_has_gid(port, index))
		return ENODATA;

	struct ib_uverbs_gid_entry entry = gid_entry(method->context, index);

	attribute_write(method, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, &entry, sizeof(entry));
	return 0;
}

static int query_gid_table(struct method *method)
{
	struct ib_uverbs_gid_entry entries[MAX_GIDS];
	uint64_t count = 0;

	for (uint32_t index = 0; index < MAX_GIDS; index++) {
		if (port_has_gid(&device_of(method->context)->port, index))
			entries[count++] = gid_entry(method->context, index);
	}

	size_t size = count * sizeof(*entries);

	if (attribute_write(method, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, entries, size) < size)
		return EINVAL;
	attribute_write(method, UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, &count,
			sizeof(count));
	return 0;
}

int method_execute(struct method *method)
{
	switch (METHOD_ID(method->header->object_id, method->header->method_id)) {
	case METHOD_ID(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE):
		return invoke_write(method);
	case METHOD_ID(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY):
		return query_gid_entry(method);
	case METHOD_ID(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_TABLE):
		return query_gid_table(method);
	case METHOD_ID(UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR):
		/* The method exists, and no descriptor here is a dma-buf. */
		return (int)attribute_value(method, UVERBS_ATTR_REG_DMABUF_MR_FD) < 0 ? EBADF :
											EINVAL;
	default:
		/* After this error libibverbs sends the classic command, if there is one. */
		return driver.method ? driver.method(method) : EPROTONOSUPPORT;
	}
}
