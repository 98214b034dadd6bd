// SPDX-License-Identifier: MIT
/*
 * Preloaded into rdmadoctor, this gives the device mlx5_1 the fault named in $FAULT: one of broken
 * hardware or a broken provider, which the software adapter does not have.
 */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#undef ibv_reg_mr

#define REAL(name) ((typeof(&name))dlsym(RTLD_NEXT, #name))

/* A search in this library's handle finds its own functions first, and then libibverbs's. */
void *dlopen(const char *file, int flags)
{
	return REAL(dlopen)(file && !strcmp(file, "libibverbs.so.1") ? "libfaulty_verbs.so" : file,
			    flags);
}

static bool has_fault(const struct ibv_device *device, const char *fault)
{
	return !strcmp(device->name, "mlx5_1") && !strcmp(getenv("FAULT") ?: "", fault);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	if (has_fault(device, "crash")) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		signal(SIGSEGV, SIG_DFL);
		raise(SIGSEGV);
	}
	if (has_fault(device, "open")) {
		errno = EIO;
		return NULL;
	}
	return REAL(ibv_open_device)(device);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t length, int access)
{
	const struct ibv_device *device = pd->context->device;

	if (has_fault(device, "reg_mr")) {
		errno = EIO;
		return NULL;
	}
	/* The region's addresses then lead to other memory. */
	if (has_fault(device, "data"))
		return ibv_reg_mr_iova2(pd, valloc(length), length, (uintptr_t)address, access);

	struct ibv_mr *mr = REAL(ibv_reg_mr)(pd, address, length, access);

	if (mr && has_fault(device, "lkey"))
		mr->lkey ^= 0x5500;
	return mr;
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				 int fd, int access)
{
	if (has_fault(pd->context->device, "dmabuf")) {
		errno = EOPNOTSUPP;
		return NULL;
	}
	return REAL(ibv_reg_dmabuf_mr)(pd, offset, length, iova, fd, access);
}
