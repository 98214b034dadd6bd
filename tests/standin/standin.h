/* SPDX-License-Identifier: MIT */
/*
 * A stand-in for libibverbs and an adapter behind it: see docs/testing.md.
 *
 * No data moves. A send completes as it is posted, and takes a receive if its peer is a QP of the
 * same process.
 */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdlib.h>

#define STANDIN_MAX_WR 32768
#define STANDIN_MAX_SGE 30
#define STANDIN_MAX_CQE (1 << 22)
#define STANDIN_MAX_QP (1 << 18)
#define STANDIN_FIRST_QP 17
/* A send with this lkey fails with LOC_PROT_ERR, and takes its QP to ERR. */
#define STANDIN_VENDOR 0xfffffe
#define STANDIN_BAD_KEY 0xbad

/* Newer than rdma-core 44. */
#define STANDIN_WR_FLUSH 14
#define STANDIN_WC_FLUSH 8
#define STANDIN_WITH_FLUSH (1 << 11)
#define STANDIN_FLUSH_SLOT (offsetof(struct ibv_qp_ex, wr_atomic_write) + sizeof(void *))

struct standin_mr_attr {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
};

struct device {
	struct ibv_device ibv;
	bool unlocked; /* for timing: no two threads may share a queue */
};

struct context {
	int async_writer;
	struct verbs_context verbs;
};

struct completion {
	struct ibv_wc wc;
	uint64_t *freed; /* a send queue's count, which becomes `number` when this is polled */
	uint64_t number;
};

struct cq {
	struct ibv_cq_ex ex;
	struct completion *entries;
	uint32_t mask;
	uint32_t head;
	uint32_t tail;
	bool unlocked;
	bool locked;
	bool armed;
	bool overrun;
	struct ibv_wc current;
};

struct receives {
	uint64_t *wr_ids;
	uint32_t depth;
	uint32_t max_sge;
	uint64_t posted;
	uint64_t taken;
	bool locked;
};

struct srq {
	struct ibv_srq ibv;
	struct receives receives;
};

struct qp {
	struct ibv_qp_ex ex;
	void *newer_builders[1]; /* room for wr_flush, if the headers are too old to have it */
	uint64_t posted;
	uint64_t freed;
	struct ibv_qp_cap cap;
	bool signal_all;
	bool unlocked;
	bool locked;
	bool extended;
	bool datagram;
	struct receives receives;
	struct ibv_qp_attr attr;
	struct staged_request *staged;
	uint32_t staged_count;
};

#define containing(type, member, pointer) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline void lock(bool *locked, bool unneeded)
{
	while (!unneeded && __atomic_exchange_n(locked, true, __ATOMIC_ACQUIRE))
		sched_yield();
}

static inline void unlock(bool *locked)
{
	__atomic_store_n(locked, false, __ATOMIC_RELEASE);
}

static inline void *fail(int error)
{
	errno = error;
	return NULL;
}

static inline const struct device *device_of(const struct ibv_context *context)
{
	return (const struct device *)context->device;
}

static inline struct ibv_qp_init_attr_ex extend_qp_attr(struct ibv_pd *pd,
							const struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd };

	memcpy(&extended, attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	return extended;
}

/* Zeroed, and on cache lines of its own. */
void *allocate(size_t size);
uint32_t next_handle(void);
void raise_async_event(struct ibv_context *context, struct ibv_async_event event);

void cq_push(struct ibv_cq *cq, const struct completion *completion);
/* Drops the completions of a QP that is reset or destroyed. */
void cq_clean(struct ibv_cq *cq, uint32_t qp_num);

struct qp *qp_numbered(uint32_t qp_num);
void qp_set_builders(struct qp *qp, uint64_t send_ops);
void qp_flush_receives(struct qp *qp);
/* Needs the QP's lock. */
int qp_check_send(const struct qp *qp, const struct ibv_send_wr *wr, uint32_t ahead);
void qp_run_send(struct qp *qp, const struct ibv_send_wr *wr);

void receives_init(struct receives *receives, uint32_t depth, uint32_t max_sge);
int receives_post(struct receives *receives, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

void set_cq_ops(struct verbs_context *verbs);
void set_flow_ops(struct verbs_context *verbs);
void set_memory_ops(struct verbs_context *verbs);
void set_post_ops(struct verbs_context *verbs);
void set_qp_ops(struct verbs_context *verbs);
void set_srq_ops(struct verbs_context *verbs);

/* For the vendors' libraries, whose calls go around the verbs. */
struct ibv_context *standin_open(struct ibv_device *device);
struct ibv_cq_ex *standin_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
struct ibv_qp *standin_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
struct ibv_wq *standin_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr);
struct ibv_dm *standin_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr);
struct ibv_mr *standin_reg_mr(struct ibv_pd *pd, void *addr, size_t length, unsigned int access);
