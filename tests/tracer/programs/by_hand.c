// SPDX-License-Identifier: MIT
/* Loads the verbs itself, and is linked with none of them: by_hand HOW [LIBRARY...] */
#include <dlfcn.h>

#include "rig.h"

static void *library;
static bool versioned;

static void *find(const char *name)
{
	return must(versioned ? dlvsym(library, name, "IBVERBS_1.1") : dlsym(library, name));
}

#define CALL(name, ...) ((typeof(&name))find(#name))(__VA_ARGS__)

/* As NCCL does. */
static void use_library(const char *name)
{
	library = must(dlopen(name, RTLD_NOW));

	struct ibv_device **list = must(CALL(ibv_get_device_list, NULL));
	struct ibv_context *context = must(CALL(ibv_open_device, list[0]));
	struct ibv_pd *pd = must(CALL(ibv_alloc_pd, context));
	struct ibv_cq *cq = must(CALL(ibv_create_cq, context, 8, NULL, NULL, 0));
	struct ibv_qp_init_attr init = { NULL, cq, cq, NULL, { 4, 4, 1, 1 }, IBV_QPT_RC };
	struct ibv_qp *qp = must(CALL(ibv_create_qp, pd, &init));
	struct ibv_qp_attr attr = { IBV_QPS_INIT, .port_num = 1 };
	struct ibv_recv_wr *bad;

	must_succeed(CALL(ibv_modify_qp, qp, &attr,
			  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	must_succeed(ibv_post_recv(qp, &(struct ibv_recv_wr){ 7 }, &bad));
	must_succeed(CALL(ibv_destroy_qp, qp));
}

static void run_plugins(char **names)
{
	for (; *names; names++) {
		void *plugin = must(dlopen(*names, RTLD_NOW | RTLD_LOCAL));
		uint32_t (*run)(void) = must(dlsym(plugin, "plugin_run"));

		printf("%#x\n", run());
	}
}

static void show(const char *what, const void *found)
{
	const char *error = dlerror();

	printf("%s: %s, %s\n", what, found ? "found" : "missing", error ? "an error" : "no error");
}

#define SHOW(lookup) show(#lookup, lookup)

/* Prints what lookups give, which the preload's own exports must not change. */
static void look_around(const char *plugin_name)
{
	SHOW(dlsym(RTLD_DEFAULT, "ibv_open_device"));
	SHOW(dlsym(RTLD_NEXT, "rdma_connect"));
	SHOW(dlvsym(RTLD_DEFAULT, "ibv_open_device", "IBVERBS_1.1"));
	SHOW(dlsym(dlopen(NULL, RTLD_NOW), "rsocket"));
	SHOW(dlsym(RTLD_NEXT, "read"));

	void *plugin = must(dlopen(plugin_name, RTLD_NOW | RTLD_LOCAL));
	void *(*next)(const char *) = must(dlsym(plugin, "plugin_next"));

	SHOW(dlsym(RTLD_DEFAULT, "ibv_open_device"));
	SHOW(dlsym(plugin, "ibv_open_device"));
	SHOW(dlsym(plugin, "rdma_connect"));
	SHOW(dlvsym(plugin, "ibv_open_device", "IBVERBS_9.9"));
	SHOW(next("plugin_run"));
	SHOW(next("ibv_wc_status_str"));
	SHOW(next("ibv_open_device"));
}

int main(int argc, char **argv)
{
	must(argc > 2);
	versioned = !strcmp(argv[1], "dlvsym");
	if (!strcmp(argv[1], "plugins"))
		run_plugins(argv + 2);
	else if (!strcmp(argv[1], "lookups"))
		look_around(argv[2]);
	else
		use_library(argv[2]);
	return 0;
}
