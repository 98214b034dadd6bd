/* SPDX-License-Identifier: MIT */
/* What most test programs start with, on any device. Any failure ends them. */
#pragma once

#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define RIG_BUFFER 4096
#define RIG_ACCESS                                                                   \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)
#define RIG_QKEY 0x11111111

/* Gives the value of an expression that must not be 0 or NULL. */
#define must(expression)                                                      \
	({                                                                    \
		typeof(expression) value_ = (expression);                     \
		if (!value_)                                                  \
			err(2, "%s:%d: %s", __FILE__, __LINE__, #expression); \
		value_;                                                       \
	})
#define must_succeed(call) ((void)must((call) == 0))

struct rig {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *cq;
	char *buffer;
	struct ibv_ah_attr address; /* of its own port */
};

/* NULL takes the first device. */
struct ibv_device *rig_find(struct ibv_device **list, const char *name);
struct rig rig_open(const char *device);
struct rig rig_on(struct ibv_context *context);
void rig_close(struct rig *rig);

/* An RC QP on the rig's CQ, with two SGEs and `depth` places each way. */
struct ibv_qp_init_attr_ex rig_qp_attr(const struct rig *rig, uint32_t depth);
/* Takes a QP of any type from RESET to RTS. */
void rig_connect(const struct rig *rig, struct ibv_qp *qp, uint32_t peer);
/* An RC QP that is connected to itself. */
struct ibv_qp *rig_loop(const struct rig *rig, uint32_t depth);
void rig_move(struct ibv_qp *qp, enum ibv_qp_state state);

static inline struct ibv_sge rig_sge(const struct rig *rig, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)rig->buffer, length, rig->mr->lkey };
}

/* Each posts one signaled request of 64 bytes, and returns what the verb did. */
int rig_write(const struct rig *rig, struct ibv_qp *qp, uint64_t wr_id);
int rig_send(const struct rig *rig, struct ibv_qp *qp, uint64_t wr_id);
int rig_receive(const struct rig *rig, struct ibv_qp *qp, uint64_t wr_id);

struct ibv_wc rig_wait(struct ibv_cq *cq);
/* Writes `count` times, with wr_ids from `first` on, and waits for each to succeed. */
void rig_traffic(const struct rig *rig, struct ibv_qp *qp, uint64_t first, uint64_t count);
