/* SPDX-License-Identifier: MIT */
/*
 * Jobs as wholes: which rank hangs, which is slow, and why. This follows the model as the rules do,
 * but keeps what it learns of a process, since a verdict needs all ranks after they have ended.
 */
#pragma once

#include "dependencies.h"
#include "findings/finding.h"
#include "model/model.h"
#include "symbols.h"

/* What one member sends to another. */
struct route {
	struct member *from;
	struct member *to;  /* NULL if the peer is not traced */
	struct route *back; /* NULL if `to` is */
	struct link link;   /* among those of `from` */
	uint64_t bytes;
	uint64_t requests; /* since the start, even if the records of most are gone */
	uint64_t messages;
	uint64_t delivered; /* the messages that the receiver has numbered, since the start */
	uint64_t last_post;
	uint64_t last_message;
	uint64_t last_received;
	/* Messages; below 0 if a direct queue has yet to show those that have arrived. */
	int32_t unread;
	uint64_t waited; /* how long `to` was idle before messages that it took at once */
	bool awaited;	 /* `to` has receives posted that only `from` can fill */
};

enum activity {
	ACTIVITY_UNKNOWN,
	ACTIVITY_COMMUNICATING,
	ACTIVITY_POLLING,
	ACTIVITY_AWAITING_EVENT,
	ACTIVITY_NOT_POLLING,
	ACTIVITY_COMPUTING, /* it does not poll, and uses a CPU */
	ACTIVITY_ASLEEP,    /* it does not poll, and uses none */
	ACTIVITY_STOPPED,
	ACTIVITY_DIED,
	ACTIVITY_FINISHED,
};

struct thread_stack {
	uint32_t tid; /* 0 if the thread was not seen */
	char state;
	char wait_channel[sizeof(field_label) + 1];
	struct frames frames;
};

/* The oldest signaled send of a member that has not completed. */
struct pending_send {
	char *text; /* "RDMA_WRITE of 64 B on mlx5_0 qp 17"; NULL if there is none */
	struct member *to;
	uint64_t age;
	uint64_t bytes;	 /* it, and all that is ahead of it */
	bool polled_for; /* its CQ has stayed empty, so it has really not completed */
	bool may_lack_receive;
	bool lacks_receive; /* the peer has posted none for it */
};

/* What a member was doing when it was last looked at. */
struct member_state {
	uint64_t time;
	bool undated; /* a core file does not say how long after its last call it was made */
	enum activity activity;
	enum activity last_activity; /* before it ended, if it has */
	char *ending;		     /* "killed by SIGKILL", or NULL */
	char *failure;		     /* a QP that has failed, or NULL */
	bool failure_unread;
	uint64_t failed_at;
	bool unanswered;	    /* its retries ran out */
	struct member *failed_peer; /* that did not answer it, or NULL */
	struct pending_send pending;
	const struct call_site *last_site; /* of its last send */
};

struct delays {
	uint64_t time;
	uint64_t steady; /* the time of the long ones, without the longest two */
	uint64_t longest[2];
	uint32_t count;
	uint32_t long_count; /* of those that a busy scheduler does not explain */
};

/* What is counted towards a verdict on stragglers. */
struct lateness {
	uint64_t unread_since; /* a message has waited for it since then; or 0 */
	struct delays unread;
	struct delays held; /* the job stood still until it sent */
	uint64_t last_input;
	bool is_behind; /* during the job's last silence */
	bool resumed;	/* it has sent since */
	bool led;	/* and did so before anything reached it */
};

/* A process of a job. */
struct member {
	struct job *job;
	struct link link;
	struct link running;
	const struct process *process; /* NULL once it has ended */
	const char *host;
	uint32_t pid;
	uint32_t ppid;
	uint32_t id;
	int64_t rank; /* -1 if it has none */
	char comm[sizeof(field_label) + 1];
	bool untraced;
	bool unseen;  /* it uses queues whose requests cannot be seen */
	bool lossy;   /* some of its records were lost */
	bool wrapped; /* only the end of its history is left */
	bool in_window;
	bool uses_connections;

	struct list routes;
	struct map route_index; /* by the peer's id */
	struct map addressed;	/* by AH and QP number, to routes */
	struct route *last_in;	/* that last brought a message */
	uint64_t sends;
	uint64_t bytes;
	uint64_t received_bytes;
	uint64_t total_bytes; /* since the start, if a snapshot has told */
	uint64_t total_received_bytes;
	uint64_t first_send;
	uint64_t last_send;
	uint64_t last_message;
	uint64_t last_receive;
	uint64_t last_pause; /* the middle of the last that ended with a message of its own */
	uint64_t last_progress;
	struct place last_place;
	uint32_t sending_thread;
	struct message_log log;
	int64_t surplus; /* the messages sent to it less its own, as far as they are known */
	uint32_t leads;	 /* peers to which it has sent a few more than they to it */
	struct lateness lateness;

