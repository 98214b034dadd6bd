// SPDX-License-Identifier: MIT
/*
 * connection-lost. A storage consumer has many connections to a peer, and ends them all when one
 * fails. So those that end together are gathered, and are one finding if any had work outstanding.
 */
#include <rdma/rdma_cma.h>
#include <stdlib.h>
#include <time.h>

#include "checks.h"

/* A request this old was not merely in flight when its connection was closed in order. */
#define UNANSWERED_AFTER SECOND
/* A finding waits until the teardown has been quiet for a moment, but not for long. */
#define QUIET (250 * MILLISECOND)
#define LONGEST_HOLD SECOND
/* Connections that end this long after the last are another outage. */
#define TEARDOWN_GAP (5 * SECOND)
/* How long a consumer has to disconnect a QP that has failed, which is what names the peer. */
#define DISCONNECT_WITHIN (2 * SECOND)

/* From the weakest to the strongest. */
enum sign {
	SIGN_NONE,
	SIGN_UNASKED,	     /* an initiator's connection was ended for it */
	SIGN_NO_REPLY,	     /* an initiator sent, and has received nothing since */
	SIGN_UNACKNOWLEDGED, /* a send was flushed long after it was posted */
	SIGN_GAVE_UP,	     /* the adapter's retries ran out */
};

struct symptom {
	enum sign sign;
	int status;
	uint64_t posted;
	uint64_t noticed;
	uint64_t length;
	int opcode;
};

struct outage {
	uint64_t key;
	const struct process *process; /* a module's lasts as long as the model */
	cma_connection_end_event first;
	struct symptom symptom;
	uint64_t noticed;
	uint64_t last_record;
	uint64_t connections;
	uint64_t flushed;
	struct finding *finding;
};

/* Of one QP. */
struct connection_notes {
	uint64_t outage; /* its key, once the connection has ended */
	uint64_t ended;
	struct symptom waiting; /* for a reply, since the last receive */
	struct symptom failure;
	/* These two are from before it ended: a disconnect is seen only after it has flushed. */
	struct symptom unacknowledged;
	uint64_t flushed;
};

static struct connection_notes *notes_of(const struct qp *qp)
{
	static const char key;

	return ATTACHED(struct connection_notes, &qp->object, &key);
}

static struct symptom symptom_of(enum sign sign, const struct request *request, uint64_t now)
{
	if (!request)
		return (struct symptom){ sign, .noticed = now };
	return (struct symptom){ sign,		 0, request->posted.time, now, request->length,
				 request->opcode };
}

static void add_symptom(struct outage *outage, struct symptom symptom, uint64_t now)
{
	if (symptom.sign > outage->symptom.sign ||
	    (symptom.sign == outage->symptom.sign && symptom.posted < outage->symptom.posted))
		outage->symptom = symptom;
	if (symptom.sign && !outage->noticed)
		outage->noticed = now;
}

/* These keep a command outstanding at all times, and never expect their target to disconnect. */
static bool is_block_initiator(const struct process *process)
{
	return !strcmp(process->comm, "nvme_rdma") || !strcmp(process->comm, "ib_iser") ||
	       !strcmp(process->comm, "ib_srp");
}

static bool is_initiator(const struct process *process, const cma_connection_end_event *end)
{
	return is_block_initiator(process) || record_has(&end->head, HAS_HANDLE);
}

static struct outage *outage_for(struct rules *rules, const struct qp *qp,
				 const cma_connection_end_event *end)
{
	const struct process *process = qp->object.process;
	const struct cm_id *id = process_object(process, KIND_CM_ID, end->cm_id);
	/* An initiator's connections each come from a port of their own. */
	uint64_t key = hash_mix(process->id, is_initiator(process, end) ? end->dst_addr.port : 0);

	for (size_t i = 0; i < sizeof(end->dst_addr.bytes); i++)
		key = hash_mix(key, end->dst_addr.bytes[i]);

	struct outage *outage = map_get(&rules->outages, key);

	if (outage && (!id || id->established < outage->first.head.time ||
		       (outage->noticed && !outage->finding)))
		return outage;
	/* This connection was established after that teardown. */
	outage = outage ?: allocate(sizeof(*outage));
	*outage = (struct outage){ key, process, *end };
	map_put(&rules->outages, key, outage);
	return outage;
}

