/* SPDX-License-Identifier: MIT */
/* The parts of verbs and rdma_cm that connections and datagram endpoints both need. */
#pragma once

#include <rdma/rdma_cma.h>
#include <stdbool.h>

#include "core/address.h"
#include "core/engine.h"

/* A copy of an event, which is acknowledged already: so its id can be destroyed at once. */
struct cm_event {
	enum rdma_cm_event_type type;
	int status;
	struct rdma_cm_id *id;
	struct rdma_conn_param conn;
	struct rdma_ud_param ud;
	uint8_t private_data[16];
};

/* Opens a channel that wakes `task`, unless that is NULL. */
int cm_open(struct rdma_event_channel **channel, struct task *task);
void cm_close(struct rdma_event_channel *channel);
/* Returns 1 with an event, or 0 if there is none now. */
int cm_next(struct rdma_event_channel *channel, struct cm_event *event);
int cm_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id,
		 enum rdma_port_space space);
int cm_bind(struct rdma_cm_id *id, const union address *address);
/* iWARP has no immediate data and no datagrams. */
int cm_check_device(const struct rdma_cm_id *id);
int cm_resolve(struct rdma_cm_id *id, const union address *source,
	       const union address *destination);
int cm_resolve_route(struct rdma_cm_id *id, uint64_t timeout);
/* The failure that an unwelcome event stands for. */
int cm_failure(const struct cm_event *event);

/* Gives an id that has its device a context that this process can use. */
int context_choose(struct rdma_cm_id *id);
/* Each event channel holds those contexts, and they are closed with the last. */
void contexts_hold(void);
void contexts_release(void);

/* Which completions raise an event. Each includes those before it. */
enum arming {
	ARMED_NONE,
	ARMED_SOLICITED,
	ARMED_ALL,
};

/* A completion queue, and the channel for its events. */
struct completions {
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	enum arming armed;
};

/* Its events wake `task`, unless that is NULL. */
int completions_open(struct completions *completions, struct ibv_context *device, int depth,
		     struct task *task);
/* Returns 1 if it was not armed that widely already. */
int completions_arm(struct completions *completions, enum arming wanted);
/* Takes and acknowledges the event, if there is one. `has_shown` spares asking. */
void completions_service(struct completions *completions, bool has_shown);
void completions_close(struct completions *completions);

int register_memory(struct ibv_mr **mr, struct ibv_pd *pd, void *memory, size_t size,
		    unsigned int access);
/* Pages of the library's own, which only the local device may use. */
int buffers_open(struct ibv_mr **mr, struct ibv_pd *pd, size_t size);
void buffers_close(struct ibv_mr *mr);
