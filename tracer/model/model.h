/* SPDX-License-Identifier: MIT */
/*
 * What the records add up to: processes, their objects, what is in each queue, and which QPs are
 * connected. Its size follows the live objects and outstanding requests, not the length of the run.
 *
 * Records come from outside and may have holes, so any object can be referred to before it is
 * created. Objects refer to each other by serial number, and a look-up can fail.
 */
#pragma once

#include "base/map.h"
#include "ibvtrace/clock.h"
#include "ibvtrace/schema.h"
#include "objects.h"

#define DEEPEST_CALL 8

struct module {
	uint64_t start;
	uint64_t end;
	uint64_t bias;
	uint64_t digest; /* of the path and build id */
	char *path;
	char *build_id;
};

struct open_call {
	union record_buffer entry;
	struct attachment *attachments;
};

struct thread {
	uint32_t tid;
	struct link link;
	uint64_t last_record; /* the time of its last call, post or poll */
	unsigned int depth;
	struct open_call
		*calls[DEEPEST_CALL]; /* the first `depth` are in progress; any can be NULL */
	/* The facts that came with the call that is about to return, or NULL. */
	memory_event *memory;
	subsystem_event *subsystem;
	firmware_error_event *firmware;
};

struct process {
	const char *host;
	uint32_t pid;
	uint32_t id; /* unique in the model, where pids come round again */
	const struct model *model;
	struct link link;
	char comm[sizeof(field_label) + 1];
	char *command;
	int64_t rank;	/* -1 if it has none */
	uint32_t ranks; /* the size of its job, or 0 */
	uint64_t started;
	uint64_t last_call;    /* the time of its last record of its own */
	uint64_t last_traffic; /* when it last posted a send, or received a message */
	uint32_t last_traffic_tid;

	uint64_t ended; /* 0 while it runs */
	enum ending how;
	int code;

	bool requests_lost; /* what is in the queues is not known */
	bool calls_lost;    /* the objects and their states are not known */
	bool history_lost;  /* older records are missing, so nothing can be counted */
	bool foreign_keys;  /* it can use keys that we did not see being created */
	bool kernel_view;   /* only the kernel's probes see it, from some time after its start */
	uint64_t lost;
	uint64_t lost_at;	  /* when the last loss was told */
	unsigned int registering; /* calls in progress that create a key */
	unsigned int windows;
	uint64_t rkeys_since; /* an rkey that ended before this may be forgotten */

	struct module *modules;
	size_t module_count;
	struct map thread_index;
	struct list threads;
	uint64_t threads_seen; /* how many have made calls */
	struct list channels;  /* of struct channel, alive */
	struct map objects;
	struct list alive;     /* of struct object, oldest first */
	struct list destroyed; /* the latest only */
	struct map lkeys;      /* by context and key, to the last region that had it */
	struct map rkeys;
	struct attachment *attachments;
};

struct model {
	uint64_t started; /* the time of the first record */
	uint64_t now;
	const char *first_host;
	bool several_hosts;
	uint32_t process_count;
	struct map process_index;
	struct list running;
	struct list ended;	/* the latest only */
	struct map qp_numbers;	/* to a struct list of the QPs with that number, on any host */
	struct map connections; /* by both addresses, to the cm_ids of iWARP connections */
	struct list groups;	/* of struct membership */
	struct process *last_process;
	struct thread *last_thread;
	struct request taken; /* the request that the current step took off its queue */
	/*
	 * The others that it took off a QP's queue: those refused, and the unsignaled sends before
	 * a failed one. With `follows_sends`, every send that leaves without its own completion.
	 */
	struct queue removed;
	bool follows_sends;
};

/* One record, and what it concerns. Any of the pointers after `info` may be NULL. */
struct step {
	struct model *model;
	const char *host;
	const struct record *record;
	const struct event_info *info;
	struct process *process;
	struct thread *thread;
	struct open_call *call; /* of an entry or a return */
	struct object *subject; /* what a call creates, or else its first object */
	struct qp *qp;
	struct cq *cq;
	struct queue *queue;
	/* The request just posted, completed, or refused first. */
	struct request *request;
	uint32_t refused;
	uint64_t refused_bytes;
	bool is_already_known; /* the process has told of it too, so nothing changed */
	bool is_leftover;      /* a flush from before its QP was reset */
	bool has_latency;
	uint64_t latency;
};

/* To copy from: gcc clears structs this large with `rep stos`, which is several times slower. */
extern const struct step blank_step;

/* Applies a record. The step is valid until model_settle(), which must come before the next. */
void model_apply(struct model *model, const char *host, const struct record *record,
		 struct step *step);
void model_settle(struct step *step);
void model_free(struct model *model);

static inline uint64_t object_key(enum kind kind, uint32_t serial)
{
	return (uint64_t)kind << 32 | serial;
}

