/* SPDX-License-Identifier: MIT */
/* A ConnectX-6, as libmlx5 and programs that drive its queues themselves see it. */
#pragma once

#include <endian.h>
#include <infiniband/mlx5dv.h>

#include "core/dma.h"
#include "core/driver.h"

#define MAX_SEND_WQE 1024
#define MAX_RECV_WQE 512
#define LOG_MAX_QUEUE 15
#define LOG_MAX_CQ 22
#define LOG_MAX_MESSAGE 30
#define LOG_MAX_READS 4
#define DM_SIZE (128 * 1024)
/* Writes through this key vanish: see ibv_alloc_null_mr(3). */
#define NULL_KEY 0x700
#define NUMBER_MASK 0xffffff

/* A doorbell record counts in 16 bits. */
static inline uint16_t ring_backlog(const struct object *queue, const struct ring *ring)
{
	return ring->count ? be32toh(doorbell_read(queue, ring->doorbell)) - ring->next : 0;
}

/* A send WQE, decoded. */
struct request {
	struct object *qp;
	uint8_t opcode;
	bool is_solicited;
	uint32_t immediate; /* in network byte order; or the key to invalidate */
	struct ib_uverbs_qp_dest address;
	uint32_t peer_number;
	uint32_t qkey;
	uint64_t dc_key;
	uint64_t remote_address;
	uint32_t rkey;
	uint64_t swap_add;
	uint64_t compare;
	struct buffer local;
};

/* The outcome of a request is 0, a CQE's syndrome, or this. */
#define TRY_AGAIN (-1)

static inline bool opcode_is_send(uint8_t opcode)
{
	return opcode == MLX5_OPCODE_SEND || opcode == MLX5_OPCODE_SEND_IMM ||
	       opcode == MLX5_OPCODE_SEND_INVAL;
}

static inline bool opcode_is_atomic(uint8_t opcode)
{
	return opcode == MLX5_OPCODE_ATOMIC_CS || opcode == MLX5_OPCODE_ATOMIC_FA;
}

static inline bool opcode_fetches(uint8_t opcode)
{
	return opcode == MLX5_OPCODE_RDMA_READ || opcode_is_atomic(opcode);
}

/* cq.c */
void cq_start(struct object *cq);
/* Fills in the QP, the opcode and the owner. A syndrome makes it an error CQE. */
void cq_add(struct object *qp, struct mlx5_cqe64 *cqe, uint8_t opcode, uint8_t syndrome,
	    bool is_solicited);
bool cq_has_event(const struct object *cq);
void cq_notify(struct object *cq);

/* send_queue.c */
bool send_queue_has_work(const struct object *qp);
bool send_queue_run(struct object *qp);
void send_queue_await_doorbell(struct object *qp);
bool add_data_segment(struct buffer *buffer, const struct object *queue,
		      const struct mlx5_wqe_data_seg *segment, uint32_t access);

/* transport.c */
int transport_execute(struct request *request);

/* receive_queue.c */
bool receive_is_posted(const struct object *qp);
/* Consumes a receive for a send or a write with immediate. Returns the responder's syndrome. */
uint8_t receive_message(struct object *qp, const struct request *request);
bool receive_queue_must_flush(const struct object *qp);
void receive_queue_flush(struct object *qp);

/* umr.c */
/* `wqe` is a whole UMR WQE of `size` bytes. Returns a syndrome. */
uint8_t umr_execute(const struct object *qp, const void *wqe, size_t size);
/* Points a key at a list of ranges of other keys. */
void key_set_list(struct key *key, const struct mlx5_wqe_umr_klm_seg *list, size_t count);

/* methods.c */
int mlx5_method(struct method *method);
