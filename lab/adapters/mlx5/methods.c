// SPDX-License-Identifier: MIT
/* mlx5's own ioctl methods, after Linux's hw/mlx5/devx.c and dm.c. */
#include <errno.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/events.h"
#include "firmware.h"

#define MLX5_METHOD(object, method) METHOD_ID(MLX5_IB_OBJECT_##object, MLX5_IB_METHOD_##method)
/* libmlx5 maps device memory at this page of the descriptor, plus its page index. */
#define FIRST_DM_PAGE (MLX5_IB_MMAP_DEVICE_MEM << 8)
#define MLX5_IB_MMAP_DEVICE_MEM 8
#define EVENT_COMPLETION 0x00
#define EVENT_LAST_WQE 0x13

static struct firmware_command command;

static void load_command(struct method *method, uint16_t id, struct object *object)
{
	command.context = method->context;
	command.object = object;
	command.length = attribute_read(method, id, command.in, sizeof(command.in));
	memset(command.out, 0, sizeof(command.out));
}

/* Since Linux 5.18 the output of a refused command reaches the program, with this errno. */
static int finish_command(struct method *method, uint16_t id, bool succeeded)
{
	attribute_write(method, id, command.out, sizeof(command.out));
	return succeeded ? 0 : EREMOTEIO;
}

static struct object *find_any(const struct method *method, uint16_t id)
{
	uint64_t handle = attribute_value(method, id);

	if (handle >= MAX_OBJECTS || object_at(handle)->kind <= KIND_CONTEXT)
		return NULL;
	return object_find(method->context, object_at(handle)->kind, handle);
}

static int general_command(struct method *method)
{
	load_command(method, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN, NULL);
	return finish_command(method, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT, firmware_general(&command));
}

static int create_object(struct method *method)
{
	load_command(method, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN, NULL);

	bool succeeded = firmware_create(&command);

	if (succeeded)
		attribute_set_handle(method, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE,
				     command.object->handle);
	return finish_command(method, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_OUT, succeeded);
}

/* A query has the same attributes. The object may also be one that the verbs created. */
static int modify_object(struct method *method)
{
	struct object *object = find_any(method, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE);

	load_command(method, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN, object);
	if (!object || field_get(&command, IN_NUMBER) != (object->number ?: object->handle))
		return EINVAL;
	return finish_command(method, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_OUT,
			      object->kind == KIND_QP ?
				      firmware_modify_qp(&command) :
				      firmware_refuse(&command, STATUS_BAD_OP, IN_OPCODE));
}

static int destroy_object(struct method *method, uint16_t id)
{
	struct object *object = find_any(method, id);

	return object ? object_destroy(object) : EINVAL;
}

static int register_umem(struct method *method)
{
	const struct memory memory = {
		.address = attribute_value(method, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR),
		.length = attribute_value(method, MLX5_IB_ATTR_DEVX_UMEM_REG_LEN),
	};
	uint32_t access = attribute_value(method, MLX5_IB_ATTR_DEVX_UMEM_REG_ACCESS);
	int error = pages_check(memory.address, memory.length, access & IBV_ACCESS_LOCAL_WRITE);
	struct object *umem = error ? NULL : object_create(KIND_UMEM, method->context);

	if (!umem)
		return error ?: ENOMEM;
	umem->memory = memory;
	attribute_set_handle(method, MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE, umem->handle);
	attribute_write(method, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, &umem->handle,
			sizeof(umem->handle));
	return 0;
}

/* The engine reads doorbell records, so all UARs are one page that nobody reads. */
static int alloc_uar(struct method *method)
{
	const uint64_t zero = 0;
	const uint32_t length = getpagesize();

	attribute_write(method, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, &zero, sizeof(zero));
	attribute_write(method, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, &zero, sizeof(zero));
	attribute_write(method, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, &length, sizeof(length));
	return 0;
}

static int query_eqn(struct method *method)
{
	const uint32_t eqn = attribute_value(method, MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC);

	attribute_write(method, MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, &eqn, sizeof(eqn));
	return 0;
}

static int create_event_channel(struct method *method)
{
	struct event_file file = { 0 };
	int error = event_file_create(&file);

	attribute_set_handle(method, MLX5_IB_ATTR_DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE, file.fd);
	return error;
}

/* An event is its cookie alone. Subscriptions to other events are accepted, and never fire. */
static int subscribe(struct method *method)
{
	struct object *object = find_any(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE);
	uint16_t types[16];
	size_t size = attribute_read(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST, types,
				     sizeof(types));
	struct event_file file;

	if (size > sizeof(types) ||
	    !event_file_find(&file,
			     attribute_value(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_HANDLE)))
		return EINVAL;
	for (size_t i = 0; object && i < size / sizeof(*types); i++) {
		if (types[i] != (object->kind == KIND_CQ ? EVENT_COMPLETION : EVENT_LAST_WQE))
			continue;
		object->subscription = file;
		object->cookie = attribute_value(method, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_COOKIE);
	}
	return 0;
}

/* Returns the first of `count` free pages in a row, or -1. */
static int find_dm_pages(uint64_t count)
{
	uint64_t run = 0;

	for (int page = 0; page < DM_PAGES; page++) {
		run = fabric->dm_pages[page] ? 0 : run + 1;
		if (run == count)
			return page + 1 - count;
	}
	return -1;
}

