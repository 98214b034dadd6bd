// SPDX-License-Identifier: MIT
/* Devices, their one InfiniBand port, and asynchronous events. */
#include <fcntl.h>
#include <unistd.h>

#include "standin.h"

#undef ibv_query_port

#define DEVICE(name_, index)                                                                 \
	{                                                                                    \
		.node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB, .name = name_, \
		.dev_name = "uverbs" #index                                                  \
	}

static struct device devices[] = {
	{ DEVICE("standin0", 0) },
	{ DEVICE("null0", 1), .unlocked = true },
};

#define DEVICE_COUNT (sizeof(devices) / sizeof(*devices))

void *allocate(size_t size)
{
	size_t rounded = (size + 63) / 64 * 64;
	void *memory = aligned_alloc(64, rounded);

	if (!memory)
		abort();
	return memset(memory, 0, rounded);
}

uint32_t next_handle(void)
{
	static uint32_t handles;

	return __atomic_add_fetch(&handles, 1, __ATOMIC_RELAXED);
}

struct ibv_device **ibv_get_device_list(int *count)
{
	struct ibv_device **list = allocate((DEVICE_COUNT + 1) * sizeof(*list));

	for (size_t i = 0; i < DEVICE_COUNT; i++)
		list[i] = &devices[i].ibv;
	if (count)
		*count = DEVICE_COUNT;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

int ibv_get_device_index(struct ibv_device *device)
{
	return (int)((struct device *)device - devices);
}

static __be64 guid_of(const struct device *device)
{
	return htobe64(0x0200000000000001 + (device - devices));
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
	return guid_of((struct device *)device);
}

static void describe_device(const struct device *device, struct ibv_device_attr *attr)
{
	*attr = (struct ibv_device_attr){
		.fw_ver = "1.2.3",
		.node_guid = guid_of(device),
		.max_mr_size = UINT64_MAX,
		.vendor_id = STANDIN_VENDOR,
		.max_qp = STANDIN_MAX_QP,
		.max_qp_wr = STANDIN_MAX_WR,
		.max_sge = STANDIN_MAX_SGE,
		.max_cq = 1 << 24,
		.max_cqe = STANDIN_MAX_CQE - 1,
		.max_mr = 1 << 24,
		.max_pd = 1 << 24,
		.max_qp_rd_atom = 16,
		.max_qp_init_rd_atom = 16,
		.atomic_cap = IBV_ATOMIC_HCA,
		.max_ah = 1 << 24,
		.max_srq = 1 << 16,
		.max_srq_wr = STANDIN_MAX_WR,
		.max_srq_sge = STANDIN_MAX_SGE,
		.max_pkeys = 1,
		.phys_port_cnt = 1,
	};
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	describe_device(device_of(context), attr);
	return 0;
}

static int query_device_ex(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size)
{
	memset(attr, 0, size);
	describe_device(device_of(context), &attr->orig_attr);
	return 0;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		      size_t size)
{
	const struct ibv_port_attr found = {
		.state = IBV_PORT_ACTIVE,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_4096,
		.gid_tbl_len = 1,
		.max_msg_sz = 1 << 30,
		.pkey_tbl_len = 1,
		.lid = 1 + (device_of(context) - devices),
		.link_layer = IBV_LINK_LAYER_INFINIBAND,
	};

	if (port != 1)
		return EINVAL;
	memcpy(attr, &found, size < sizeof(found) ? size : sizeof(found));
	return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *attr)
{
	return query_port(context, port, (void *)attr, offsetof(struct ibv_port_attr, flags));
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	values->raw_clock = (struct timespec){ .tv_nsec = 123456 };
	return 0;
}

static int find_gid(struct ibv_context *context, uint32_t port, uint32_t index,
		    struct ibv_gid_entry *entry)
{
	if (port != 1 || index)
		return EINVAL;
	*entry = (struct ibv_gid_entry){
		.gid.global = { htobe64(0xfe80ULL << 48), guid_of(device_of(context)) },
		.port_num = 1,
	};
	return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
	return find_gid(context, port, index, entry);
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			     size_t most, uint32_t flags, size_t size)
{
	return most && !find_gid(context, 1, 0, entries) ? 1 : -EINVAL;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	struct ibv_gid_entry entry;

	if (find_gid(context, port, index, &entry)) {
		errno = EINVAL;
		return -1;
	}
	*gid = entry.gid;
	return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *pkey)
{
	*pkey = 0xffff;
	return 0;
}

int ibv_get_pkey_index(struct ibv_context *context, uint8_t port, __be16 pkey)
{
	return 0;
}

int ibv_fork_init(void)
{
	return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}

const char *ibv_wc_status_str(enum ibv_wc_status status)
{
	return status ? "error" : "success";
}

struct ibv_context *standin_open(struct ibv_device *device)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return NULL;

	struct context *context = allocate(sizeof(*context));
	struct verbs_context *verbs = &context->verbs;

	context->async_writer = ends[1];
	verbs->sz = sizeof(*verbs);
	verbs->context.device = device;
	verbs->context.cmd_fd = -1;
	verbs->context.async_fd = ends[0];
	verbs->context.num_comp_vectors = 1;
	verbs->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
	verbs->query_device_ex = query_device_ex;
	verbs->query_port = query_port;
	verbs->query_rt_values = query_rt_values;
	set_cq_ops(verbs);
	set_flow_ops(verbs);
	set_memory_ops(verbs);
	set_post_ops(verbs);
	set_qp_ops(verbs);
	set_srq_ops(verbs);
	return &verbs->context;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	return standin_open(device);
}

struct ibv_context *ibv_import_device(int cmd_fd)
{
	return standin_open(&devices[0].ibv);
}

int ibv_close_device(struct ibv_context *ibv)
{
	struct context *context = containing(struct context, verbs.context, ibv);

	close(ibv->async_fd);
	close(context->async_writer);
	free(context);
	return 0;
}

void raise_async_event(struct ibv_context *ibv, struct ibv_async_event event)
{
	struct context *context = containing(struct context, verbs.context, ibv);

	(void)!write(context->async_writer, &event, sizeof(event));
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	return read(context->async_fd, event, sizeof(*event)) == sizeof(*event) ? 0 : -1;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
}
