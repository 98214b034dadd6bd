// SPDX-License-Identifier: MIT
/* A program from before libibverbs 1.1, whose objects are the library's compatibility wrappers. */
#include <stddef.h>

#define OLD(result, name, ...)    \
	result name(__VA_ARGS__); \
	__asm__(".symver " #name ", " #name "@IBVERBS_1.0")

OLD(void **, ibv_get_device_list, int *count);
OLD(void *, ibv_open_device, void *device);
OLD(void *, ibv_alloc_pd, void *context);
OLD(int, ibv_dealloc_pd, void *pd);
OLD(int, ibv_close_device, void *context);

int main(void)
{
	void **list = ibv_get_device_list(NULL);
	void *context = list && *list ? ibv_open_device(*list) : NULL;
	void *pd = context ? ibv_alloc_pd(context) : NULL;

	return !pd || ibv_dealloc_pd(pd) || ibv_close_device(context);
}
