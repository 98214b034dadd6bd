/* SPDX-License-Identifier: MIT */
/* What the files of the rules share: the creation of findings, and their checks. */
#pragma once

#include <inttypes.h>

#include "notes.h"
#include "phrases.h"
#include "rules.h"

#define STALL (100 * MILLISECOND)
/* How long after its QPs have stopped answering a process's death is seen, on a loaded machine. */
#define DEATH_SEEN_WITHIN (500 * MILLISECOND)

/*
 * finding.c. There is one finding for each rule, process and call site. If it exists, these count a
 * repeat and return it, and the functions that write its texts do nothing.
 */
struct finding *about_place(struct rules *rules, enum rule rule, const struct process *process,
			    struct place place, uint64_t variant);
/* It is about no one process, and is held until the records end. */
struct finding *about_run(struct rules *rules, enum rule rule, const char *host, uint64_t variant);
struct finding *about_call(struct rules *rules, enum rule rule, const struct step *step);
struct finding *about_open_call(struct rules *rules, enum rule rule, const struct process *process,
				const struct record *entry);
/* `owner` is a QP, an SRQ or a WQ. */
__attribute__((cold)) struct finding *about_request(struct rules *rules, enum rule rule,
						    const struct object *owner,
						    const struct request *request);
struct finding *about_object(struct rules *rules, enum rule rule, const struct object *object);

static inline bool is_new(const struct finding *finding)
{
	return !life_of(finding)->written && life_of(finding)->state == FINDING_HELD;
}

#define PRINTS(at) __attribute__((format(printf, at, (at) + 1)))
PRINTS(2) void set_message(struct finding *finding, const char *format, ...);
PRINTS(3) void add_detail(struct finding *finding, const char *label, const char *format, ...);
PRINTS(2) void set_fix(struct finding *finding, const char *format, ...);
/* What came of it. The first result stands, and counts even on a repeat. */
PRINTS(2) void set_result(struct finding *finding, const char *format, ...);
void forget_result(struct finding *finding);
void set_severity(struct finding *finding, enum severity severity);

/* A held finding is shown after `delay` from now, or at once. */
void hold_for(struct rules *rules, struct finding *finding, uint64_t delay);
void show_now(struct rules *rules, struct finding *finding);
/* Takes back one occurrence, which events have proved wrong or harmless. */
void withdraw(struct rules *rules, struct finding *finding);
/* Takes back every occurrence, unless one is known to have failed. */
void dismiss(struct rules *rules, struct finding *finding);
/* Dismisses the held findings that a lost call could disprove, since a loss is reported late. */
void doubt_findings(struct rules *rules, const struct step *loss);

/* The finding, or NULL if there is none or it was taken back. */
static inline struct finding *standing(struct finding *finding)
{
	return finding && life_of(finding)->state != FINDING_WITHDRAWN ? finding : NULL;
}

/* Makes an error of a note, which is shown again if need be. */
void escalate(struct rules *rules, struct finding *finding, const char *result);
/* For a held finding whose real cause has come to light. Its texts are then to be written anew. */
void change_rule(struct rules *rules, struct finding *finding, enum rule rule);

void show_due_findings(struct rules *rules);
/* Shows what is held, and then the repeats, of one process or of all; at `last`, of the run too. */
void show_all_findings(struct rules *rules, const struct process *process, bool last);
/* Frees the notes about a process that has ended, as a run can have any number of those. */
void forget_notes(struct rules *rules, struct process *process);
void free_findings(struct rules *rules);

/* probes.c */
/* Makes a note of a failure, which a later success of the call `cured_by` makes up for. */
void mark_as_probe(struct finding *finding, const struct process *process, enum event_id cured_by,
		   bool unsupported);
void forget_probe(struct finding *finding);
void hold_probe(struct rules *rules, struct finding *finding);
/* Records what a successful call says of the failures before it. */
void note_progress(const struct step *step);
/* Sets `is_probe`, and returns whether the finding is worth holding for longer. */
bool probe_is_undecided(struct finding *finding);
/* Makes errors of the failures that a process which has ended gave up over. */
void judge_probes(struct rules *rules, const struct process *process);

/* incomplete.c */
void note_coverage(struct rules *rules, const struct step *step);
void report_coverage(struct rules *rules);

