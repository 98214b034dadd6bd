/* SPDX-License-Identifier: MIT */
/*
 * The host's RDMA devices and the objects on them, read from RDMA netlink into plain structs.
 * Nothing here needs privilege, keeps state between calls, or prints.
 */
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define RDMARES_NAME_SIZE 64

struct rdmares_port {
	uint32_t number;
	uint8_t state; /* see rdmares_port_states */
	uint8_t physical_state;
	uint32_t lid;	       /* 0 unless InfiniBand */
	uint32_t netdev_index; /* 0, and an empty name, without a netdev in this namespace */
	char netdev[IF_NAMESIZE];
};

/* A string that the kernel did not give is empty. */
struct rdmares_device {
	uint32_t index;
	char name[RDMARES_NAME_SIZE];
	char driver[16];   /* "rxe", "siw", "mlx5", "bnxt_re", ... */
	char protocol[16]; /* "ib", "roce", "iw", "opa", "usnic" */
	char firmware[RDMARES_NAME_SIZE];
	uint64_t node_guid;
	struct rdmares_port *ports;
	size_t port_count;
	bool ports_are_copied;	 /* from the previous reading, as they cannot have changed */
	unsigned int incomplete; /* a bit for each kind that the kernel would not list in full */
};

enum rdmares_kind {
	RDMARES_QP,
	RDMARES_CQ,
	RDMARES_MR,
	RDMARES_PD,
	RDMARES_SRQ,
	RDMARES_CM_ID,
	RDMARES_CONTEXT,
	RDMARES_KINDS
};

#define RDMARES_ALL_KINDS ((1U << RDMARES_KINDS) - 1)

/* A process if `pid` is not 0, else a kernel module if `module` is not empty, else unknown. */
struct rdmares_owner {
	pid_t pid;
	char module[28];
};

/* The kernel did not give this number. */
#define RDMARES_NONE UINT32_MAX

struct rdmares_qp {
	uint32_t lqpn;
	uint32_t rqpn; /* this and the PSNs may be RDMARES_NONE */
	uint32_t sq_psn;
	uint32_t rq_psn;
	uint8_t type;  /* see rdmares_qp_types */
	uint8_t state; /* enum ibv_qp_state */
};

/* The length of an implicit on-demand MR, which spans the address space and pins nothing. */
#define RDMARES_IMPLICIT_MR UINT64_MAX

struct rdmares_mr {
	uint64_t length;
	bool has_keys; /* they need CAP_NET_ADMIN */
	uint32_t lkey;
	uint32_t rkey;
};

/* The family is AF_UNSPEC if there is none. AF_IB is held as AF_INET6: the GID and the port. */
union rdmares_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct rdmares_cm_id {
	uint32_t lqpn; /* RDMARES_NONE without a QP */
	uint32_t port_space;
	uint8_t state; /* see rdmares_cm_states */
	union rdmares_address source;
	union rdmares_address destination;
};

struct rdmares_object {
	uint32_t device; /* its index */
	uint32_t id;	 /* the kernel's MRN, CQN, ...; for a QP, see rdmares_qp_id() */
	uint32_t port;	 /* 0 if it has none */
	uint32_t pdn;	 /* this and the context number may be RDMARES_NONE */
	uint32_t ctxn;
	pid_t creator; /* the thread that the kernel named, or 0 */
	struct rdmares_owner owner;
	bool is_unlisted; /* the caller added it: netlink does not have it */
	union {
		struct rdmares_qp qp;
		struct rdmares_mr mr;
		struct rdmares_cm_id cm_id;
		struct {
			uint32_t entries;
			uint64_t users;
		} cq;
	};
};

/* Sorted by device and id. */
struct rdmares_table {
	struct rdmares_object *objects;
	size_t count;
	size_t capacity;
};

struct rdmares {
	struct rdmares_device *devices;
	size_t device_count;
	struct rdmares_table tables[RDMARES_KINDS];
};

#define rdmares_for_each(object, res, kind)                               \
	for (struct rdmares_object *object = (res)->tables[kind].objects; \
	     object && object < (res)->tables[kind].objects + (res)->tables[kind].count; object++)

/*
 * Both fill `res`, and return 0 or a negative errno for rdmares_strerror(), leaving it empty.
 * `previous`, an earlier reading or NULL, keeps a series steady: an object leaves it only once the
 * kernel confirms that it is gone, and keeps its owner when the thread that made it exits.
 */
int rdmares_read(struct rdmares *res, const struct rdmares *previous);
/* The same with the objects of only one device, unless that is NULL, and a bit for each kind. */
int rdmares_read_some(struct rdmares *res, const struct rdmares *previous, const char *device,
		      unsigned int kinds);
int rdmares_read_devices(struct rdmares *res);
void rdmares_free(struct rdmares *res);
const char *rdmares_strerror(int err);

/* Asks for one QP, with its owner if its creator lives. Returns 0 or a negative errno. */
int rdmares_read_qp(struct rdmares_object *qp, uint32_t device, uint32_t port, uint32_t lqpn);

/* The process that a thread belongs to, or 0 once the thread has exited. */
pid_t rdmares_process_of(pid_t thread);

/* Each returns NULL if there is none. */
const struct rdmares_device *rdmares_device(const struct rdmares *res, uint32_t index);
const struct rdmares_device *rdmares_device_named(const struct rdmares *res, const char *name);
struct rdmares_object *rdmares_find(const struct rdmares *res, enum rdmares_kind kind,
				    uint32_t device, uint32_t id);

/* A QP's id is its number, except that each port has a QP 0 and a QP 1 of its own. */
static inline uint32_t rdmares_qp_id(uint32_t lqpn, uint32_t port)
{
	return lqpn <= 1 ? lqpn | port << 24 : lqpn;
}
