/* SPDX-License-Identifier: MIT */
/*
 * The state of all the lab's adapters, in a file that every process maps. Objects refer to each
 * other by handle, since each process maps the file at another address.
 */
#pragma once

#include <infiniband/verbs.h>
#include <pthread.h>
#include <rdma/ib_user_verbs.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_DEVICES 8
#define MAX_GIDS 8
#define MAX_HOLDS 6
#define MAX_NUMBERS (1 << 17)
#define MAX_OBJECTS (1 << 17)
#define MAX_PROCESSES 1024
#define KEY_CACHES 32
#define DM_PAGES 256
#define MILLISECOND 1000000ULL

enum kind {
	KIND_FREE,
	KIND_CONTEXT,
	KIND_PD,
	KIND_KEY,
	KIND_CQ,
	KIND_SRQ,
	KIND_QP,
	KIND_AH,
	KIND_UMEM,
	KIND_DM,
};

enum transport {
	TRANSPORT_RC,
	TRANSPORT_UC,
	TRANSPORT_UD,
	TRANSPORT_DCI,
	TRANSPORT_DCT,
	TRANSPORT_SRD,
};

/* A process is known by its engine thread, which ends when it exits or executes another program. */
struct process_id {
	uint32_t slot;
	pid_t engine;
};

/* A descriptor of the owner. The inode tells whether the number still means the same pipe. */
struct event_file {
	int fd;
	uint64_t inode;
};

/* The addresses are in the owner's memory. */
struct ring {
	uint64_t entries;
	uint64_t doorbell;
	uint32_t count;
	uint32_t stride;
	uint32_t next; /* how many entries the adapter has read or written */
};

struct context {
	struct event_file async;
	int node_fd;
	uint8_t reported_port_state;
};

/* An MR, a memory window or a key that DEVX created. */
struct key {
	uint32_t value;
	uint32_t access;
	uint64_t iova;
	uint64_t length;
	uint64_t address; /* in the owner's memory, or in the key `parent` if there is one */
	uint32_t parent;
	uint8_t cache; /* the size class that takes the number back, or 0 */
	bool is_unbound;
	bool can_invalidate;
};

struct cq {
	struct ring ring;
	struct event_file channel;
	uint32_t events_written;
	uint32_t consumed;	  /* the consumer's index, as last read */
	uint32_t after_solicited; /* the index that follows the last solicited entry */
	bool ignores_overrun;
	bool has_overrun;
};

struct srq {
	struct ring ring;
	uint32_t head;
	uint32_t limit;
	uint32_t max_sge;
	bool is_cyclic;
};

struct qp {
	enum transport transport;
	enum ibv_qp_state state;
	struct ring send;
	struct ring recv;
	uint32_t send_cq;
	uint32_t recv_cq;
	uint32_t srq;
	uint32_t user_index;
	uint64_t dc_key;
	uint64_t retrying_since;
	struct ib_uverbs_modify_qp attr;
	struct ibv_qp_cap cap;
	bool signals_all;
};

/* A umem, or device memory. */
struct memory {
	uint64_t address;
	uint64_t length;
};

struct object {
	enum kind kind;
	uint32_t handle;
	uint32_t number; /* of a QP, a key or an AH, on its device */
	uint32_t device;
	uint32_t context;
	uint32_t pd;
	struct process_id owner;
	uint32_t holds[MAX_HOLDS]; /* the objects that cannot be destroyed before this one */
	uint32_t holders;
	uint32_t next_free;

	uint64_t user_handle;
	uint32_t pending_events; /* a bit for each enum ibv_event_type */
	uint32_t events_written;
	bool is_devx;
	struct event_file subscription;
	uint64_t cookie;

	union {
		struct context as_context;
		struct key key;
		struct cq cq;
		struct srq srq;
		struct qp qp;
		struct memory memory;
		union ibv_gid ah_gid;
	};
};

struct port {
	bool is_known;
	bool is_ethernet;
	uint8_t state;
	uint8_t subnet;
	uint16_t lid;
	uint32_t ifindex;
	uint32_t gid_count;
	union ibv_gid gids[MAX_GIDS];
	uint64_t guid;
	struct timespec state_modified;
};

/* Numbers are given out in turn, so that a stale one stays unused for long. */
struct numbers {
	uint32_t last;
	uint32_t handles[MAX_NUMBERS];
};

struct device {
	struct port port;
	struct numbers qps;
	struct numbers keys;
	struct numbers ahs;
	/* Stacks of freed key numbers, linked through `keys.handles`. */
	uint32_t key_caches[KEY_CACHES];
};

struct process {
	pthread_mutex_t running; /* held by the engine thread for as long as it lives */
	pid_t engine;
};

struct fabric {
	bool is_ready;
	pthread_mutex_t lock;
	uint32_t last_handle;
	uint32_t first_free;
	uint32_t dm_pages[DM_PAGES];
	struct process processes[MAX_PROCESSES];
	struct device devices[MAX_DEVICES];
	struct object objects[MAX_OBJECTS];
};

extern struct fabric *fabric;
extern struct process_id this_process;

/* Maps the file, once. Returns 0 or an errno. */
int fabric_map(void);
/* Everything below needs this lock. */
void fabric_lock(void);
void fabric_unlock(void);

/* The calling thread stands for its process from now on. Returns false if there is no room. */
bool process_register(void);
bool process_is_running(struct process_id id);

static inline bool is_this_process(struct process_id id)
{
	return id.engine == this_process.engine && id.slot == this_process.slot;
}

static inline struct object *object_at(uint32_t handle)
{
	return &fabric->objects[handle];
}

static inline struct device *device_of(const struct object *object)
{
	return &fabric->devices[object->device];
}

/* A context is created without one. Returns NULL if there is no room. */
struct object *object_create(enum kind kind, const struct object *context);
/* Returns NULL unless the handle is of that kind and context. */
struct object *object_find(const struct object *context, enum kind kind, uint64_t handle);
void object_hold(struct object *holder, struct object *held);
void object_set_pd(struct object *object, struct object *pd);
/* Returns EBUSY if another object holds it. */
int object_destroy(struct object *object);
void context_destroy(struct object *context);

/* Gives a QP, a key or an AH its number. Returns false if there is none left. */
bool number_assign(struct object *object);
struct object *number_find(const struct numbers *numbers, uint32_t number);

uint64_t monotonic_ns(void);