/* calls.c, and the explanations of failed calls that it tries. Each returns NULL if it has none. */
void check_call(struct rules *rules, const struct step *step);
struct finding *explain_transition(struct rules *rules, const struct step *step);
struct finding *explain_limits(struct rules *rules, const struct step *step);
struct finding *explain_address(struct rules *rules, const struct step *step);
struct finding *explain_registration(struct rules *rules, const struct step *step);
struct finding *explain_busy(struct rules *rules, const struct step *step);
struct finding *explain_no_device(struct rules *rules, const struct step *step);
struct finding *explain_group(struct rules *rules, const struct step *step);
struct finding *explain_private_data(struct rules *rules, const struct step *step);
void check_path_mtu(struct rules *rules, const struct step *step);
struct finding *check_cm_event(struct rules *rules, const struct step *step);
void check_device_event(struct rules *rules, const struct step *step);
void check_bypass(struct rules *rules, const struct step *step);

/* lifetime.c */
struct finding *check_arguments(struct rules *rules, const struct step *step);
struct finding *invalid_object(struct rules *rules, const struct step *step, enum kind kind,
			       uint32_t serial);
void note_cm_event(const struct step *step);
void check_leaks(struct rules *rules, const struct process *process);

/* deaths.c */
void check_death_in_call(struct rules *rules, const struct process *process);
void check_child_crash(struct rules *rules, const struct step *step);

/* rejections.c. The first is for the entry of each call. */
void note_rejection(struct rules *rules, const struct step *step);
/* Adds the call that refused a client's request, and returns false if that was not traced. */
bool name_rejecter(struct rules *rules, struct finding *finding, const struct cm_id *client);
void check_rejected_ids(struct rules *rules, const struct process *process, bool last);

/* posts.c */
void check_post(struct rules *rules, const struct step *step);
/* What would have been checked at its post, for a request from a ring that has failed. */
struct finding *check_direct_request(struct rules *rules, struct qp *qp,
				     const struct request *request);
void check_refusal(struct rules *rules, const struct step *step);

/* keys.c */
/* Explains why the SGE at `index` does not fit a region that gives `access`, if it can. */
__attribute__((cold)) struct finding *check_local_key(struct rules *rules,
						      const struct object *owner, uint32_t pd,
						      const struct request *request,
						      unsigned int index, uint32_t access);
struct finding *check_freed_memory(struct rules *rules, const struct object *owner,
				   const struct request *request);
/* `refused`: the peer is known to have refused access. */
struct finding *check_remote_key(struct rules *rules, const struct qp *qp,
				 const struct request *request, const struct qp *peer,
				 bool refused);
bool lacks_remote_key(const struct request *request, const struct qp *peer);

/* datagrams.c */
/* `target` may be NULL. */
struct finding *check_qkey(struct rules *rules, const struct qp *qp, const struct request *request,
			   const struct qp *target);
struct finding *check_datagram(struct rules *rules, const struct qp *qp,
			       const struct request *request);
struct finding *check_datagram_receive(struct rules *rules, const struct qp *qp,
				       const struct request *receive);
void check_freed_address(struct rules *rules, const struct step *step);

/* What is known about a send whose trouble is to be explained. */
struct evidence {
	int status;	       /* of its completion; 0 if it has none */
	uint64_t waited_until; /* the program was seen waiting for it up to this time */
	uint64_t failed_at;    /* the time of its completion */
};

/* peer.c */
/* These two are for a QP that has a peer. */
struct finding *check_parameters(struct rules *rules, struct qp *qp, const struct request *request);
struct finding *check_connection(struct rules *rules, struct qp *qp, const struct request *request);
/* What the peer must refuse, whatever the timing. */
struct finding *check_operation(struct rules *rules, struct qp *qp, const struct request *request,
				struct qp *peer, int status);
/* Judges a request that check_connection() could not, once the clocks can no longer be why. */
void recheck_unconfirmed(struct rules *rules, struct qp *qp, bool last);

/* unanswered.c */
/* How long a send is retried before it fails; 0 for ever. */
uint64_t retry_budget(const struct qp *qp);
/* Whether it has ended, and not with success. */
bool has_died(const struct process *process);
struct finding *explain_by_peer(struct rules *rules, struct qp *qp, const struct request *request,
				struct evidence evidence);
/* Holds an unexplained failure, in case the peer's process turns out to have been dying. */
void await_peer_death(struct rules *rules, struct finding *finding, const struct qp *qp,
		      const struct request *request, uint64_t failed_at);
/* Turns the failures that were held for a process's end into peer-gone. */
void explain_by_death(struct rules *rules, const struct process *process);

