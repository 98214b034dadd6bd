/* SPDX-License-Identifier: MIT */
/* libibverbs is loaded at run time, because its absence is one of the things to diagnose. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "phrase.h"

struct verbs {
	struct ibv_device **(*get_device_list)(int *count);
	struct ibv_context *(*open_device)(struct ibv_device *device);
	int (*close_device)(struct ibv_context *context);
	int (*query_port)(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);
	struct ibv_pd *(*alloc_pd)(struct ibv_context *context);
	int (*dealloc_pd)(struct ibv_pd *pd);
	struct ibv_mr *(*reg_mr)(struct ibv_pd *pd, void *address, size_t length, int access);
	int (*dereg_mr)(struct ibv_mr *mr);
	struct ibv_cq *(*create_cq)(struct ibv_context *context, int entries, void *cq_context,
				    struct ibv_comp_channel *channel, int vector);
	int (*destroy_cq)(struct ibv_cq *cq);
	struct ibv_qp *(*create_qp)(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
	int (*modify_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
	int (*destroy_qp)(struct ibv_qp *qp);
	struct ibv_ah *(*create_ah)(struct ibv_pd *pd, struct ibv_ah_attr *attr);
	int (*destroy_ah)(struct ibv_ah *ah);
	const char *(*wc_status_str)(enum ibv_wc_status status);
	/* This one is NULL before rdma-core 34. */
	struct ibv_mr *(*reg_dmabuf_mr)(struct ibv_pd *pd, uint64_t offset, size_t length,
					uint64_t iova, int fd, int access);
};

extern struct verbs verbs;

struct verbs_library {
	const char *error; /* why it could not be loaded, or NULL */
	const char *path;
	struct ibv_device **devices;
	int device_count;
	struct words warnings; /* the lines that it printed while it looked for providers */
};

/* Loads the library and lists its devices, the first time that it is called. */
const struct verbs_library *verbs_library(void);
/* NULL if the library does not list it. */
struct ibv_device *verbs_device(const char *name);
/* Creates a QP of EFA's SRD transport. Returns NULL and errno. */
struct ibv_qp *create_srd_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
