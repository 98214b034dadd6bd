// SPDX-License-Identifier: MIT
/* The firmware's capabilities, and its commands that create CQs, receive pools and keys. */
#include "firmware.h"

#include <sys/param.h>

#include "core/engine.h"

#define WQ_TYPE_CYCLIC 1
#define ACCESS_MODE_MTT 1
#define GENERAL_CAPABILITIES 0
#define ATOMIC_CAPABILITIES 3
#define COMPARE_SWAP 1
#define FETCH_ADD 2

bool firmware_refuse(struct firmware_command *command, enum firmware_status status,
		     struct field culprit)
{
	field_set(command, OUT_STATUS, status);
	field_set(command, OUT_SYNDROME, field_get(command, IN_OPCODE) << 12 | culprit.offset);
	return false;
}

struct object *firmware_use(struct firmware_command *command, enum kind kind, struct field field)
{
	struct object *found = object_find(command->context, kind, field_get(command, field));

	if (!found)
		firmware_refuse(command, STATUS_BAD_RESOURCE, field);
	else if (kind == KIND_PD)
		object_set_pd(command->object, found);
	else
		object_hold(command->object, found);
	return found;
}

bool firmware_place(struct firmware_command *command, struct field id, struct field offset,
		    uint64_t size, uint64_t *address)
{
	const struct object *umem = firmware_use(command, KIND_UMEM, id);
	const uint64_t start = field_get(command, offset);

	if (!umem)
		return false;
	if (size > umem->memory.length || start > umem->memory.length - size)
		return firmware_refuse(command, STATUS_BAD_PARAM, offset);
	*address = umem->memory.address + start;
	return true;
}

static void query_general_capabilities(struct firmware_command *command)
{
	field_set(command, CAP_LOG_MAX_SRQ_SZ, LOG_MAX_QUEUE);
	field_set(command, CAP_LOG_MAX_QP_SZ, LOG_MAX_QUEUE);
	field_set(command, CAP_LOG_MAX_QP, 18);
	field_set(command, CAP_LOG_MAX_CQ_SZ, LOG_MAX_CQ);
	field_set(command, CAP_LOG_MAX_RA_REQ_DC, LOG_MAX_READS);
	field_set(command, CAP_LOG_MAX_RA_RES_DC, LOG_MAX_READS);
	field_set(command, CAP_LOG_MAX_RA_REQ_QP, LOG_MAX_READS);
	field_set(command, CAP_LOG_MAX_RA_RES_QP, LOG_MAX_READS);
	field_set(command, CAP_PORT_TYPE, device_of(command->context)->port.is_ethernet);
	field_set(command, CAP_NUM_PORTS, 1);
	field_set(command, CAP_LOG_MAX_MSG, LOG_MAX_MESSAGE);
	field_set(command, CAP_CQE_VERSION, 1);
	field_set(command, CAP_COMPACT_ADDRESS_VECTOR, 1);
	field_set(command, CAP_FIXED_BUFFER_SIZE, 1);
	field_set(command, CAP_DCT, 1);
	field_set(command, CAP_ATOMIC, 1);
	field_set(command, CAP_LOG_MAX_RMP, 23);
}

static void query_atomic_capabilities(struct firmware_command *command)
{
	field_set(command, ATOMIC_CAP_HOST_ENDIANNESS, 1);
	field_set(command, ATOMIC_CAP_OPERATIONS, COMPARE_SWAP | FETCH_ADD);
	field_set(command, ATOMIC_CAP_SIZE_QP, sizeof(uint64_t));
	field_set(command, ATOMIC_CAP_SIZE_DC, sizeof(uint64_t));
}

/* All other capabilities read as absent. */
bool firmware_general(struct firmware_command *command)
{
	switch (field_get(command, IN_OPCODE)) {
	case QUERY_HCA_CAP:
		/* The lowest bit chooses between the current values and the largest. */
		if (field_get(command, IN_OP_MOD) >> 1 == GENERAL_CAPABILITIES)
			query_general_capabilities(command);
		if (field_get(command, IN_OP_MOD) >> 1 == ATOMIC_CAPABILITIES)
			query_atomic_capabilities(command);
		return true;
	case QUERY_HCA_VPORT_CONTEXT:
	case QUERY_LAG:
		return true;
	default:
		return firmware_refuse(command, STATUS_BAD_OP, IN_OPCODE);
	}
}

