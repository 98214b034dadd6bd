// SPDX-License-Identifier: MIT
/* The WQE that changes a key: binding and invalidating windows, and mlx5dv's indirect keys. */
#include "mlx5.h"

/* An entry of this length says 0, as do UCX's entries of fixed size. */
#define LARGEST_ENTRY (1U << 31)

struct umr_wqe {
	struct mlx5_wqe_ctrl_seg control;
	struct mlx5_wqe_umr_ctrl_seg umr;
	struct mlx5_wqe_mkey_context_seg context;
};

/* Only a list that adds up to one range of one key is followed. Any other leaves an empty key. */
void key_set_list(struct key *key, const struct mlx5_wqe_umr_klm_seg *list, size_t count)
{
	uint64_t end = be64toh(list->address);

	key->address = end;
	key->parent = be32toh(list->mkey);
	for (size_t i = 0; i < count && list[i].mkey; i++) {
		if (list[i].mkey != list->mkey || be64toh(list[i].address) != end)
			key->length = 0;
		end += be32toh(list[i].byte_count) ?: LARGEST_ENTRY;
	}
	if (!key->parent)
		key->length = 0;
}

static uint32_t access_of(uint8_t flags)
{
	uint32_t access = 0;

	if (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_LOCAL_WRITE)
		access |= IBV_ACCESS_LOCAL_WRITE;
	if (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_READ)
		access |= IBV_ACCESS_REMOTE_READ;
	if (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE)
		access |= IBV_ACCESS_REMOTE_WRITE;
	if (flags & MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_ATOMIC)
		access |= IBV_ACCESS_REMOTE_ATOMIC;
	return access;
}

uint8_t umr_execute(const struct object *qp, const void *data, size_t size)
{
	const struct umr_wqe *wqe = data;
	const uint64_t mask = be64toh(wqe->umr.mkey_mask);
	struct object *object = number_find(&device_of(qp)->keys, be32toh(wqe->control.imm) >> 8);

	if (size < sizeof(*wqe))
		return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
	/* The key of an MR, which the driver caches, is not the program's to change. */
	if (!object || object->pd != qp->pd || object->key.cache ||
	    (wqe->umr.flags & MLX5_WQE_UMR_CTRL_FLAG_CHECK_FREE && !object->key.is_unbound))
		return MLX5_CQE_SYNDROME_MW_BIND_ERR;

	struct key *key = &object->key;

	if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE)
		key->is_unbound = wqe->context.free & MLX5_WQE_MKEY_CONTEXT_FREE;
	if (key->is_unbound)
		return 0;
	if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_MKEY)
		key->value = object->number << 8 | (be32toh(wqe->context.qpn_mkey) & 0xff);
	if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_START_ADDR)
		key->iova = be64toh(wqe->context.start_addr);
	if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN)
		key->length = be64toh(wqe->context.len);
	if (mask & MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_WRITE)
		key->access = access_of(wqe->context.access_flags);
	if (size > sizeof(*wqe))
		key_set_list(key, (const void *)(wqe + 1),
			     (size - sizeof(*wqe)) / sizeof(struct mlx5_wqe_umr_klm_seg));
	return 0;
}
