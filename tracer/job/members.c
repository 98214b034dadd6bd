// SPDX-License-Identifier: MIT
/* Which job each process belongs to, and when a job is judged. */
#include <stdlib.h>

#include "parts.h"

/* Ended members are kept for the verdict, so their number needs a limit. */
#define MOST_MEMBERS 65536
/* Traffic this long after an interrupt shows that the program has taken it and gone on. */
#define SURVIVAL (5 * SECOND)
#define SHORTEST_HANG (300 * MILLISECOND)

const char jobs_key;

static struct member **member_slot(const struct process *process)
{
	return ATTACHED(struct member *, process, &jobs_key);
}

void jobs_init(struct jobs *jobs, const struct model *model, job_report_function *report,
	       void *context)
{
	*jobs = (struct jobs){ model, report, context };
}

bool jobs_have_parallel(const struct jobs *jobs)
{
	list_for_each(struct job, job, &jobs->all, link) {
		if (job_is_parallel(job))
			return true;
	}
	return false;
}

/* Two jobs of one size are told apart by their ranks' parents, as far as those differ. */
static struct job *job_for(struct jobs *jobs, const struct process *process, uint32_t ppid)
{
	struct job *found = NULL;

	list_for_each(struct job, job, &jobs->all, link) {
		const struct member *last = LIST_ENTRY(job->members.last, struct member, link);
		const struct member *holder = map_get(&job->by_rank, process->rank);

		if (job->ranked != (process->rank >= 0) ||
		    (job->ranked && (job->size != process->ranks || holder)))
			continue;
		if (!found || (last && last->host == process->host && last->ppid == ppid))
			found = job;
	}
	if (found)
		return found;
	found = allocate(sizeof(*found));
	found->ranked = process->rank >= 0;
	found->size = found->ranked ? process->ranks : 0;
	list_append(&jobs->all, &found->link);
	return found;
}

static void add_member(struct jobs *jobs, const struct step *step)
{
	const process_event *event = (const void *)step->record;
	const struct process *process = step->process;

	if (process->kernel_view || jobs->member_count == MOST_MEMBERS || member_of(process))
		return;

	struct member *member = allocate(sizeof(*member));
	struct job *job = job_for(jobs, process, event->ppid);

	*member = (struct member){
		job,	     .process = process, process->host, process->pid,
		event->ppid, process->id,	 process->rank, .untraced = event->untraced,
	};
	memcpy(member->comm, process->comm, sizeof(member->comm));
	member->last_progress = event->untraced ? 0 : step->record->time;
	job->from_snapshots |= step->record->replay & REPLAY_SNAPSHOT;
	list_append(&job->members, &member->link);
	list_append(&job->running, &member->running);
	if (job->ranked)
		map_put(&job->by_rank, member->rank, member);
	*member_slot(process) = member;
	jobs->member_count++;
}

static void free_member(struct jobs *jobs, struct member *member)
{
	struct job *job = member->job;

	list_remove(&job->members, &member->link);
	map_remove(&job->by_rank, member->rank, member);
	free_routes(member);
	free_state(&member->state);
	free(member);
	jobs->member_count--;
}

/* Whether a queue is followed is sure only at its end. */
static void check_visibility(struct jobs *jobs, struct member *member, const struct qp *qp)
{
	struct device_load *device =
		qp_sends_unseen(qp) ? device_load(jobs, object_context(&qp->object)) : NULL;

	member->unseen |= qp_sends_unseen(qp);
	if (device)
		device->unseen = true;
}

static void end_qp(struct jobs *jobs, struct member *member, const struct qp *qp)
{
	check_visibility(jobs, member, qp);
	judge_qp_speed(jobs, qp);
}

static void look_at(struct jobs *jobs, struct member *member)
{
	list_for_each(struct object, object, &member->process->alive, link) {
		if (object->kind == KIND_QP)
			check_visibility(jobs, member, (const struct qp *)object);
	}
	member->unseen |= member->lossy && !member->sends;
	capture_state(member, jobs->model->now);
}

static void judge_now(struct jobs *jobs, struct job *job)
{
	list_for_each(struct member, member, &job->running, running)
		look_at(jobs, member);
	job->judged_at = job->last_progress;
	judge_stragglers(jobs, job);
	judge_hang(jobs, job);
	job->settled |= job->outcome == OUTCOME_HUNG;
}

/*
 * A hang in a recording ends when a watchdog or the scheduler kills a rank that waits. A job that
 * comes down after a request got no answer has failed instead, and the rules have said why.
 */
static bool ends_hang(const struct member *member, uint64_t now)
{
	const struct job *job = member->job;

	return job_is_parallel(job) && !job->from_snapshots &&
	       member->state.activity == ACTIVITY_DIED && is_waiting(member->state.last_activity) &&
	       job->judged_at != job->last_progress && now > job->last_progress + SHORTEST_HANG &&
	       now > job->last_failure + SURVIVAL;
}