static void end_connection(struct rules *rules, const struct qp *qp,
			   const cma_connection_end_event *end)
{
	const struct process *process = qp->object.process;
	struct connection_notes *notes = notes_of(qp);
	struct outage *outage = outage_for(rules, qp, end);
	bool is_unasked = record_has(&end->head, HAS_ATTRIBUTES);
	uint64_t now = end->head.time;

	notes->outage = outage->key;
	notes->ended = now;
	notes->waiting.noticed = now;
	outage->last_record = now;
	outage->connections++;
	*(outage->finding ? &outage->finding->flushed : &outage->flushed) += notes->flushed;
	add_symptom(outage, notes->failure, now);
	add_symptom(outage, notes->unacknowledged, now);
	if (is_unasked && is_block_initiator(process))
		add_symptom(outage, symptom_of(SIGN_UNASKED, NULL, now), now);
	/* A busy host loses a record now and then, but only a later one can be the reply. */
	if (is_initiator(process, end) && process->lost_at < notes->waiting.posted &&
	    (is_unasked || now >= notes->waiting.posted + UNANSWERED_AFTER))
		add_symptom(outage, notes->waiting, now);
}

/* Returns whether the completion is part of an outage, and so no other rule's business. */
static bool follow_completion(struct rules *rules, const struct step *step)
{
	const completion_event *event = (const void *)step->record;
	struct connection_notes *notes = notes_of(step->qp);
	struct outage *outage = notes->ended ? map_get(&rules->outages, notes->outage) : NULL;
	const struct request *request = step->request;
	uint64_t now = event->head.time;

	if (!event->status && event->queue == QUEUE_RECV)
		notes->waiting.sign = SIGN_NONE;
	if (event->status == IBV_WC_RETRY_EXC_ERR || event->status == IBV_WC_RNR_RETRY_EXC_ERR) {
		notes->failure = symptom_of(SIGN_GAVE_UP, request, now);
		notes->failure.status = event->status;
		if (outage)
			add_symptom(outage, notes->failure, now);
		return true;
	}
	if (event->status != IBV_WC_WR_FLUSH_ERR || qp_notes(step->qp)->cause ||
	    qp_notes(step->qp)->failure.since)
		return false;
	if (request && request->is_send && request->signaled && !notes->unacknowledged.sign &&
	    request->posted.time + UNANSWERED_AFTER <= (notes->ended ?: now))
		notes->unacknowledged =
			symptom_of(SIGN_UNACKNOWLEDGED, request, notes->ended ?: now);
	if (!outage) {
		notes->flushed++;
		return notes->failure.sign;
	}
	outage->last_record = now;
	++*(outage->finding ? &outage->finding->flushed : &outage->flushed);
	add_symptom(outage, notes->unacknowledged, now);
	return true;
}

bool follow_outages(struct rules *rules, const struct step *step)
{
	const cma_connection_end_event *end = (const void *)step->record;

	if (step->record->event == EVENT_cma_connection_end && step->process) {
		const struct qp *qp = process_object(step->process, KIND_QP, end->qp);

		/* A failure with a known cause has its own finding. */
		if (qp && !standing(qp_notes(qp)->cause))
			end_connection(rules, qp, end);
		return true;
	}
	if (!step->qp || step->qp->type != IBV_QPT_RC)
		return false;
	if (step->info->like == EVENT_completion)
		return follow_completion(rules, step);
	if (step->info->like == EVENT_ibv_post_send && step->request &&
	    request_is(step->request, WR_FILLS_RECEIVE) && !notes_of(step->qp)->waiting.sign)
		notes_of(step->qp)->waiting = symptom_of(SIGN_NO_REPLY, step->request, 0);
	return false;
}

void check_failed_connection(struct rules *rules, const struct qp *qp, bool last)
{
	struct connection_notes *notes = notes_of(qp);
	const struct cm_id *id = process_object(qp->object.process, KIND_CM_ID, qp->cm_id);
	cma_connection_end_event end = { .head.time = notes->failure.noticed };

	if (!notes->failure.sign || notes->ended ||
	    (!last && rules->model->now < notes->failure.noticed + DISCONNECT_WITHIN))
		return;
	if (id)
		end.dst_addr = id->destination;
	end_connection(rules, qp, &end);
}

