// SPDX-License-Identifier: MIT
/* Domains, regions, windows and device memory. */
#include "standin.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define DEVICE_MEMORY (1 << 16)

struct dm {
	struct ibv_dm ibv;
	size_t length;
	char bytes[];
};

static struct ibv_pd *make_pd(struct ibv_context *context, uint32_t handle)
{
	struct ibv_pd *pd = allocate(sizeof(*pd));

	*pd = (struct ibv_pd){ context, handle };
	return pd;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	return make_pd(context, next_handle());
}

struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t handle)
{
	return make_pd(context, handle);
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
					  struct ibv_parent_domain_init_attr *attr)
{
	return attr->pd ? make_pd(context, attr->pd->handle) : fail(EINVAL);
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	free(pd);
	return 0;
}

void ibv_unimport_pd(struct ibv_pd *pd)
{
	free(pd);
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	struct ibv_td *td = allocate(sizeof(*td));

	td->context = context;
	return td;
}

static int dealloc_td(struct ibv_td *td)
{
	free(td);
	return 0;
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	struct ibv_xrcd *xrcd = allocate(sizeof(*xrcd));

	xrcd->context = context;
	return xrcd;
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	free(xrcd);
	return 0;
}

/* The first region of a process has lkey 0x100 and rkey 0x101, the second 0x200 and 0x201. */
static uint32_t next_key(void)
{
	static uint32_t keys;

	return __atomic_add_fetch(&keys, 0x100, __ATOMIC_RELAXED);
}

struct ibv_mr *standin_reg_mr(struct ibv_pd *pd, void *addr, size_t length, unsigned int access)
{
	if (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
	    !(access & IBV_ACCESS_LOCAL_WRITE))
		return fail(EINVAL);

	struct ibv_mr *mr = allocate(sizeof(*mr));
	uint32_t key = next_key();

	*mr = (struct ibv_mr){ pd->context, pd, addr, length, next_handle(), key, key + 1 };
	return mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	return standin_reg_mr(pd, addr, length, access);
}

/* As in the real library, these two call their own export. */
struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				 int fd, int access)
{
	return fd < 0 ? fail(EBADF) : standin_reg_mr(pd, (void *)offset, length, access);
}

/* Named so for the linker only, as newer headers declare it with their own type. */
struct ibv_mr *reg_mr_ex(struct ibv_pd *pd, struct standin_mr_attr *attr) __asm__("ibv_reg_mr_ex");
struct ibv_mr *reg_mr_ex(struct ibv_pd *pd, struct standin_mr_attr *attr)
{
	return standin_reg_mr(pd, attr->addr, attr->length, attr->access);
}

static struct ibv_mr *reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
				size_t length, unsigned int access)
{
	return standin_reg_mr(pd, NULL, length, access);
}

static struct ibv_mr *alloc_null_mr(struct ibv_pd *pd)
{
	return standin_reg_mr(pd, NULL, SIZE_MAX, 0);
}

struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t handle)
{
	return standin_reg_mr(pd, NULL, 0, 0);
}

int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	if (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) {
		errno = EINVAL;
		return IBV_REREG_MR_ERR_INPUT;
	}
	if (flags & IBV_REREG_MR_CHANGE_PD)
		mr->pd = pd;
	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
		mr->addr = addr;
		mr->length = length;
	}
	return 0;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	free(mr);
	return 0;
}

void ibv_unimport_mr(struct ibv_mr *mr)
{
	free(mr);
}

static int advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		     struct ibv_sge *sg_list, uint32_t num_sge)
{
	return 0;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = allocate(sizeof(*mw));

	*mw = (struct ibv_mw){ pd->context, pd, next_key(), next_handle(), type };
	return mw;
}

static int dealloc_mw(struct ibv_mw *mw)
{
	free(mw);
	return 0;
}

static int copy_to_dm(struct ibv_dm *ibv, uint64_t offset, const void *from, size_t length)
{
	struct dm *dm = (struct dm *)ibv;

	if (offset + length > dm->length)
		return EFAULT;
	memcpy(dm->bytes + offset, from, length);
	return 0;
}

static int copy_from_dm(void *to, struct ibv_dm *ibv, uint64_t offset, size_t length)
{
	struct dm *dm = (struct dm *)ibv;

	if (offset + length > dm->length)
		return EFAULT;
	memcpy(to, dm->bytes + offset, length);
	return 0;
}

struct ibv_dm *standin_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	if (attr->length > DEVICE_MEMORY)
		return fail(ENOMEM);

	struct dm *dm = allocate(sizeof(*dm) + attr->length);

	dm->ibv = (struct ibv_dm){ context, copy_to_dm, copy_from_dm, .handle = next_handle() };
	dm->length = attr->length;
	return &dm->ibv;
}

struct ibv_dm *ibv_import_dm(struct ibv_context *context, uint32_t handle)
{
	return standin_alloc_dm(context, &(struct ibv_alloc_dm_attr){ 64 });
}

static int free_dm(struct ibv_dm *dm)
{
	free(dm);
	return 0;
}

void ibv_unimport_dm(struct ibv_dm *dm)
{
	free(dm);
}

void set_memory_ops(struct verbs_context *verbs)
{
	verbs->alloc_parent_domain = alloc_parent_domain;
	verbs->alloc_td = alloc_td;
	verbs->dealloc_td = dealloc_td;
	verbs->open_xrcd = open_xrcd;
	verbs->close_xrcd = close_xrcd;
	verbs->reg_dm_mr = reg_dm_mr;
	verbs->alloc_null_mr = alloc_null_mr;
	verbs->advise_mr = advise_mr;
	verbs->alloc_dm = standin_alloc_dm;
	verbs->free_dm = free_dm;
	verbs->context.ops.alloc_mw = alloc_mw;
	verbs->context.ops.dealloc_mw = dealloc_mw;
}