static int alloc_dm(struct method *method)
{
	const uint64_t page_size = getpagesize();
	const uint64_t length = attribute_value(method, UVERBS_ATTR_ALLOC_DM_LENGTH);
	const uint64_t count = (length + page_size - 1) / page_size;
	const uint64_t offset_in_page = 0;

	if (attribute_value(method, MLX5_IB_ATTR_ALLOC_DM_REQ_TYPE) != MLX5DV_DM_TYPE_MEMIC)
		return EOPNOTSUPP;
	if (!length || length > DM_SIZE)
		return EINVAL;

	const int first = find_dm_pages(count);
	struct object *dm = first < 0 ? NULL : object_create(KIND_DM, method->context);

	if (!dm)
		return ENOMEM;

	void *address = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, method->fd,
			     (FIRST_DM_PAGE + first) * page_size);

	if (address == MAP_FAILED) {
		object_destroy(dm);
		return ENOMEM;
	}
	dm->memory = (struct memory){ (uintptr_t)address, length };
	for (uint64_t page = 0; page < count; page++)
		fabric->dm_pages[first + page] = dm->handle;
	attribute_set_handle(method, UVERBS_ATTR_ALLOC_DM_HANDLE, dm->handle);
	attribute_write(method, MLX5_IB_ATTR_ALLOC_DM_RESP_START_OFFSET, &offset_in_page,
			sizeof(offset_in_page));
	attribute_write(method, MLX5_IB_ATTR_ALLOC_DM_RESP_PAGE_INDEX, &(uint16_t){ first },
			sizeof(uint16_t));
	return 0;
}

static int free_dm(struct method *method)
{
	struct object *dm = object_find(method->context, KIND_DM,
					attribute_value(method, UVERBS_ATTR_FREE_DM_HANDLE));

	if (!dm)
		return EINVAL;
	if (!dm->holders)
		munmap((void *)dm->memory.address, dm->memory.length);
	return object_destroy(dm);
}

static int register_dm(struct method *method)
{
	struct object *pd = object_find(method->context, KIND_PD,
					attribute_value(method, UVERBS_ATTR_REG_DM_MR_PD_HANDLE));
	struct object *dm = object_find(method->context, KIND_DM,
					attribute_value(method, UVERBS_ATTR_REG_DM_MR_DM_HANDLE));
	const uint64_t offset = attribute_value(method, UVERBS_ATTR_REG_DM_MR_OFFSET);
	const uint64_t length = attribute_value(method, UVERBS_ATTR_REG_DM_MR_LENGTH);
	const uint32_t access = attribute_value(method, UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS);

	if (!pd || !dm || !(access & IBV_ACCESS_ZERO_BASED) || offset > dm->memory.length ||
	    length > dm->memory.length - offset)
		return EINVAL;

	struct object *mr = key_create(pd, 0);

	if (!mr)
		return ENOMEM;
	object_hold(mr, dm);
	mr->key.address = dm->memory.address + offset;
	mr->key.length = length;
	mr->key.access = access;
	attribute_set_handle(method, UVERBS_ATTR_REG_DM_MR_HANDLE, mr->handle);
	attribute_write(method, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, &mr->key.value, sizeof(uint32_t));
	attribute_write(method, UVERBS_ATTR_REG_DM_MR_RESP_RKEY, &mr->key.value, sizeof(uint32_t));
	return 0;
}

int mlx5_method(struct method *method)
{
	switch (METHOD_ID(method->header->object_id, method->header->method_id)) {
	case MLX5_METHOD(DEVX, DEVX_OTHER):
		return general_command(method);
	case MLX5_METHOD(DEVX, DEVX_QUERY_EQN):
		return query_eqn(method);
	case MLX5_METHOD(DEVX, DEVX_SUBSCRIBE_EVENT):
		return subscribe(method);
	case MLX5_METHOD(DEVX_OBJ, DEVX_OBJ_CREATE):
		return create_object(method);
	case MLX5_METHOD(DEVX_OBJ, DEVX_OBJ_MODIFY):
	case MLX5_METHOD(DEVX_OBJ, DEVX_OBJ_QUERY):
		return modify_object(method);
	case MLX5_METHOD(DEVX_OBJ, DEVX_OBJ_DESTROY):
		return destroy_object(method, MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE);
	case MLX5_METHOD(DEVX_UMEM, DEVX_UMEM_REG):
		return register_umem(method);
	case MLX5_METHOD(DEVX_UMEM, DEVX_UMEM_DEREG):
		return destroy_object(method, MLX5_IB_ATTR_DEVX_UMEM_DEREG_HANDLE);
	case MLX5_METHOD(DEVX_ASYNC_EVENT_FD, DEVX_ASYNC_EVENT_FD_ALLOC):
		return create_event_channel(method);
	case MLX5_METHOD(UAR, UAR_OBJ_ALLOC):
		return alloc_uar(method);
	case MLX5_METHOD(UAR, UAR_OBJ_DESTROY):
		return 0;
	case METHOD_ID(UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC):
		return alloc_dm(method);
	case METHOD_ID(UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE):
		return free_dm(method);
	case METHOD_ID(UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG):
		return register_dm(method);
	case METHOD_ID(UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR):
		/* The model takes no page faults, so there is nothing to prefetch. */
		return 0;
	default:
		return EPROTONOSUPPORT;
	}
}
