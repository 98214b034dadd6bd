/* SPDX-License-Identifier: MIT */
/*
 * Mistakes from public bug reports, and others of their kinds: field CASE [ok]. With "ok" a case is
 * its corrected twin. Both ends are in one process, on the first device.
 */
#pragma once

#include <string.h>

#include "rig.h"

#define PAGE 4096
#define LARGE (64 * 1024)

struct field_case {
	const char *name;
	void (*run)(void);
};

#define CASE(name)          \
	{                   \
#name, name \
	}

/* Each list ends with an empty case. */
extern const struct field_case page_cases[], buffer_cases[], lifetime_cases[];

/* One end of a connection, with a registered buffer. */
struct end {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	char *buffer;
};

extern bool is_twin;
extern struct rig rig;
extern struct end client, server;

char *map_pages(void *at, size_t size, int flags);
struct ibv_mr *register_memory(void *at, size_t size);
/* Opens the device, and connects both ends with buffers of this size. */
void connect_ends(size_t size);
void reconnect_ends(void);

/* These post signaled requests from the client, and receives at the server. */
void post(struct ibv_send_wr wr, const struct ibv_mr *mr, void *at, size_t size);
void post_send(void *at, size_t size, int flags);
struct ibv_send_wr rdma_at(enum ibv_wr_opcode opcode, size_t offset, int flags);
void post_receive(uint64_t wr_id, const struct ibv_mr *mr, void *at, size_t size);
/* Waits for a completion, which must be a success. */
void await(const struct end *end);