static bool create_cq(struct firmware_command *command)
{
	struct cq *cq = &command->object->cq;
	struct ring *ring = &cq->ring;

	if (field_get(command, CQC_LOG_CQ_SIZE) > LOG_MAX_CQ)
		return firmware_refuse(command, STATUS_BAD_PARAM, CQC_LOG_CQ_SIZE);
	if (field_get(command, CQC_CQE_COMP_EN))
		return firmware_refuse(command, STATUS_BAD_PARAM, CQC_CQE_COMP_EN);
	ring->count = 1U << field_get(command, CQC_LOG_CQ_SIZE);
	ring->stride = field_get(command, CQC_CQE_SZ) ? 128 : 64;
	cq->ignores_overrun = field_get(command, CQC_OI);
	if (!firmware_place(command, CQ_UMEM_ID, CQ_UMEM_OFFSET,
			    (uint64_t)ring->count * ring->stride, &ring->entries) ||
	    !firmware_place(command, CQC_DBR_UMEM_ID, CQC_DBR_ADDR, 8, &ring->doorbell))
		return false;
	cq_start(command->object);
	return true;
}

static bool create_rmp(struct firmware_command *command)
{
	struct srq *srq = &command->object->srq;
	struct ring *ring = &srq->ring;

	ring->count = 1U << field_get(command, RMP_LOG_WQ_SZ);
	ring->stride = 1U << field_get(command, RMP_LOG_WQ_STRIDE);
	srq->is_cyclic = field_get(command, RMP_WQ_TYPE) == WQ_TYPE_CYCLIC;
	if (ring->count > 1 << LOG_MAX_QUEUE)
		return firmware_refuse(command, STATUS_BAD_PARAM, RMP_LOG_WQ_SZ);
	if (ring->stride > MAX_RECV_WQE || ring->stride < sizeof(struct mlx5_wqe_srq_next_seg))
		return firmware_refuse(command, STATUS_BAD_PARAM, RMP_LOG_WQ_STRIDE);
	return firmware_use(command, KIND_PD, RMP_PD) &&
	       firmware_place(command, RMP_UMEM_ID, RMP_UMEM_OFFSET,
			      (uint64_t)ring->count * ring->stride, &ring->entries) &&
	       firmware_place(command, RMP_DBR_UMEM_ID, RMP_DBR_ADDR, 4, &ring->doorbell);
}

static bool create_mkey(struct firmware_command *command)
{
	struct key *key = &command->object->key;
	const size_t length = MIN(command->length, sizeof(command->in));

	if (!firmware_use(command, KIND_PD, MKC_PD))
		return false;
	if (!number_assign(command->object))
		return firmware_refuse(command, STATUS_NO_RESOURCES, IN_OPCODE);
	key->value = command->object->number << 8 | field_get(command, MKC_MKEY_7_0);
	key->iova = field_get(command, MKC_START_ADDR);
	key->length = field_get(command, MKC_LEN);
	key->is_unbound = field_get(command, MKC_FREE);
	key->can_invalidate = field_get(command, MKC_EN_RINVAL);
	key->access = field_get(command, MKC_LW) * IBV_ACCESS_LOCAL_WRITE |
		      field_get(command, MKC_RR) * IBV_ACCESS_REMOTE_READ |
		      field_get(command, MKC_RW) * IBV_ACCESS_REMOTE_WRITE |
		      field_get(command, MKC_A) * IBV_ACCESS_REMOTE_ATOMIC;
	if (key->is_unbound)
		return true;
	if (field_get(command, MKC_ACCESS_MODE) == ACCESS_MODE_MTT)
		return firmware_place(command, MKEY_UMEM_ID, MKEY_UMEM_OFFSET, key->length,
				      &key->address);
	if (length <= MKEY_LIST_AT)
		return firmware_refuse(command, STATUS_BAD_INPUT_LENGTH, IN_OPCODE);
	key_set_list(key, (const void *)((const char *)command->in + MKEY_LIST_AT),
		     (length - MKEY_LIST_AT) / sizeof(struct mlx5_wqe_umr_klm_seg));
	return true;
}

static const struct creator {
	enum firmware_opcode opcode;
	enum kind kind;
	bool (*create)(struct firmware_command *command);
} creators[] = {
	{ CREATE_MKEY, KIND_KEY, create_mkey },	    { CREATE_CQ, KIND_CQ, create_cq },
	{ CREATE_QP, KIND_QP, firmware_create_qp }, { CREATE_DCT, KIND_QP, firmware_create_dct },
	{ CREATE_RMP, KIND_SRQ, create_rmp },
};

bool firmware_create(struct firmware_command *command)
{
	const struct creator *creator = creators;

	while (creator->opcode != field_get(command, IN_OPCODE)) {
		if (++creator == creators + sizeof(creators) / sizeof(*creators))
			return firmware_refuse(command, STATUS_BAD_OP, IN_OPCODE);
	}

	struct object *object = object_create(creator->kind, command->context);

	if (!object)
		return firmware_refuse(command, STATUS_NO_RESOURCES, IN_OPCODE);
	object->is_devx = true;
	command->object = object;
	if (!creator->create(command)) {
		object_destroy(object);
		return false;
	}
	engine_add(object);
	field_set(command, OUT_NUMBER, object->number ?: object->handle);
	return true;
}
