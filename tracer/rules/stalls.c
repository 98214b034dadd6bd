// SPDX-License-Identifier: MIT
/* stalled and event-unacked, and the known causes of a send that does not complete. */
#include "base/memory.h"
#include "checks.h"

/* While the program runs, so that a slow machine is not taken for a stuck one. */
#define KNOWN_CAUSE_AFTER (2 * SECOND)
#define SEND_AFTER (3 * SECOND)
#define LONGEST_WAIT (20 * SECOND)
#define CALL_AFTER (10 * SECOND)
#define UNACKED_AFTER (500 * MILLISECOND)
/* At the end, when there is nothing more to wait for. */
#define LAST_SEND_AFTER (500 * MILLISECOND)
#define LAST_CALL_AFTER (1 * SECOND)
#define SENDS_EXAMINED 256

/* A second for each MiB that is queued: slower than any link, and than Soft-RoCE in emulation. */
static uint64_t allowance(const struct qp *qp, const struct request *awaited)
{
	uint64_t bytes = 0;

	queue_for_each(request, &qp->send) {
		bytes += request->length;
		if (request == awaited)
			break;
	}
	return (bytes < 1ULL << 26 ? bytes : 1ULL << 26) * (SECOND >> 20);
}

static struct request *oldest_signaled(const struct queue *queue)
{
	queue_for_each(request, queue) {
		if (request->signaled)
			return request;
	}
	return NULL;
}

static void report_stall(struct rules *rules, struct qp *qp, struct request *request,
			 uint64_t waited)
{
	struct finding *finding = about_request(rules, RULE_STALLED, &qp->object, request);
	bool reliable = qp_type_is(qp->type, QP_RELIABLE);

	request->finding = finding;
	set_message(finding, "%s of %s has not completed after %s", the_opcode(request),
		    counted(request->length, "byte"), the_duration(waited));
	if (qp->send.outstanding > 1)
		add_detail(finding, "queue", "%zu sends are outstanding", qp->send.outstanding);
	if (qp->state == IBV_QPS_SQD)
		add_detail(finding, "state", "the QP is in SQD, where sends wait");
	if (reliable && qp->mask & IBV_QP_TIMEOUT && !qp->attributes.timeout)
		add_detail(finding, "timeout", "is 0, so a lost packet is never sent again");
	if (reliable && !qp->peer && qp->attributes.rnr_retry == 7 &&
	    request_is(request, WR_TAKES_RECEIVE))
		add_detail(
			finding, "likely",
			"the peer has no receive posted: with rnr_retry 7, the send waits for one for ever");
	list_candidates(finding, qp, request, reliable ? IBV_WC_RETRY_EXC_ERR : IBV_WC_GENERAL_ERR);
	show_now(rules, finding);
}

static void pin(struct rules *rules, struct request *request, struct finding *finding)
{
	request->finding = finding;
	set_result(finding, "no completion after %s",
		   the_duration(time_between(request->posted.time, rules->model->now)));
	show_now(rules, finding);
}

static bool explain_starvation(struct rules *rules, struct qp *qp, bool waited, bool last)
{
	struct request *request = starved_send(qp, waited);
	uint64_t peer_stopped = request ? qp->peer->stopped.time : 0;

	if (!request || (peer_stopped && peer_stopped < request->posted.time + STALL))
		return false;
	if (request->finding ||
	    rules->model->now < request->posted.time + (last ? STALL : KNOWN_CAUSE_AFTER))
		return true;
	/* A peer that had ended by then could not have posted one. */
	if (qp->peer->object.process->ended &&
	    qp->peer->object.process->ended < request->posted.time + STALL)
		return false;

	struct finding *finding = missing_receive(rules, qp, request, qp->peer, false);

	/* The receiver may only be slow. */
	set_severity(finding, last ? SEVERITY_ERROR : SEVERITY_WARNING);
	request->finding = finding;
	show_now(rules, finding);
	return true;
}

/* Returns whether the queue is held up for a known reason. */
static bool explain_stall(struct rules *rules, struct qp *qp, const struct request *awaited,
			  uint64_t waited_until)
{
	unsigned int examined = 0;

	queue_for_each(request, &qp->send) {
		if (standing(request->finding))
			return true;
		if (examined++ == SENDS_EXAMINED)
			break;

		/* An unsignaled send may have finished long ago, and nobody has waited for it. */
		struct finding *finding =
			request == awaited || !request->signaled || examined == 1 ?
				explain_by_peer(rules, qp, request,
						(struct evidence){ 0, request == awaited ?
									      waited_until :
									      0 }) :
				NULL;

		if (finding) {
			pin(rules, request, finding);
			return true;
		}
		if (request == awaited)
			break;
	}
	return false;
}