/* receives.c */
const struct object *receive_owner(const struct qp *qp);
bool messages_are_counted(const struct qp *qp);
/* A receive that is as long as any in the queue, if all are shorter than `length`; else NULL. */
const struct request *all_receives_shorter(struct qp *qp, uint64_t length);
struct finding *receive_too_small(struct rules *rules, const struct qp *qp,
				  const struct request *request, const struct qp *peer,
				  const struct request *receive);
struct finding *check_receive_met(struct rules *rules, const struct qp *qp,
				  const struct request *request, struct qp *peer, int status);
struct finding *missing_receive(struct rules *rules, const struct qp *qp,
				const struct request *request, struct qp *peer, bool failed);
/* Whether the peer has no receive for a send that is known not to have been delivered. */
bool has_no_receive(const struct qp *qp, const struct request *request);
/* The first of a QP's sends for which its peer has no receive, or NULL. */
struct request *starved_send(struct qp *qp, bool known_undelivered);
void note_receive(struct qp *qp, const struct request *receive);
void check_late_receive(struct rules *rules, const struct step *step);

/* completions.c */
void check_completion(struct rules *rules, const struct step *step);
void check_qp_event(struct rules *rules, const struct step *step);
/* Reports a failure that is still unexplained, if its time is up or `last`. */
void settle_failure(struct rules *rules, struct qp *qp, bool last);

/* unexplained.c */
/* Lists what can be behind a failure or a stall that no rule explains. `request` may be NULL. */
void list_candidates(struct finding *finding, const struct qp *qp, const struct request *request,
		     int status);
/* The status to reason from. An asynchronous event counts as a flush. */
int status_meant(const struct qp *qp, const struct failure *failure);
void mention_vendor_error(struct finding *finding, const struct qp *qp, uint32_t code);
struct finding *unexplained(struct rules *rules, const struct qp *qp,
			    const struct failure *failure);
struct finding *explain_on_srd(struct rules *rules, struct qp *qp, const struct failure *failure,
			       int status);
/* For a failed completion that names no known QP. */
void check_orphan(struct rules *rules, const struct step *step);

/* drops.c */
void check_drop(struct rules *rules, const struct step *step);
void mention_drops(struct finding *finding, const struct qp *qp);

/* stalls.c. `last`: the thing is ending, or the user has lost patience. */
void check_stalled_sends(struct rules *rules, struct qp *qp, bool last);
void check_stalled_calls(struct rules *rules, struct process *process, bool last);

/* wakeups.c */
void check_wakeups(struct rules *rules, struct process *process, bool last);
/* The time up to which the program is known to have waited on a CQ with nothing in it. */
uint64_t cq_awaited_until(const struct cq *cq);
struct finding *cq_overrun(struct rules *rules, struct cq *cq);
struct finding *check_overrun_by_sends(struct rules *rules, struct cq *cq,
				       const struct request *stalled);
void check_overrun_by_receives(struct rules *rules, struct cq *cq, bool last);

static inline bool is_local_status(int status)
{
	return status == IBV_WC_LOC_PROT_ERR || status == IBV_WC_LOC_QP_OP_ERR ||
	       status == IBV_WC_LOC_LEN_ERR || status == IBV_WC_LOC_ACCESS_ERR ||
	       status == IBV_WC_WR_FLUSH_ERR;
}

static inline int call_error(const struct step *step)
{
	return ((const struct call_record *)step->record)->error;
}

/* The QP's state and attributes are as the model has them. */
static inline bool qp_is_known(const struct qp *qp)
{
	return qp->state != IBV_QPS_UNKNOWN && !qp->modifying && !qp->object.process->calls_lost;
}

/* For a QP with a peer: no post can show more about their connection's parameters. */
static inline bool is_connection_checked(const struct qp *qp)
{
	return qp->type == IBV_QPT_RC && qp_notes(qp->peer)->psn_checked &&
	       qp->attributes.path_mtu == qp->peer->attributes.path_mtu;
}

/* The model has exactly the requests that one of the QP's queues holds. */
static inline bool queue_is_known(const struct qp *qp, const struct queue *queue)
{
	const struct process *process = qp->object.process;
	const struct cq *cq =
		process_object(process, KIND_CQ, queue == &qp->send ? qp->send_cq : qp->recv_cq);

	return queue && queue_is_exact(queue) && !process->requests_lost && cq && cq_is_exact(cq);
}

/*
 * outages.c. The first is for a kernel module's records, and returns whether that one is done with.
 */
bool follow_outages(struct rules *rules, const struct step *step);
void check_failed_connection(struct rules *rules, const struct qp *qp, bool last);
void report_outages(struct rules *rules, bool last);
void free_outages(struct rules *rules);
