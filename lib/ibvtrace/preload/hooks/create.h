/* SPDX-License-Identifier: MIT */
/* The parts of the create calls that the vendors' own versions share. */
#pragma once

#include "../call.h"

/* Each begin function fills in the arguments and enters the call; each end function finishes it. */
void open_begin(struct call *call, struct ibv_device *device);
struct ibv_context *open_end(struct call *call, struct ibv_device *device,
			     struct ibv_context *context);

#define HAS_RANGE (HAS_ATTRIBUTES | HAS_ACCESS)
void register_begin(struct call *call, struct ibv_pd *pd, uint32_t parts, size_t length,
		    unsigned int access);
struct ibv_mr *register_end(struct call *call, struct ibv_mr *mr);

void cq_ex_begin(struct call *call, struct ibv_context *context,
		 const struct ibv_cq_init_attr_ex *attr);
struct ibv_cq_ex *cq_ex_end(struct call *call, struct ibv_cq_ex *cq);

void qp_begin(struct call *call, struct ibv_pd *pd, const struct ibv_qp_init_attr *attr);
void qp_ex_begin(struct call *call, struct ibv_context *context,
		 const struct ibv_qp_init_attr_ex *attr);
/* Does all that qp_end() does, but for call_return(). */
void qp_created(struct call *call, const struct ibv_qp_cap *granted, struct ibv_qp *qp);
struct ibv_qp *qp_end(struct call *call, const struct ibv_qp_cap *granted, struct ibv_qp *qp);

void wq_begin(struct call *call, struct ibv_context *context, const struct ibv_wq_init_attr *attr);
struct ibv_wq *wq_end(struct call *call, const struct ibv_wq_init_attr *attr, struct ibv_wq *wq);

void dm_begin(struct call *call, struct ibv_context *context, const struct ibv_alloc_dm_attr *attr);
