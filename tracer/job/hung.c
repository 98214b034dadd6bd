// SPDX-License-Identifier: MIT
/* job-hung: whether a job stands still, and what to say of it if nobody is to blame. */
#include <stdlib.h>

#include "hang.h"

#define PATIENCE (1 * SECOND)
#define PATIENCE_AT_START (2 * SECOND)
#define FEW_SENDS 4
/* Processes that one signal kills end within this time, unless they have much memory to free. */
#define TOGETHER (20 * MILLISECOND)

bool ended_with_rest(const struct hang *hang, const struct member *member)
{
	if (member->state.activity != ACTIVITY_DIED)
		return false;
	if (hang->job->from_snapshots)
		return hang->undated;
	return hang->job->running.count && member->state.time + SURE_AFTER > hang->jobs->model->now;
}

/* Cores of a job that went on between them show messages that their senders had yet to send. */
static bool show_one_moment(struct members members)
{
	for (size_t i = 0; i < members.count; i++) {
		list_for_each(struct route, route, &members.items[i]->routes, link) {
			if (route->last_received > route->last_post + 200 * MILLISECOND &&
			    route->last_post)
				return false;
		}
	}
	return true;
}

/* A second for each MiB is slower than any link, and than Soft-RoCE in emulation. */
static bool is_in_transit(const struct pending_send *pending)
{
	uint64_t bytes = pending->bytes < 1 << 26 ? pending->bytes : 1 << 26;

	return pending->text && pending->polled_for && !pending->lacks_receive &&
	       pending->age < bytes * (SECOND >> 20);
}

static void measure_silence(struct hang *hang)
{
	const struct job *job = hang->job;
	uint64_t patience = PATIENCE;
	uint64_t sends = 0;
	bool moving = false;

	hang->quiet = UINT64_MAX;
	for (size_t i = 0; i < hang->left.count; i++) {
		const struct member *member = hang->left.items[i];

		sends += member->sends;
		moving |= member->psns_moved || is_in_transit(&member->state.pending);
		if (!member->untraced && !member->state.undated &&
		    member_quiet(member) < hang->quiet)
			hang->quiet = member_quiet(member);
	}
	if (sends < FEW_SENDS * hang->left.count)
		patience = PATIENCE_AT_START;
	if (patience < 2 * job->pauses[1])
		patience = 2 * job->pauses[1];
	if (hang->undated)
		hang->overdue = hang->waiting.count &&
				2 * hang->waiting.count >= hang->left.count &&
				show_one_moment(hang->left);
	else
		hang->overdue = hang->quiet != UINT64_MAX && hang->quiet >= patience && !moving;
}

static void start_diagnosis(struct hang *hang)
{
	hang->all = job_members(hang->job);
	hang->undated = true;
	for (size_t i = 0; i < hang->all.count; i++) {
		hang->all.items[i]->is_culprit = false;
		hang->all.items[i]->waits_on = NULL;
		hang->undated &= hang->all.items[i]->state.undated;
	}
	for (size_t i = 0; i < hang->all.count; i++) {
		struct member *member = hang->all.items[i];

		if (has_ended(member) && !ended_with_rest(hang, member))
			continue;
		members_add(&hang->left, member);
		if (is_waiting(last_activity(member)))
			members_add(&hang->waiting, member);
	}
	measure_silence(hang);
}

/* An idle job looks just like one whose first mover hangs, so this blames nobody. */
static const char *the_first_mover(const struct hang *hang)
{
	const struct member *ready = NULL;

	for (size_t i = 0; i < hang->left.count; i++) {
		const struct member *member = hang->left.items[i];

		if (member->dependency.readiness == READINESS_BLOCKED)
			continue;
		if (ready || member->dependency.readiness == READINESS_UNKNOWN)
			return "";
		ready = member;
	}
	return ready ? phrase(" Going by earlier steps, it is the turn of %s.", the_member(ready)) :
		       "";
}

