/* SPDX-License-Identifier: MIT */
/*
 * Everything that one sample found. The sampler builds it, nothing changes it afterwards, and every
 * view shows it. An unknown count is RDMARES_UNKNOWN and an unknown rate is NAN, never 0.
 */
#pragma once

#include <math.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/memory.h"
#include "host/smc.h"
#include "rdmares/rdmares.h"
#include "rdmares/sysfs.h"
#include "text/buf.h"

#define HISTORY_LENGTH 256
/* Longer than any healthy send takes to complete and be polled. */
#define STALLED_NS (2 * SECOND)
#define UNLIMITED (RDMARES_UNKNOWN - 1)

enum direction {
	SEND,
	RECEIVE,
	DIRECTIONS
};

struct rate {
	double per_second;
	bool at_least; /* a PSN may have wrapped, or part of a sum is unknown */
};

struct counter_trend {
	double per_second;
	uint64_t since_start;
	uint64_t moved_at; /* monotonic; 0 if it has not moved */
};

struct port {
	const struct rdmares_device *device;
	const struct rdmares_port *link;
	uint64_t bits_per_second;
	struct rdmares_port_stats stats;
	struct counter_trend *trends; /* one for each counter */
	uint64_t packets_moved;	      /* in both directions, since the previous sample */
	double rates[RDMARES_TOTALS];
	float history[RDMARES_TOTALS][HISTORY_LENGTH]; /* the newest last */
};

/* What a source of exact counters (sampler/sources.h) knows about a QP. */
struct exact_counters {
	const char *source;
	uint64_t requests[DIRECTIONS];
	uint64_t bytes[DIRECTIONS];
	uint64_t outstanding[DIRECTIONS];
	uint64_t depth[DIRECTIONS];
	uint64_t error_completions;
	uint64_t oldest_send_ns; /* 0 if no send is outstanding */
};

/* Of one QP, or the sum over an owner's. */
struct traffic {
	struct rate packets[DIRECTIONS]; /* the movement of the send and receive queues' PSNs */
	struct rate requests[DIRECTIONS];
	struct rate bytes[DIRECTIONS];
	struct exact_counters exact; /* all unknown, with a NULL source, if no source knows it */
};

extern const struct traffic unknown_traffic;

struct qp {
	const struct rdmares_object *cm_id; /* or NULL */
	const struct rdmares_object *peer;  /* the QP at the other end if it is local, or NULL */
	bool peer_is_certain;
	bool has_traffic;
};

/* What /proc tells. A string that it did not is empty. */
struct process {
	uint64_t start_time;
	uid_t uid;     /* -1 if unknown */
	uint32_t rank; /* in its job, or RDMARES_NONE */
	char state;    /* as ps(1) shows it, or 0 */
	char comm[64];
	char user[33];
	char command[512];
	char cgroup[256];
	char container[80];
	uint64_t pinned_bytes;
	uint64_t memlock_limit; /* may be UNLIMITED */
	bool memlock_exempt;	/* it has CAP_IPC_LOCK */
};

struct object_list {
	const struct rdmares_object **objects;
	size_t count;
};

/* Why a process may have QPs that are not shown. */
enum hidden_qps {
	HIDDEN_NONE,
	HIDDEN_BY_DEVX,
	HIDDEN_WITHOUT_NETLINK,
};

/* A process, a kernel module, or the one entry for all unknown owners. */
struct owner {
	struct rdmares_owner id;
	uint64_t serial; /* the same in every snapshot, and never reused */
	struct process process;
	struct object_list lists[RDMARES_KINDS];
	const struct smc_socket **smc;
	size_t smc_count;
	unsigned int incomplete; /* a bit for each kind of which it may have more */
	enum hidden_qps hidden_qps;
	bool may_use_devx;
	bool is_traced; /* and its segment could be read */
	size_t qps_in_error;
	size_t stalled_qps;
	bool has_storage; /* so the next two are known */
	uint64_t connections_lost;
	uint64_t reconnects;
	uint64_t registered_bytes;
	uint64_t address_handles; /* known only if it is traced */
	struct traffic traffic;

	/* When it was first seen. */
	size_t first_counts[RDMARES_KINDS];
	uint64_t first_registered_bytes;
	uint64_t first_address_handles;
	uint64_t grew_at; /* monotonic; 0 if nothing of it has grown since */
};

