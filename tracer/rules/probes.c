// SPDX-License-Identifier: MIT
/*
 * Libraries probe with calls that they expect to fail. Such a failure is a note, and is held until
 * the process has either survived it or given up over it, which makes it an error.
 */
#include <rdma/rdma_cma.h>
#include <signal.h>

#include "checks.h"
#include "injected.h"

#define PROBE_HOLD (2 * SECOND)

/* What a process has achieved, and when it last did. */
struct progress {
	uint64_t created_at;
	uint64_t ready_at;  /* it brought a QP to RTR or RTS, or established a connection */
	bool connected;	    /* through rdma_cm */
	bool judged;	    /* it has ended, and the model may free it */
	struct list probes; /* of struct finding_life */
};

static struct progress *progress_of(const struct process *process)
{
	static const char key;

	return ATTACHED(struct progress, process, &key);
}

void mark_as_probe(struct finding *finding, const struct process *process, enum event_id cured_by,
		   bool unsupported)
{
	struct probe *probe = &life_of(finding)->probe;

	set_severity(finding, SEVERITY_NOTE);
	if (finding->severity != SEVERITY_NOTE || life_of(finding)->process_id != process->id ||
	    progress_of(process)->judged)
		return;
	if (!probe->process)
		list_append(&progress_of(process)->probes, &probe->link);
	probe->process = process;
	probe->cured_by = cured_by;
	probe->failed_at = process->model->now;
	probe->amid_traffic = process->last_traffic;
	probe->unsupported = unsupported || finding->rule == RULE_NO_DEVICE;
}

void forget_probe(struct finding *finding)
{
	struct probe *probe = &life_of(finding)->probe;

	if (probe->process)
		list_remove(&progress_of(probe->process)->probes, &probe->link);
	probe->process = NULL;
}

void hold_probe(struct rules *rules, struct finding *finding)
{
	hold_for(rules, finding, PROBE_HOLD);
}

static bool makes_ready(const struct step *step, struct progress *progress)
{
	const rdma_get_cm_event_event *cm = (const void *)step->record;
	const ibv_modify_qp_event *modify = (const void *)step->record;

	if (step->info->like == EVENT_rdma_get_cm_event) {
		bool established = cm->event_type == RDMA_CM_EVENT_ESTABLISHED ||
				   cm->event_type == RDMA_CM_EVENT_CONNECT_RESPONSE;

		progress->connected |= established;
		return established;
	}
	/* librdmacm moves a datagram QP to RTS as it creates it, and may still be refused. */
	return step->info->like == EVENT_ibv_modify_qp && !step->record->depth &&
	       record_has(step->record, IBV_QP_STATE) &&
	       (modify->qp_state == IBV_QPS_RTR || modify->qp_state == IBV_QPS_RTS);
}

void note_progress(const struct step *step)
{
	struct progress *progress = progress_of(step->process);
	bool ready = makes_ready(step, progress);

	if (ready)
		progress->ready_at = step->record->time;
	if (step->info->made && !(step->info->classes & CLASS_ADOPTED))
		progress->created_at = step->record->time;
	/* Only an established connection makes up for the failure that an event reported. */
	if (step->info->like == EVENT_rdma_get_cm_event && !ready)
		return;
	list_for_each(struct finding_life, life, &progress->probes, probe.link) {
		if (life->probe.cured_by == step->info->like)
			life->probe.cured_by = 0;
	}
}

/* Other threads keep their traffic going for a moment while the one that failed gives up. */
static bool has_moved_data(const struct finding_life *life)
{
	const struct probe *probe = &life->probe;
	const struct process *process = probe->process;
	bool own = !probe->amid_traffic || process->last_traffic_tid == life->finding.tid;

	return process->last_traffic > probe->failed_at + (own ? 0 : SECOND);
}

static bool is_survived(const struct finding_life *life)
{
	const struct probe *probe = &life->probe;
	const struct progress *progress = progress_of(probe->process);

	if (!probe->cured_by)
		return true;
	/* A client prepares a QP for each attempt, and a refusal is about the connection. */
	if (life->finding.rule == RULE_CM_REJECTED)
		return has_moved_data(life);
	return progress->ready_at > probe->failed_at || has_moved_data(life) ||
	       (probe->unsupported && progress->created_at > probe->failed_at);
}

bool probe_is_undecided(struct finding *finding)
{
	const struct finding_life *life = life_of(finding);

	if (!life->probe.process)
		return false;
	finding->is_probe = is_survived(life);
	/* Whoever waits for a client that keeps trying wants to know why. */
	return !finding->is_probe && life->probe.cured_by != EVENT_rdma_get_cm_event;
}

/* Being told to stop is no failure of the program's. */
static bool ended_in_failure(const struct process *process)
{
	int code = process->code;

	if (process->how == ENDING_SIGNAL)
		return code != SIGINT && code != SIGTERM && code != SIGKILL && code != SIGHUP &&
		       code != SIGPIPE;
	return process->how == ENDING_EXIT && code;
}

static bool may_have_given_up(const struct finding_life *life)
{
	const struct process *process = life->probe.process;
	/* A client tries again until its server is up. One that never got through has failed. */
	bool refused_for_good = life->finding.rule == RULE_CM_REJECTED &&
				!life->probe.is_an_answer && !progress_of(process)->connected &&
				process->how != ENDING_RUNNING;
	/* The success that made up for it may be among what is lost. */
	bool doubtful = process->calls_lost ||
			(process->history_lost && process->last_call > life->finding.time + SECOND);

	return life->state != FINDING_WITHDRAWN && life->finding.severity == SEVERITY_NOTE &&
	       !is_survived(life) && !doubtful && !has_injected_failure(process) &&
	       (ended_in_failure(process) || refused_for_good);
}

void judge_probes(struct rules *rules, const struct process *process)
{
	struct progress *progress = progress_of(process);
	uint64_t since = 0;

	progress->judged = true;
	/* If it failed again after the last thing that it created, it had got over the rest. */
	list_for_each(struct finding_life, life, &progress->probes, probe.link) {
		if (may_have_given_up(life) && life->probe.failed_at > progress->created_at)
			since = progress->created_at;
	}
	list_for_each(struct finding_life, life, &progress->probes, probe.link) {
		bool went_on = life->probe.failed_at < progress->created_at;

		if (may_have_given_up(life) && life->probe.failed_at > since)
			escalate(rules, &life->finding,
				 phrase("the process then %s%s",
					process->how == ENDING_SIGNAL ? "was " : "",
					the_ending(process)));
		else if (life->state == FINDING_HELD && life->finding.severity == SEVERITY_NOTE)
			life->finding.is_probe = is_survived(life) ||
						 (went_on && (since || !ended_in_failure(process)));
		forget_probe(&life->finding);
	}
}