void check_stalled_sends(struct rules *rules, struct qp *qp, bool last)
{
	uint64_t now = rules->model->now;
	struct cq *cq = qp->send.outstanding ?
				process_object(qp->object.process, KIND_CQ, qp->send_cq) :
				NULL;

	if (!cq || cq_notes(cq)->overrun || qp->failed_at || !queue_is_known(qp, &qp->send) ||
	    (qp->stopped.time && qp->stopped.time < now) || standing(qp_notes(qp)->suspect))
		return;

	struct request *awaited = oldest_signaled(&qp->send);
	uint64_t posted = (awaited ?: queue_after(&qp->send, NULL))->posted.time;
	uint64_t since = posted > qp->send.last_completion ? posted : qp->send.last_completion;
	uint64_t waited_until = awaited ? cq_awaited_until(cq) : 0;
	uint64_t waited = time_between(since, waited_until);

	/* What a ring holds may have succeeded before it was read. */
	if ((!last && now < since + KNOWN_CAUSE_AFTER) || (qp->send.direct && !waited))
		return;
	if (last || qp_notes(qp)->examined != since || waited) {
		qp_notes(qp)->examined = since;
		if (explain_stall(rules, qp, awaited, waited_until))
			return;
	}
	if (explain_starvation(rules, qp, waited >= STALL, last) || waited < STALL ||
	    check_overrun_by_sends(rules, cq, awaited))
		return;

	/* Within its retries, a send over a lossy link will still complete or fail by itself. */
	uint64_t patience = 2 * retry_budget(qp);

	patience = patience < SEND_AFTER   ? SEND_AFTER :
		   patience < LONGEST_WAIT ? patience :
					     LONGEST_WAIT;
	if (waited >= (last ? LAST_SEND_AFTER : patience) + allowance(qp, awaited))
		report_stall(rules, qp, awaited, waited);
}

static uint64_t field_named(const struct record *record, const char *name)
{
	for (const struct field *field = event_info(record->event)->fields; field->name; field++) {
		if (!strcmp(field->name, name))
			return field_get(record, field);
	}
	return 0;
}

/*
 * A destroy waits for every event to be acknowledged: ibv_get_cq_event(3), ibv_get_async_event(3)
 * and rdma_get_cm_event(3). It compares the counts for equality, so too many block it as well.
 */
static bool report_unacked(struct rules *rules, const struct process *process,
			   const struct open_call *call, uint64_t waited)
{
	const struct record *entry = &call->entry.record;
	const struct field *first = event_info(entry->event)->fields;
	const struct object *object =
		first->name && first->type->format == FORMAT_OBJECT ?
			process_object(process, first->type->kind, field_get(entry, first)) :
			NULL;
	int64_t completions = (int64_t)field_named(entry, "unacked_cq_events");
	int64_t others = (int64_t)field_named(entry, "unacked");

	if (!object || (!completions && !others))
		return false;

	int64_t count = completions + others -
			(int64_t)(object->acknowledged - call_notes(call)->acknowledged);

	if (!count)
		return false;

	struct finding *finding = about_open_call(rules, RULE_EVENT_UNACKED, process, entry);
	const char *ack = completions		     ? "ibv_ack_cq_events" :
			  object->kind == KIND_CM_ID ? "rdma_ack_cm_event" :
						       "ibv_ack_async_event";
	const char *kind = completions		      ? "CQ event" :
			   object->kind == KIND_CM_ID ? "CM event" :
							"asynchronous event";

	if (count > 0)
		set_message(finding, "%s is blocked on %s of %s that nobody has acknowledged",
			    event_info(entry->event)->name, counted(count, kind),
			    the_object(object));
	else
		set_message(finding, "%s is blocked, as %s too many %s acknowledged for %s",
			    event_info(entry->event)->name, counted(-count, kind),
			    count == -1 ? "was" : "were", the_object(object));
	if (object->last_event.time)
		add_detail(finding, "event", "the last was taken %s",
			   the_caller(object, object->last_event, process));
	set_result(finding, "no return after %s", the_duration(waited));
	set_fix(finding, "call %s() once for every event taken, before destroying %s", ack,
		the_object(object));
	show_now(rules, finding);
	return true;
}

static uint64_t patience_for(const struct record *entry, bool last)
{
	const ibv_reg_mr_event *registration = (const void *)entry;
	uint64_t patience = last ? LAST_CALL_AFTER : CALL_AFTER;

	/* These load provider libraries, which many processes on one file server do slowly. */
	if (event_info(entry->event)->classes & CLASS_OPAQUE)
		patience *= 12;
	/*
	 * Pinning takes about a second for each GiB, and far longer when memory must be freed for
	 * it.
	 */
	if (event_info(entry->event)->like == EVENT_ibv_reg_mr)
		patience += (registration->length >> 28 & 0xffff) * SECOND;
	return patience;
}

static void check_call_in_progress(struct rules *rules, struct process *process,
				   struct open_call *call, bool last)
{
	const struct record *entry = &call->entry.record;
	uint64_t waited = time_between(entry->time, rules->model->now);

	if (call_notes(call)->told || call_notes(call)->inner ||
	    waited < (last ? STALL : UNACKED_AFTER))
		return;
	call_notes(call)->told = report_unacked(rules, process, call, waited);
	if (call_notes(call)->told || event_info(entry->event)->classes & CLASS_WAITS ||
	    process->calls_lost || record_has(entry, IS_INJECTED) ||
	    waited < patience_for(entry, last))
		return;
	call_notes(call)->told = true;

	struct finding *finding = about_open_call(rules, RULE_STALLED, process, entry);

	set_message(finding, "%s has not returned after %s", event_info(entry->event)->name,
		    the_duration(waited));
	add_detail(finding, "call", "%s", the_call(entry));
	set_fix(finding, "see dmesg, and /proc/%u/task/%u/stack for where it waits", process->pid,
		entry->tid);
	show_now(rules, finding);
}

void check_stalled_calls(struct rules *rules, struct process *process, bool last)
{
	list_for_each(struct thread, thread, &process->threads, link) {
		struct open_call *call = thread_innermost(thread);

		/* A library's call that makes others, or polls, is not stuck. */
		if (call && thread->last_record == call->entry.record.time)
			check_call_in_progress(rules, process, call, last);
	}
}
