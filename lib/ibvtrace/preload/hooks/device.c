// SPDX-License-Identifier: MIT
/* Finding, opening and querying devices. */
#include "../facts.h"
#include "../patch.h"
#include "create.h"
#include "ibvtrace/convert.h"

HOOK(ibv_get_device_list, "IBVERBS_1.1");
struct ibv_device **hook_ibv_get_device_list(int *num_devices)
{
	TRACE(ibv_get_device_list);
	call_enter(&call);

	struct ibv_device **list = real(ibv_get_device_list)(num_devices);
	char names[1024];
	size_t length = 0;

	if (got_pointer(&call, list)) {
		for (; list[event.num_devices]; event.num_devices++) {
			const char *name = list[event.num_devices]->name;
			size_t size = strnlen(name, IBV_SYSFS_NAME_MAX);

			if (length + size >= sizeof(names))
				continue;
			memcpy(names + length, name, size);
			length += size;
			names[length++] = ' ';
		}
		call_set_tail(&call, names, length ? length - 1 : 0);
	}
	if (call.traced && !event.num_devices)
		publish_subsystem(NULL);
	call_return(&call);
	return list;
}

HOOK(ibv_free_device_list, "IBVERBS_1.1");
void hook_ibv_free_device_list(struct ibv_device **list)
{
	TRACE(ibv_free_device_list);
	call_enter(&call);
	real(ibv_free_device_list)(list);
	finish_void(&call);
}

static void name_device(field_label label, const struct ibv_device *device)
{
	set_label(label, device ? device->name : NULL);
}

HOOK(ibv_get_device_name, "IBVERBS_1.1");
const char *hook_ibv_get_device_name(struct ibv_device *device)
{
	TRACE(ibv_get_device_name);
	name_device(event.device, device);
	call_enter(&call);

	const char *name = real(ibv_get_device_name)(device);

	got_pointer(&call, name);
	call_return(&call);
	return name;
}

HOOK(ibv_get_device_guid, "IBVERBS_1.1");
__be64 hook_ibv_get_device_guid(struct ibv_device *device)
{
	TRACE(ibv_get_device_guid);
	name_device(event.device, device);
	call_enter(&call);

	__be64 guid = real(ibv_get_device_guid)(device);

	event.guid = be64toh(guid);
	finish_void(&call);
	return guid;
}

HOOK(ibv_get_device_index, "IBVERBS_1.9");
int hook_ibv_get_device_index(struct ibv_device *device)
{
	TRACE(ibv_get_device_index);
	name_device(event.device, device);
	call_enter(&call);

	int index = real(ibv_get_device_index)(device);

	/* -1 is an answer: the kernel has no indexes. */
	got_status(&call, 0);
	event.head.result = index;
	call_return(&call);
	return index;
}

void open_begin(struct call *call, struct ibv_device *device)
{
	name_device(((ibv_open_device_event *)call->record)->device, device);
	call_enter(call);
}

struct ibv_context *open_end(struct call *call, struct ibv_device *device,
			     struct ibv_context *context)
{
	ibv_open_device_event *event = (ibv_open_device_event *)call->record;

	if (got_pointer(call, context)) {
		name_device(event->device, context->device);
		event->context = creates(call, context);
		publish_device(call->subject, context);
	} else if (call->traced && device) {
		publish_subsystem(device->dev_name);
	}
	call_return(call);
	return context;
}

HOOK(ibv_open_device, "IBVERBS_1.1");
struct ibv_context *hook_ibv_open_device(struct ibv_device *device)
{
	TRACE(ibv_open_device);
	open_begin(&call, device);
	return open_end(&call, device, real(ibv_open_device)(device));
}

HOOK(ibv_import_device, "IBVERBS_1.10");
struct ibv_context *hook_ibv_import_device(int cmd_fd)
{
	TRACE(ibv_import_device);
	event.cmd_fd = cmd_fd;
	call_has(&call, HAS_DESCRIPTOR);
	call_enter(&call);
	return open_end(&call, NULL, real(ibv_import_device)(cmd_fd));
}

HOOK(ibv_close_device, "IBVERBS_1.1");
int hook_ibv_close_device(struct ibv_context *context)
{
	TRACE(ibv_close_device);
	event.context = destroys(&call, context);
	call_enter(&call);
	return finish_status(&call, real(ibv_close_device)(context));
}

static int finish_query_device(struct call *call, const struct ibv_device_attr *attr, int status)
{
	ibv_query_device_event *event = (ibv_query_device_event *)call->record;

	if (got_status(call, status)) {
		set_label(event->fw_ver, attr->fw_ver);
		GROUP_SET(event, max_mr_size, convert_limits(attr));
	}
	call_return(call);
	return status;
}

HOOK(ibv_query_device, "IBVERBS_1.1");
int hook_ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	TRACE(ibv_query_device);
	event.context = serial(&call, context);
	call_enter(&call);
	return finish_query_device(&call, attr, real(ibv_query_device)(context, attr));
}

static int query_device_ex(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size)
{
	TRACE(ibv_query_device_ex);
	event.context = serial(&call, context);
	call_enter(&call);
	return finish_query_device(
		&call, (const struct ibv_device_attr *)attr,
		provider(context)->extended.query_device_ex(context, input, attr, size));
}

static int finish_query_port(struct call *call, const struct ibv_port_attr *attr, int status)
{
	if (got_status(call, status))
		GROUP_SET((ibv_query_port_event *)call->record, state, convert_port(attr));
	call_return(call);
	return status;
}

HOOK(ibv_query_port, "IBVERBS_1.1");
int hook_ibv_query_port(struct ibv_context *context, uint8_t port_num,
			struct _compat_ibv_port_attr *attr)
{
	TRACE(ibv_query_port);
	event.context = serial(&call, context);
	event.port_num = port_num;
	call_enter(&call);
	return finish_query_port(&call, (void *)attr,
				 real(ibv_query_port)(context, port_num, attr));
}

static int query_port(struct ibv_context *context, uint8_t port_num, struct ibv_port_attr *attr,
		      size_t size)
{
	TRACE(ibv_query_port);
	event.context = serial(&call, context);
	event.port_num = port_num;
	call_enter(&call);
	return finish_query_port(
		&call, attr, provider(context)->extended.query_port(context, port_num, attr, size));
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	TRACE(ibv_query_rt_values_ex);
	event.context = serial(&call, context);
	call_enter(&call);

	int status = provider(context)->extended.query_rt_values(context, values);

	if (got_status(&call, status) && values->comp_mask & IBV_VALUES_MASK_RAW_CLOCK)
		event.raw_clock = values->raw_clock.tv_sec * SECOND + values->raw_clock.tv_nsec;
	call_return(&call);
	return status;
}

HOOK(ibv_fork_init, "IBVERBS_1.1");
int hook_ibv_fork_init(void)
{
	TRACE(ibv_fork_init);
	call_enter(&call);
	return finish_status(&call, real(ibv_fork_init)());
}

HOOK(ibv_is_fork_initialized, "IBVERBS_1.13");
enum ibv_fork_status hook_ibv_is_fork_initialized(void)
{
	TRACE(ibv_is_fork_initialized);
	call_enter(&call);
	event.status = real(ibv_is_fork_initialized)();
	finish_void(&call);
	return event.status;
}

PATCHER(KIND_CONTEXT, patch_device_calls)(struct object *context)
{
	PATCH_EXTENDED(context, query_device_ex, query_device_ex);
	PATCH_EXTENDED(context, query_port, query_port);
	PATCH_EXTENDED(context, query_rt_values, query_rt_values);
}