/* Alive or lately destroyed; NULL if it is not known. */
static inline void *process_object(const struct process *process, enum kind kind, uint32_t serial)
{
	return map_get(&process->objects, object_key(kind, serial));
}

/* Unique among the QPs of a model, for as long as it lasts. */
static inline uint64_t qp_key(const struct qp *qp)
{
	return (uint64_t)qp->object.process->id << 32 | qp->object.serial;
}

static inline bool is_kernel_module(const struct process *process)
{
	return process->pid >= FIRST_MODULE_PID;
}

/* The latest with that pid, or NULL. */
struct process *model_process(const struct model *model, const char *host, uint32_t pid);
const struct module *process_module(const struct process *process, uint64_t address);

/* Makes the record's process and thread the model's last ones, if both are known. */
struct thread *model_find_caller(struct model *model, const char *host,
				 const struct record *record);

/* Whether the thread itself wrote the record, as opposed to an observer of its process. */
static inline bool record_is_own(const struct record *record)
{
	return record->caller || record_has(record, IS_DIRECT);
}

/* The thread of a call that comes in its turn, if it has made calls before; or NULL. */
static inline struct thread *model_caller(struct model *model, const char *host,
					  const struct record *record)
{
	struct thread *thread = model->last_thread;
	const struct process *process = model->last_process;

	if (!thread || thread->tid != record->tid || process->pid != record->pid ||
	    process->host != host)
		thread = model_find_caller(model, host, record);
	return thread && thread->last_record && record_is_own(record) &&
			       record->time >= model->now ?
		       thread :
		       NULL;
}

/* The kernel's probes see some calls only as they return. */
static inline bool step_has_duration(const struct step *step)
{
	return step->record->phase == PHASE_RETURN &&
	       (!(step->info->classes & CLASS_KERNEL) ||
		((const struct call_record *)step->record)->duration);
}

static inline struct place place_of(const struct record *record)
{
	return (struct place){ record->caller, record->caller_up };
}

static inline struct mark mark_of(const struct record *record)
{
	return (struct mark){ record->time, place_of(record) };
}

/* The thread's innermost call in progress, or NULL. */
static inline struct open_call *thread_innermost(const struct thread *thread)
{
	return thread && thread->depth ? thread->calls[thread->depth - 1] : NULL;
}

/* The device that an object is on; NULL if it is not known. */
struct context *object_context(const struct object *object);
/* "" if it is not known. */
const char *object_device(const struct object *object);
enum adapter object_adapter(const struct object *object);
bool is_on_iwarp(const struct object *object);
struct port *context_port(const struct context *context, uint32_t number);
const gid_event *port_gid(const struct port *port, uint32_t index);
struct port *qp_port(const struct qp *qp);

/* The region that last had a key on a context, which may be destroyed; or NULL. */
static inline struct region *find_region(const struct map *keys, uint32_t context, uint32_t key)
{
	return map_get(keys, (uint64_t)context << 32 | key);
}

/* The MR that had a region's keys before it, if that is still known; or NULL. */
static inline struct region *region_before(const struct region *region)
{
	return process_object(region->object.process, KIND_MR, region->previous);
}

/* Where a QP's receives are: its own queue, or its SRQ's. NULL if that is not known. */
static inline struct queue *qp_receive_queue(struct qp *qp)
{
	struct receive_queue *srq =
		qp->srq ? process_object(qp->object.process, KIND_SRQ, qp->srq) : NULL;

	return !qp->srq ? &qp->recv : srq ? &srq->queue : NULL;
}

/* Whether every request that enters the queue is known, as far as the queue itself can tell. */
static inline bool queue_is_exact(const struct queue *queue)
{
	return !queue->uncertain && !queue->unseen;
}

/* Whether every completion is seen, and tied to its QP. */
static inline bool cq_is_exact(const struct cq *cq)
{
	return !cq->unseen && !cq->ambiguous;
}

/* Whether the QP is in use, with sends that cannot be seen. */
static inline bool qp_sends_unseen(const struct qp *qp)
{
	return qp->send.unseen && (qp->sending.time || qp->state == IBV_QPS_UNKNOWN);
}

/* Whether an address leads to a QP's port. */
bool qp_has_address(const struct qp *qp, const struct address_vector *address);
/* The QP that a number and address lead to from `from`: a live one if there is one. */
struct qp *find_qp(const struct model *model, const struct qp *from,
		   const struct address_vector *address, uint32_t number);
/* The QP that a connected QP sends to, which need not send back to it. */
struct qp *qp_target(const struct model *model, const struct qp *qp);
/* The QP that a send goes to, whichever type its own QP has; NULL if that is not traced. */
struct qp *request_target(const struct qp *qp, const struct request *request);
/* Rails are usually named alike on every host. */
bool have_same_device_name(const struct qp *qp, const struct qp *other);
/* Whether the QP is alive, and its process too. */
bool qp_runs(const struct qp *qp);
bool qp_points_at(const struct qp *qp, const struct qp *other);