/*
 * One owner's rdma_cm connections to one service, or from one host. It outlasts them if they fail.
 */
struct peer {
	struct rdmares_owner owner;
	union rdmares_address address;	/* without the port if the peer is the one that connects */
	char serves[RDMARES_NAME_SIZE]; /* NVMe controllers or NFS mounts, or empty */
	bool is_needed;			/* by one of those */
	bool is_storage;		/* it has been, so its losses are known */
	uint64_t connections;
	uint64_t lost; /* this and the next count from the first sample */
	uint64_t reconnects;
	uint64_t waiting_ns; /* for an answer; known only for storage initiators */

	/* These are monotonic, or 0. */
	uint64_t connected_at; /* the last sample with a connection */
	uint64_t active_at;
	uint64_t unanswered_since;

	/* Since the sample before. */
	struct {
		uint64_t opened;
		uint64_t ended;
		bool has_psns;
		bool sent;
		bool received;
	} news;
};

struct smc_connection {
	struct smc_socket socket;
	struct rdmares_owner owner;
};

struct snapshot {
	atomic_int references;
	uint64_t epoch_ns;
	uint64_t monotonic_ns;
	double interval; /* seconds since the previous sample; NAN for the first */
	/*
	 * The same for the ports' and the exact counters, which are read after a dump of any
	 * length.
	 */
	uint64_t counters_ns;
	double counters_interval;
	char host[65];
	bool lacks_netlink;
	struct rdmares res;	 /* all owners' objects, on the devices that pass the filter */
	struct traffic *traffic; /* one for each QP, touched only if it has_traffic */
	struct qp *qps;		 /* one for each QP in `res` */

	struct smc_connection *smc;
	size_t smc_count;

	/* Those that pass the filter. */
	struct port *ports;
	size_t port_count;
	struct owner **shown;
	size_t shown_count;
	struct peer *peers; /* of the shown owners, sorted by owner and address */
	size_t peer_count;

	struct owner **owners; /* all, in the order of compare_owner_ids() */
	size_t owner_count;
};

struct snapshot *snapshot_new(void);
struct snapshot *snapshot_hold(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);

struct qp *snapshot_qp(const struct snapshot *snapshot, const struct rdmares_object *object);
const struct traffic *snapshot_traffic(const struct snapshot *snapshot,
				       const struct rdmares_object *qp);
/* For the sampler. It starts as unknown_traffic. */
struct traffic *snapshot_edit_traffic(struct snapshot *snapshot, const struct rdmares_object *qp);
const char *snapshot_device_name(const struct snapshot *snapshot,
				 const struct rdmares_object *object);

/* Processes by PID, then modules by name, then the unknown owner. */
int compare_owner_ids(const struct rdmares_owner *left, const struct rdmares_owner *right);
/* Where that owner is in `owners`, or would be. */
size_t snapshot_owner_position(const struct snapshot *snapshot, const struct rdmares_owner *id);
struct owner *snapshot_owner(const struct snapshot *snapshot, const struct rdmares_owner *id);

/* "process", "kernel" or "unknown". */
const char *owner_class(const struct rdmares_owner *id);
/* The process's or the module's name; NULL if it is not known. */
const char *owner_name(const struct owner *owner);
int64_t owner_growth(const struct owner *owner, enum rdmares_kind kind);
/* NAN if either is unknown. */
double owner_registered_growth(const struct owner *owner);
double owner_address_handle_growth(const struct owner *owner);
/* The used fraction of the memlock limit; NAN if none applies. */
double owner_memlock_use(const struct owner *owner);

/* "running", "sleeping", "stopped" and so on; NULL if it is not known. */
const char *process_state_name(const struct process *process);
/* "error", "retransmission", "congestion" or "other". */
const char *counter_class_name(enum rdmares_counter_class class);

/* "192.0.2.1:7174" or "[2001:db8::1]:7174"; nothing, and false, if there is none. */
bool buf_address(struct buf *buf, const union rdmares_address *address);
void buf_smc_address(struct buf *buf, const struct in6_addr *address, uint16_t port);
/* As buf_address(), but without a port of 0. */
void buf_peer(struct buf *buf, const struct peer *peer);

static inline double known(uint64_t count)
{
	return count == RDMARES_UNKNOWN ? NAN : (double)count;
}
