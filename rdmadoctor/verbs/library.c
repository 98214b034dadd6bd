// SPDX-License-Identifier: MIT
#include "library.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* EFADV_QP_DRIVER_TYPE_SRD, in efadv.h. */
#define DRIVER_TYPE_SRD 0

struct verbs verbs;

#define FIND(name) (*(void **)&verbs.name = dlsym(handle, "ibv_" #name))

static bool find_functions(void *handle)
{
	FIND(reg_dmabuf_mr);
	return FIND(get_device_list) && FIND(open_device) && FIND(close_device) &&
	       FIND(query_port) && FIND(alloc_pd) && FIND(dealloc_pd) && FIND(reg_mr) &&
	       FIND(dereg_mr) && FIND(create_cq) && FIND(destroy_cq) && FIND(create_qp) &&
	       FIND(modify_qp) && FIND(destroy_qp) && FIND(create_ah) && FIND(destroy_ah) &&
	       FIND(wc_status_str);
}

/* The file's own name has the version, as in libibverbs.so.1.14.44.0. */
static const char *path_of(void *handle)
{
	struct link_map *map;
	char resolved[PATH_MAX];

	if (dlinfo(handle, RTLD_DI_LINKMAP, &map) || !realpath(map->l_name, resolved))
		return NULL;
	return phrase("%s", resolved);
}

/* Why a provider refused a device is told only on standard error. */
static void list_devices(struct verbs_library *library)
{
	int capture = memfd_create("warnings", MFD_CLOEXEC), original = dup(STDERR_FILENO);
	char text[16384] = { 0 };

	dup2(capture, STDERR_FILENO);
	library->devices = verbs.get_device_list(&library->device_count);
	if (!library->devices)
		library->device_count = 0;
	dup2(original, STDERR_FILENO);
	if (pread(capture, text, sizeof(text) - 1, 0) > 0)
		library->warnings = split(text, "\n");
	close(original);
	close(capture);
}

const struct verbs_library *verbs_library(void)
{
	static struct verbs_library library;
	static bool is_loaded;

	if (is_loaded)
		return &library;
	is_loaded = true;

	void *handle = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_GLOBAL);

	if (!handle || !find_functions(handle)) {
		library.error = phrase("%s", dlerror());
		return &library;
	}
	library.path = path_of(handle);
	list_devices(&library);
	return &library;
}

struct ibv_device *verbs_device(const char *name)
{
	const struct verbs_library *library = verbs_library();

	for (int i = 0; i < library->device_count; i++) {
		if (!strcmp(library->devices[i]->name, name))
			return library->devices[i];
	}
	return NULL;
}

struct ibv_qp *create_srd_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	void *handle = dlopen("libefa.so.1", RTLD_NOW);
	struct ibv_qp *(*create)(struct ibv_pd * pd, struct ibv_qp_init_attr * attr,
				 uint32_t type) =
		handle ? dlsym(handle, "efadv_create_driver_qp") : NULL;

	if (!create) {
		errno = ELIBACC;
		return NULL;
	}
	attr->qp_type = IBV_QPT_DRIVER;
	return create(pd, attr, DRIVER_TYPE_SRD);
}