static const char *the_wall_clock(uint64_t time)
{
	time_t seconds = (time_t)(time / SECOND);
	char clock[32] = "", zone[16] = "";
	struct tm local;

	if (localtime_r(&seconds, &local)) {
		strftime(clock, sizeof(clock), "%F %T", &local);
		strftime(zone, sizeof(zone), "%z", &local);
	}
	return phrase("%s.%03u %s", clock, (unsigned int)(time % SECOND / MILLISECOND), zone);
}

static const char *the_end(const struct outage *outage)
{
	const cma_connection_end_event *end = &outage->first;

	if (outage->symptom.status == IBV_WC_RETRY_EXC_ERR)
		return "by this host: its adapter got no acknowledgement, and gave up (RETRY_EXC_ERR)";
	if (outage->symptom.status == IBV_WC_RNR_RETRY_EXC_ERR)
		return "by this host: the peer had no receive posted (RNR_RETRY_EXC_ERR)";
	if (!record_has(&end->head, HAS_ATTRIBUTES))
		return "by this host, which disconnected while it waited, as it does after a timeout";
	if (end->event_type == RDMA_CM_EVENT_DISCONNECTED)
		return "by the peer, which disconnected";
	return end->event_type == RDMA_CM_EVENT_ADDR_CHANGE ?
		       "by this host: its address moved to another device (ADDR_CHANGE)" :
		       "by this host: its device was removed (DEVICE_REMOVAL)";
}

static void describe_symptom(struct finding *finding, const struct symptom *symptom)
{
	if (symptom->posted)
		add_detail(
			finding, "unanswered", "for %s: a %s of %s %s",
			the_duration(time_between(symptom->posted, symptom->noticed)),
			the_opcode(&(struct request){ .is_send = true, .opcode = symptom->opcode }),
			counted(symptom->length, "byte"),
			symptom->sign == SIGN_NO_REPLY ? "had no reply" : "was never acknowledged");
	if (symptom->sign >= SIGN_UNACKNOWLEDGED && symptom->status != IBV_WC_RNR_RETRY_EXC_ERR)
		set_fix(finding,
			"check that the peer is up, and the link for loss: rdmatop, rdmadump --flows");
	else
		set_fix(finding, "see the peer's kernel log at that time, and its storage");
}

static void report_outage(struct rules *rules, struct outage *outage)
{
	const cma_connection_end_event *end = &outage->first;
	const struct process *process = outage->process;
	struct finding *finding =
		about_place(rules, RULE_CONNECTION_LOST, process, (struct place){ 0 },
			    hash_mix(outage->key, end->head.time));

	outage->finding = finding;
	finding->flushed += outage->flushed;
	if (!is_new(finding))
		return;
	finding->time = end->head.time;
	set_message(finding, "%s lost %s to %s%s", the_text(process->comm, sizeof(process->comm)),
		    counted(outage->connections, "connection"),
		    end->dst_addr.family ? the_address(&end->dst_addr) : "a peer that is not known",
		    record_has(&end->head, HAS_HANDLE) ?
			    phrase(" (%s)", the_text(end->serves, sizeof(end->serves))) :
			    "");
	add_detail(finding, "time", "%s", the_wall_clock(end->head.time));
	add_detail(finding, "ended", "%s", the_end(outage));
	describe_symptom(finding, &outage->symptom);
	show_now(rules, finding);
}

void report_outages(struct rules *rules, bool last)
{
	uint64_t now = rules->model->now;
	struct map kept = { 0 };

	map_for_each(struct outage, outage, &rules->outages) {
		if (outage->noticed && !outage->finding &&
		    (last || now >= outage->last_record + QUIET ||
		     now >= outage->noticed + LONGEST_HOLD))
			report_outage(rules, outage);
		if (now < outage->last_record + TEARDOWN_GAP)
			map_put(&kept, outage->key, outage);
		else
			free(outage);
	}
	map_free(&rules->outages);
	rules->outages = kept;
}

void free_outages(struct rules *rules)
{
	map_for_each(struct outage, outage, &rules->outages)
		free(outage);
	map_free(&rules->outages);
}
