// SPDX-License-Identifier: MIT
/* The commands on MRs and memory windows, after Linux's core/uverbs_cmd.c and core/umem.c. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "commands.h"

#define KEY_TAG 0x2a
#define SMALLEST_CACHE 2
#define WRITING_ACCESS                                                                 \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC | \
	 IBV_ACCESS_MW_BIND)

/* Only the first and last pages are tried, since touching all would cost what pinning does. */
int pages_check(uint64_t address, uint64_t length, bool is_writable)
{
	const uint64_t page = getpagesize();
	const uint64_t first = address & ~(page - 1);
	const uint64_t last = (address + length - 1) & ~(page - 1);
	const int advice = is_writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

	if (!length || address + length < address)
		return EINVAL;
	/* The calls are made directly, since libraries that cache registrations hook madvise(). */
	if (syscall(SYS_msync, first, last + page - first, MS_ASYNC) ||
	    syscall(SYS_madvise, first, page, advice) || syscall(SYS_madvise, last, page, advice))
		return EFAULT;
	return 0;
}

struct object *key_create(struct object *pd, uint8_t cache)
{
	struct object *key = object_create(KIND_KEY, object_at(pd->context));

	if (!key)
		return NULL;
	key->key.cache = cache;
	if (!number_assign(key)) {
		object_destroy(key);
		return NULL;
	}
	object_set_pd(key, pd);
	key->key.value = key->number << 8 | KEY_TAG;
	return key;
}

/* mlx5 keeps freed keys by the power of two of their pages, and reuses the one freed last. */
static uint8_t cache_for(uint64_t address, uint64_t length)
{
	const uint64_t page = getpagesize();
	uint64_t pages = (address % page + length - 1) / page + 1;
	uint8_t order = SMALLEST_CACHE;

	while (order < KEY_CACHES - 1 && 1ULL << order < pages)
		order++;
	return driver.caches_keys ? order : 0;
}

static int region_check(const struct key *region)
{
	uint32_t access = region->access & ~IBV_ACCESS_OPTIONAL_RANGE;

	if ((region->address ^ region->iova) % getpagesize())
		return EINVAL;
	if (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
	    !(access & IBV_ACCESS_LOCAL_WRITE))
		return EINVAL;
	if (access & ~driver.access_flags)
		return access >= IBV_ACCESS_HUGETLB << 1 ? EINVAL : EOPNOTSUPP;
	if (access & IBV_ACCESS_ON_DEMAND)
		return 0;
	return pages_check(region->address, region->length, access & WRITING_ACCESS);
}

static void region_set(struct object *mr, const struct key *region)
{
	mr->key.address = region->address;
	mr->key.length = region->length;
	mr->key.iova = region->iova;
	mr->key.access = region->access;
}

int reg_mr(struct command *command)
{
	const struct ib_uverbs_reg_mr *in = command->in;
	struct ib_uverbs_reg_mr_resp *out = command->out;
	struct object *pd = object_find(command->context, KIND_PD, in->pd_handle);
	const struct key region = {
		.address = in->start,
		.length = in->length,
		.iova = in->hca_va,
		.access = in->access_flags,
	};
	int error = pd ? region_check(&region) : EINVAL;
	struct object *mr = error ? NULL : key_create(pd, cache_for(in->start, in->length));

	if (!mr)
		return error ?: ENOMEM;
	region_set(mr, &region);
	out->mr_handle = mr->handle;
	out->lkey = mr->key.value;
	out->rkey = mr->key.value;
	return 0;
}

int rereg_mr(struct command *command)
{
	const struct ib_uverbs_rereg_mr *in = command->in;
	struct ib_uverbs_rereg_mr_resp *out = command->out;
	struct object *mr = object_find(command->context, KIND_KEY, in->mr_handle);

	if (!mr)
		return EINVAL;
	if (!driver.caches_keys || in->flags & IBV_REREG_MR_CHANGE_PD)
		return EOPNOTSUPP;

	struct key region = mr->key;

	if (in->flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
		region.address = in->start;
		region.length = in->length;
		region.iova = in->hca_va;
	}
	if (in->flags & IBV_REREG_MR_CHANGE_ACCESS)
		region.access = in->access_flags;

	int error = region_check(&region);

	if (!error)
		region_set(mr, &region);
	out->lkey = mr->key.value;
	out->rkey = mr->key.value;
	return error;
}

int alloc_mw(struct command *command)
{
	const struct ib_uverbs_alloc_mw *in = command->in;
	struct ib_uverbs_alloc_mw_resp *out = command->out;
	struct object *pd = object_find(command->context, KIND_PD, in->pd_handle);

	if (!driver.limits.max_mw)
		return EOPNOTSUPP;
	if (!pd || (in->mw_type != IBV_MW_TYPE_1 && in->mw_type != IBV_MW_TYPE_2))
		return EINVAL;

	struct object *mw = key_create(pd, 0);

	if (!mw)
		return ENOMEM;
	mw->key.is_unbound = true;
	mw->key.can_invalidate = in->mw_type == IBV_MW_TYPE_2;
	out->mw_handle = mw->handle;
	out->rkey = mw->key.value;
	return 0;
}