/*
 * A helper that only looked at the devices, as wrappers and launchers do, is no member after all.
 */
static void end_member(struct jobs *jobs, struct member *member)
{
	struct job *job = member->job;
	const struct process *process = member->process;
	uint64_t now = jobs->model->now;

	if (!job->settled)
		look_at(jobs, member);
	if (!job->settled && ends_hang(member, now))
		judge_now(jobs, job);
	list_remove(&job->running, &member->running);
	member->process = NULL;
	job->has_ends |= job->from_snapshots;
	if (!member->routes.count && !member->unseen && !member->tcp.sent && !job->settled &&
	    (process->how == ENDING_EXEC || (process->how == ENDING_EXIT && !process->code))) {
		*member_slot(process) = NULL;
		free_member(jobs, member);
	}
}

static void take_interrupt(struct jobs *jobs)
{
	list_for_each(struct job, job, &jobs->all, link) {
		if (job->settled && job->last_progress < job->judged_at + SURVIVAL)
			continue;
		judge_now(jobs, job);
		job->judged_at = jobs->model->now;
		job->settled = true;
	}
}

static void take_fact(struct jobs *jobs, struct member *member, const struct step *step)
{
	const lost_event *lost = (const void *)step->record;

	if (step->record->event == EVENT_lost)
		*(lost->reason == LOSS_HISTORY ? &member->wrapped : &member->lossy) = true;
	else if (step->record->event == EVENT_port)
		device_load(jobs, process_object(step->process, KIND_CONTEXT,
						 ((const port_event *)step->record)->context));
	else if (step->record->event == EVENT_process_exit)
		end_member(jobs, member);
	else
		take_sample(member, step);
}

static void take_call(struct jobs *jobs, struct member *member, const struct step *step)
{
	const struct record *record = step->record;

	/* A job that is still setting up, or already cleaning up, does not hang. */
	if (record->phase == PHASE_RETURN && (step->info->made || step->info->gone))
		member->job->last_progress = member->last_progress = record->time;
	if (record->phase == PHASE_RETURN && step->info->classes & CLASS_MEMORY)
		time_registration(step);
	if (record->phase == PHASE_ENTER && step->info->like == EVENT_ibv_destroy_qp && step->qp)
		end_qp(jobs, member, step->qp);
}

void jobs_take_completion(struct jobs *jobs, const struct step *step)
{
	const completion_event *completion = (const void *)step->record;
	struct member *member = member_of(step->process);

	if (!member || !member->process)
		return;
	if (member->job->from_snapshots)
		count_polls(step);
	if (!step->qp)
		return;
	if (completion->status) {
		member->job->last_failure = step->record->time;
		return take_failure(jobs, step);
	}
	if (completion->queue == QUEUE_RECV)
		take_receive(member, step);
	else if (step->request && step->request->length && qp_type_is(step->qp->type, QP_RELIABLE))
		member->job->last_progress = member->last_progress = step->record->time;
	if (step->request)
		time_completion(step);
}

void jobs_step(struct jobs *jobs, const struct step *step)
{
	enum event_id like = step->info->like;

	if (step->qp && like == EVENT_ibv_post_send)
		return jobs_take_send(jobs, step->qp, step->record);
	if (like == EVENT_interrupt)
		take_interrupt(jobs);
	if (like == EVENT_port_counter)
		take_counter(jobs, step);
	if (like == EVENT_process && step->process)
		add_member(jobs, step);

	struct member *member =
		step->process && !step->is_already_known ? member_of(step->process) : NULL;

	if (!member || !member->process)
		return;
	if (like == EVENT_process_exit)
		judge_speed(jobs, step->process);
	if (like == EVENT_completion)
		jobs_take_completion(jobs, step);
	else if (step->info->classes & CLASS_FACT)
		take_fact(jobs, member, step);
	else
		take_call(jobs, member, step);
}

void jobs_finish(struct jobs *jobs)
{
	list_for_each(struct job, job, &jobs->all, link) {
		bool survived = job->outcome != OUTCOME_HUNG &&
				job->last_progress > job->judged_at + SURVIVAL;

		list_for_each(struct member, member, &job->running, running)
			judge_speed(jobs, member->process);
		if (!job->settled || survived)
			judge_now(jobs, job);
		judge_stragglers(jobs, job);
		judge_tcp(jobs, job);
	}
	judge_shared_failures(jobs);
	judge_rails(jobs);
}

void jobs_free(struct jobs *jobs)
{
	list_for_each(struct job, job, &jobs->all, link) {
		list_for_each(struct member, member, &job->members, link)
			free_member(jobs, member);
		map_free(&job->by_rank);
		free(job->verdict);
		free(job->stragglers);
		free(job);
	}
	map_for_each(struct device_load, device, &jobs->devices)
		free(device);
	map_free(&jobs->devices);
	free(jobs->counters);
	free(jobs->failures);
}