	/* From outside: the last two samples, and two threads. */
	process_state_event looks[2];
	struct thread_stack main_thread;
	struct thread_stack rdma_thread;
	bool has_qps; /* of an untraced member, in netlink */
	bool psns_moved;
	tcp_traffic_event tcp;
	uint64_t ended_at; /* if its flight file tells */

	struct member_state state;
	struct member *waits_on;
	struct dependency dependency;
	bool is_awaited;
	bool is_culprit;
	bool is_straggler;
};

enum outcome {
	OUTCOME_PROGRESSING,
	OUTCOME_HUNG,
	OUTCOME_QUIET, /* nothing moves, and nobody is to blame */
	OUTCOME_ENDED,
	OUTCOME_UNKNOWN,
};

/* The ranks of one launch, or else all processes that have no rank. */
struct job {
	struct link link;
	uint32_t size; /* as the launcher gave it, or 0 */
	bool ranked;
	bool from_snapshots;
	bool has_messages;
	bool has_lateness; /* there is some to forget */
	bool has_ends;	   /* a snapshot has ended, so later records do not show all members */
	struct list members;
	struct list running;
	struct map by_rank;

	uint64_t last_progress;
	uint64_t last_failure;
	uint64_t last_activity; /* the last send, or poll of a message */
	uint64_t pauses[2];	/* the longest two in which nothing was sent */
	uint64_t window_start;	/* from when every member's records are there */
	uint64_t window_end;
	uint64_t silence; /* the last, while what follows it is being watched; or 0 */
	uint64_t silence_end;

	uint64_t judged_at; /* `last_progress` when a verdict was last tried */
	bool settled;	    /* the verdict stands, however the members end */
	enum outcome outcome;
	char *verdict;	  /* a sentence */
	char *stragglers; /* another, or NULL */
};

/* A port's counter that moved. */
struct moved_counter {
	const char *host;
	char device[sizeof(field_label) + 1];
	uint32_t port;
	char name[sizeof(field_label) + 1];
	char kind[sizeof(field_label) + 1];
	uint64_t change;
	uint64_t interval;
};

typedef void job_report_function(void *context, const struct finding *finding, bool again);

struct jobs {
	const struct model *model;
	job_report_function *report;
	void *context;
	struct list all;
	uint32_t member_count;
	struct moved_counter *counters;
	size_t counter_count;
	struct path_failure *failures;
	size_t failure_count;
	struct map devices; /* by host and name, to struct device_load */
};

void jobs_init(struct jobs *jobs, const struct model *model, job_report_function *report,
	       void *context);
/* It comes before the outputs, which show the verdict that an interrupt brings about. */
void jobs_step(struct jobs *jobs, const struct step *step);
/* In place of jobs_step(), after the rules' shortcuts. */
void jobs_take_send(struct jobs *jobs, struct qp *qp, const struct record *record);
void jobs_take_completion(struct jobs *jobs, const struct step *step);
/* The records have ended: gives each job its verdict. */
void jobs_finish(struct jobs *jobs);
void jobs_free(struct jobs *jobs);

/* Whether it has members enough to be shown as a job, and not as separate processes. */
static inline bool job_is_parallel(const struct job *job)
{
	return job->members.count >= (job->ranked ? 2 : 3);
}

bool jobs_have_parallel(const struct jobs *jobs);

/* The key of the attachments that jobs keep in the model. */
extern const char jobs_key;

/* NULL for a kernel module, and for a process past the limit. */
static inline struct member *member_of(const struct process *process)
{
	return *ATTACHED(struct member *, process, &jobs_key);
}

/* names.c */
struct members {
	struct member **items;
	size_t count;
};

static inline void members_add(struct members *members, struct member *member)
{
	*APPEND(members->items, members->count) = member;
}

/* By rank, and then as they appeared. The items are to be freed. */
struct members job_members(const struct job *job);
/* "0-2, 5, ...": the ranks or pids of sorted members, in about `room` characters. */
void buf_ranges(struct buf *out, struct members members, size_t room);
/* "rank 3", "ranks 0-2, 5" or "pid 812". It lasts as a phrase does. */
const char *the_members(struct members members);
const char *the_member(const struct member *member);
/* Writes the ranks of the job that are not among its members, and returns how many they are. */
uint64_t buf_missing_members(struct buf *out, const struct job *job);
/* "polling", "killed by SIGKILL" */
const char *the_activity(const struct member *member);
const char *outcome_name(enum outcome outcome);
/* "lab1 mlx5_0/1 packet_seq_err +12 in 3.00 s (retransmission)" */
const char *the_counter(const struct moved_counter *counter);
