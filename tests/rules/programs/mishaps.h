/* SPDX-License-Identifier: MIT */
/* Mistakes on Soft-RoCE. Each is made in a process of its own, which then fails or hangs. */
#pragma once

#include "rig.h"

struct mishap {
	const char *name;
	void (*commit)(void);
};

#define MISHAP(name)        \
	{                   \
#name, name \
	}

/* Each ends with an empty entry. */
extern const struct mishap lone_mishaps[], joint_mishaps[];

/* Says on stdout that this process belongs to the current mishap. */
void announce(void);
/* Mishaps start one by one, as dozens that load the providers at once swamp a guest. */
void let_next_start(void);
struct rig open_rig(const char *device);
/* Waits for any completion without using up a CPU, which the other mishaps need. */
struct ibv_wc await_completion(struct ibv_cq *cq);
struct ibv_qp *make_qp(const struct rig *rig, struct ibv_srq *srq);
struct ibv_srq *make_srq(const struct rig *rig);
int post_shared_receive(const struct rig *rig, struct ibv_srq *srq, uint32_t length);
/* The other end of a connection, on a socket. */
void serve(int socket);
