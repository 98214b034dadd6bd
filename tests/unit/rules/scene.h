/* SPDX-License-Identifier: MIT */
/*
 * Plays programs to the model and the rules, as the records that the preload would write. Nothing
 * is carried out: a test says how each call and request ends.
 */
#pragma once

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <string.h>

#include "rules/rules.h"
#include "text/buf.h"

#define ALL_ACCESS                                                                   \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)
#define INIT_MASK (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define RTR_MASK                                                                        \
	(IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | \
	 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RTS_MASK                                                                               \
	(IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | \
	 IBV_QP_MAX_QP_RD_ATOMIC)
#define REGION_SIZE 8192
#define DEPTH 32
#define CQ_SIZE 127
#define DC_KEY 0xdc
#define RECEIVE_OPCODE (-1)

/* The ways in which one story can be told. */
struct shape {
	const char *name;
	bool two_processes;
	bool two_hosts;
	bool infiniband;
	uint16_t lmc;
	bool iwarp;
	uint32_t vendor_id;
	bool direct;  /* requests and completions are read from rings */
	bool threads; /* another thread polls, and sends go through ibv_wr_* */
	bool srq;
	bool cm;
	bool warm;	     /* many good operations come first */
	bool stepwise;	     /* no post takes the shortcut */
	unsigned int garble; /* if not 0, the seed by which some posts are spoilt */
};

struct program {
	const char *host;
	uint32_t pid;
	uint32_t tid;
	uint8_t depth;
	uint32_t serials[KIND_COUNT];
	uint32_t context;
	uint32_t pd;
	struct gid gid;
	uint16_t lid;
};

struct memory {
	uint32_t mr;
	uint64_t addr;
	uint32_t lkey;
	uint32_t rkey;
};

/* A QP with a CQ, a channel and a region of its own. Change `attributes` before set_up(). */
struct end {
	struct program *program;
	struct end *peer;
	int type;
	uint32_t qp;
	uint32_t number;
	uint32_t cq;
	uint32_t channel;
	uint32_t srq;
	uint32_t cm_id;
	uint32_t ah;
	struct memory memory;
	ibv_modify_qp_event *attributes;
	uint32_t posted[2]; /* receives, then sends */
	uint32_t freed[2];
	uint64_t empty_polls;
};

struct work {
	int opcode;
	uint64_t wr_id;
	uint32_t flags;
	int num_sge;
	struct sge sges[3];
	uint64_t remote_addr;
	uint32_t rkey;
	uint32_t remote_qpn;
	uint32_t remote_qkey;
	uint64_t dc_key;
	uint32_t vendor_err;
	uint32_t number;
};

struct scene {
	struct shape shape;
	struct model model;
	struct rules rules;
	uint64_t now;
	uint32_t counter; /* for pids, keys and wr_ids */
	struct program programs[2];
	struct list allocations;
	struct buf shown; /* every finding, as text */
	unsigned int found[RULE_COUNT];
	uint64_t shortcuts;
	unsigned int alarms; /* errors and warnings */
};

extern struct scene scene;
extern struct program *client, *server; /* the same, unless the shape has two processes */
extern struct end *here, *there;	/* the client's and the server's */

void scene_start(struct shape shape);
/* Ends the records. What was found stays until scene_free(). */
void scene_feed(const char *host, const struct record *record);
void scene_finish(void);
void scene_free(void);

/* scene.c: records and time. */
void play(const struct program *program, enum event_id id, enum phase phase, int error,
	  const void *fields, const void *tail, size_t tail_size);

#define WITH(bits) .head.record.present = (bits)
#define PLAY(program, name, phase, error, ...) \
	play(program, EVENT_##name, phase, error, &(name##_event){ __VA_ARGS__ }, NULL, 0)
#define FACT(program, name, ...) PLAY(program, name, PHASE_ONCE, 0, __VA_ARGS__)
#define ENTERS(program, name, ...) PLAY(program, name, PHASE_ENTER, 0, __VA_ARGS__)
#define RETURNS(program, name, error, ...) PLAY(program, name, PHASE_RETURN, error, __VA_ARGS__)
#define CALLS(program, name, ...) FAILS(program, name, 0, __VA_ARGS__)
/* With an error of 0, it succeeds. */
#define FAILS(program, name, error, ...) \
	play_call(program, EVENT_##name, error, &(name##_event){ __VA_ARGS__ })

void play_call(const struct program *program, enum event_id id, int error, const void *fields);
void *scene_allocate(size_t size);
void idle(unsigned int milliseconds);
void start_program(struct program *program, const char *host, uint8_t address);
void open_device(struct program *program, const char *name, uint8_t address);
void end_program(struct program *program, enum ending how, int code);
/* A copy for one call: the same process, in another thread. */
struct program *in_thread(const struct program *program, uint32_t thread);

static inline uint32_t next_serial(struct program *program, enum kind kind)
{
	return ++program->serials[kind];
}

/* verbs.c: objects and requests. */
struct memory register_memory(struct program *program, uint32_t access);
void deregister(struct program *program, struct memory memory);
struct end *make_end(struct program *program, int type);
/* Makes the QP of an end, again if need be, from its `cq` and `srq`. */
void make_qp(struct end *end, bool signal_all);
void aim(struct end *end, struct end *peer);
void modify(struct end *end, enum ibv_qp_state state, uint32_t mask, int error);
void move(struct end *end, enum ibv_qp_state state);
void set_up(struct end *end);
/* Makes `here` and `there`, aimed at each other but in RESET. */
void make_pair(int type);
void set_up_pair(void);
void connect_pair(int type);
void cm_event(struct end *end, enum rdma_cm_event_type type, int status);

/* A correct, signaled request with a new wr_id. */
struct work work_of(const struct end *end, int opcode, uint32_t length);
void post(struct end *end, struct work *work);
struct work posted(struct end *end, int opcode, uint32_t length);
void refuse(struct end *end, const struct work *work, uint32_t count, int error);
void complete(struct end *end, const struct work *work, enum ibv_wc_status status);
void succeed(struct end *end, const struct work *work);
/* A message from `end` to its peer, with both completions. */
void exchange(struct end *end, uint32_t length);
/* Polls an empty CQ for a time. */
void spin(struct end *end, unsigned int milliseconds);
void arm(struct end *end, bool then_poll);