static void describe_silence(struct hang *hang)
{
	struct job *job = hang->job;
	struct buf *missing = phrase_buffer();
	size_t unseen = 0;
	size_t outstanding = 0;

	for (size_t i = 0; i < hang->left.count; i++) {
		const struct member *member = hang->left.items[i];

		unseen += member->unseen || member->untraced;
		outstanding += member->state.failure ||
			       (member->state.pending.text && member->state.pending.polled_for);
	}
	job->outcome = OUTCOME_UNKNOWN;
	if (unseen) {
		finding_set(&job->verdict,
			    "Whether the job hangs is not known: not all requests of %s were seen.",
			    counted(unseen, job->ranked ? "rank" : "member"));
	} else if (buf_missing_members(missing, job)) {
		finding_set(
			&job->verdict,
			"Nothing moves, and none of these ranks stands out. The cause may be among those without a trace here: %s.",
			buf_text(missing));
	} else if (outstanding) {
		finding_set(
			&job->verdict,
			"Nothing moves, and some requests have failed or are outstanding, but no rank stands out.");
	} else {
		job->outcome = OUTCOME_QUIET;
		finding_set(
			&job->verdict,
			"Nothing has moved%s, no send is outstanding and no rank stands out, so RDMA is not at fault. %s%s",
			hang->undated ? "" : phrase(" for %s", the_duration(hang->quiet)),
			hang->waiting.count == hang->left.count ?
				"All wait for messages that nobody has sent: the job is idle, or deadlocked in its own logic." :
				"The job is idle, or busy with something else.",
			the_first_mover(hang));
	}
}

/* A launcher kills all ranks when one has died, and a killed process leaves no record. */
static const char *the_first_to_end(const struct hang *hang)
{
	struct member *first = NULL;
	uint64_t second = UINT64_MAX;

	for (size_t i = 0; i < hang->all.count; i++) {
		struct member *member = hang->all.items[i];

		if (!member->ended_at)
			return "";
		if (!first || member->ended_at < first->ended_at) {
			second = first ? first->ended_at : second;
			first = member;
		} else if (member->ended_at < second) {
			second = member->ended_at;
		}
	}
	if (!first || second == UINT64_MAX || second - first->ended_at < TOGETHER)
		return "";

	uint64_t silence = time_between(hang->job->last_progress, first->ended_at);
	const char *lead = phrase(" The first of those to end was %s, %s before any other",
				  the_member(first), the_duration(second - first->ended_at));

	if (silence >= PATIENCE && silence >= 2 * hang->job->pauses[1])
		return phrase(
			"%s. Nothing had moved for %s by then, so the job may have hung first.",
			lead, the_duration(silence));
	return phrase(
		"%s. Unless the whole job was killed, look there: at its output, and at dmesg on %s for the OOM killer.",
		lead, the_text(first->host, SIZE_MAX));
}

static void describe_health(struct hang *hang)
{
	struct job *job = hang->job;
	size_t died = 0;
	bool hidden = false;

	for (size_t i = 0; i < hang->all.count; i++) {
		died += hang->all.items[i]->state.activity == ACTIVITY_DIED;
		hidden |= hang->all.items[i]->unseen || hang->all.items[i]->untraced;
	}
	if (!hang->left.count || died == hang->all.count) {
		job->outcome = OUTCOME_ENDED;
		finding_set(
			&job->verdict, "%s",
			died ? phrase("The job has ended, with an error or a signal in %zu of the %zu processes seen.%s",
				      died, hang->all.count, the_first_to_end(hang)) :
			       "The job ran to its end.");
	} else if (hang->overdue || (hidden && hang->quiet >= SURE_AFTER)) {
		describe_silence(hang);
	} else if (hang->undated) {
		job->outcome = OUTCOME_UNKNOWN;
		finding_set(
			&job->verdict,
			"Nothing shows that the job hung. A core file does not say how long it had been quiet.");
	} else {
		job->outcome = OUTCOME_PROGRESSING;
		finding_set(
			&job->verdict, "%s",
			hang->quiet < SURE_AFTER ?
				"The job is making progress." :
				phrase("Nothing has moved for %s, which is too short to call a hang in this job.",
				       the_duration(hang->quiet)));
	}
}

void judge_hang(struct jobs *jobs, struct job *job)
{
	struct hang hang = { jobs, job };

	start_diagnosis(&hang);
	if (hang.left.count && find_culprits(&hang)) {
		job->outcome = OUTCOME_HUNG;
		finding_set(&job->verdict, "The job hangs: %s.", hang.finding.message);
		find_waits(job);
		add_waits(&hang.finding, hang.all);
		if (hang.culprits.count)
			add_stack(&hang.finding, hang.culprits.items[0]);
		add_counters(&hang.finding, jobs, hang.finding.host);
		report_finding(jobs, &hang.finding);
	} else {
		describe_health(&hang);
	}
	free(hang.all.items);
	free(hang.left.items);
	free(hang.waiting.items);
	free(hang.culprits.items);
}
