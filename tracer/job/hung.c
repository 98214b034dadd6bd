/* job-hung: whether a job stands still, and who is to blame. The surest evidence is tried first. */
#include <stdlib.h>

#include "parts.h"

/* A rank that is stopped or gone will not go on, so this much silence is enough. */
#define SURE_AFTER (300 * MILLISECOND)
#define PATIENCE (1 * SECOND)
#define PATIENCE_AT_START (2 * SECOND)
#define FEW_SENDS 4

struct trial {
	struct jobs *jobs;
	struct job *job;
	struct members all;
	struct members left; /* that had not ended, or ended only with the rest */
	struct members waiting;
	struct members accused;
	uint64_t quiet; /* how long nothing has moved, unless `undated` */
	bool undated;
	bool overdue; /* for longer than is usual in this job */
	struct finding finding;
};

static enum activity activity(const struct member *member)
{
	return member->state.last_activity;
}

static bool has_ended(const struct member *member)
{
	return member->state.ending;
}

/* A watchdog or a scheduler kills the ranks of a hung job within a moment of each other. */
static bool ended_with_rest(const struct trial *trial, const struct member *member)
{
	if (member->state.activity != ACTIVITY_DIED)
		return false;
	if (trial->job->from_snapshots)
		return trial->undated;
	return trial->job->running.count &&
	       member->state.time + SURE_AFTER > trial->jobs->model->now;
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

static void measure_silence(struct trial *trial)
{
	const struct job *job = trial->job;
	uint64_t patience = PATIENCE;
	uint64_t sends = 0;
	bool moving = false;

	trial->quiet = UINT64_MAX;
	for (size_t i = 0; i < trial->left.count; i++) {
		const struct member *member = trial->left.items[i];

		sends += member->sends;
		moving |= member->psns_moved || is_in_transit(&member->state.pending);
		if (!member->untraced && !member->state.undated &&
		    member_quiet(member) < trial->quiet)
			trial->quiet = member_quiet(member);
	}
	if (sends < FEW_SENDS * trial->left.count)
		patience = PATIENCE_AT_START;
	if (patience < 2 * job->pauses[1])
		patience = 2 * job->pauses[1];
	if (trial->undated)
		trial->overdue = trial->waiting.count &&
				 2 * trial->waiting.count >= trial->left.count &&
				 show_one_moment(trial->left);
	else
		trial->overdue = trial->quiet != UINT64_MAX && trial->quiet >= patience && !moving;
}

static void open_trial(struct trial *trial)
{
	trial->all = job_members(trial->job);
	trial->undated = true;
	for (size_t i = 0; i < trial->all.count; i++) {
		trial->all.items[i]->is_culprit = false;
		trial->all.items[i]->waits_on = NULL;
		trial->undated &= trial->all.items[i]->state.undated;
	}
	for (size_t i = 0; i < trial->all.count; i++) {
		struct member *member = trial->all.items[i];

		if (has_ended(member) && !ended_with_rest(trial, member))
			continue;
		members_add(&trial->left, member);
		if (is_waiting(activity(member)))
			members_add(&trial->waiting, member);
	}
	measure_silence(trial);
}

static const char *is_or_are(struct members members)
{
	return members.count == 1 ? "is" : "are";
}

static const char *the_silence(const struct trial *trial)
{
	return trial->undated ?
		       "the job stood still" :
		       phrase("the job has made no progress for %s", the_duration(trial->quiet));
}

/* Starts the finding, for its message and details. */
static struct finding *accuse(struct trial *trial, const char *fix)
{
	for (size_t i = 0; i < trial->accused.count; i++)
		trial->accused.items[i]->is_culprit = true;
	trial->finding = finding_against(trial->jobs, RULE_JOB_HUNG, trial->accused);
	finding_set(&trial->finding.fix, "%s", fix);
	return &trial->finding;
}

/* Whether a member has a peer that has sent to it since it last sent, and that waits. */
static bool has_unanswered_peer(const struct member *member)
{
	list_for_each(struct route, route, &member->routes, link) {
		if (route->back && route->to != member && is_waiting(activity(route->to)) &&
		    !has_ended(route->to) && route->back->last_post > member->last_send &&
		    (owes_answer(route) || route->to->state.pending.to == member))
			return true;
	}
	return false;
}

/* Without ranks, a process that waits may be a server with nothing to do. */
static bool is_missed(const struct trial *trial, const struct member *member)
{
	if (trial->job->ranked)
		return trial->waiting.count;
	return has_unanswered_peer(member) ||
	       (job_is_parallel(trial->job) && member->routes.count &&
		2 * trial->waiting.count > trial->all.count);
}

static bool try_dead(struct trial *trial)
{
	bool failures = false;

	for (size_t i = 0; i < trial->left.count; i++)
		failures |= trial->left.items[i]->state.failure != NULL;
	for (size_t i = 0; i < trial->all.count && job_is_parallel(trial->job); i++) {
		struct member *member = trial->all.items[i];

		/* A job that went on long after a death has got over it. */
		if (member->state.activity == ACTIVITY_DIED && !ended_with_rest(trial, member) &&
		    (is_missed(trial, member) || (failures && trial->job->ranked)) &&
		    member->state.time + 2 * trial->job->pauses[0] + 10 * SECOND >
			    trial->job->last_progress)
			members_add(&trial->accused, member);
	}
	if (!trial->accused.count)
		return false;

	/* The others may have given up because of the first. */
	struct member *first = trial->accused.items[0];
	size_t kept = 0;

	for (size_t i = 0; i < trial->accused.count; i++) {
		if (trial->accused.items[i]->state.time < first->state.time)
			first = trial->accused.items[i];
	}
	for (size_t i = 0; i < trial->accused.count; i++) {
		if (trial->accused.items[i] == first || !trial->accused.items[i]->state.failure)
			trial->accused.items[kept++] = trial->accused.items[i];
	}
	trial->accused.count = kept;

	struct finding *finding = accuse(
		trial,
		"find out why it ended: its own output, dmesg for the OOM killer, the scheduler's log");

	finding_set(&finding->message, "%s %s gone, and %s", the_members(trial->accused),
		    is_or_are(trial->accused), the_silence(trial));
	ADD_DETAIL(finding, "ending", "%s: %s", the_member(first),
		   strcmp(first->state.ending, "gone") ?
			   first->state.ending :
			   "it did not call exit(), so it was probably killed");
	return true;
}

static bool try_stopped(struct trial *trial)
{
	for (size_t i = 0; i < trial->left.count; i++) {
		struct member *member = trial->left.items[i];

		if (activity(member) == ACTIVITY_STOPPED && is_missed(trial, member))
			members_add(&trial->accused, member);
	}
	if (!trial->accused.count)
		return false;

	struct finding *finding = accuse(
		trial,
		phrase("let it go on with 'kill -CONT %u' on its host, or detach its debugger",
		       trial->accused.items[0]->pid));

	finding_set(&finding->message, "%s %s stopped, and %s", the_members(trial->accused),
		    is_or_are(trial->accused), the_silence(trial));
	return true;
}

/* The first failure is the cause. One that says only that the peer did not answer blames both. */
static bool try_failed(struct trial *trial)
{
	struct member *first = NULL;

	for (size_t i = 0; i < trial->left.count; i++) {
		struct member *member = trial->left.items[i];

		if (member->state.failure && is_missed(trial, member) &&
		    (!first || member->state.failed_at < first->state.failed_at))
			first = member;
	}
	if (!first)
		return false;
	members_add(&trial->accused, first);
	if (first->state.failed_peer && first->state.failed_peer != first)
		members_add(&trial->accused, first->state.failed_peer);

	struct finding *finding = accuse(
		trial,
		"fix the failure, which has its own finding; and make the program give up on an error");

	finding_set(&finding->message, "%s has %s, and %s", the_member(first),
		    first->state.failure_unread ? "an error that it has not read" :
						  "had an error completion",
		    the_silence(trial));
	ADD_DETAIL(finding, "failure", "%s", first->state.failure);
	return true;
}

static bool is_unacknowledged(const struct member *member, bool for_want_of_receive)
{
	const struct pending_send *pending = &member->state.pending;

	if (!pending->text || !pending->polled_for)
		return false;
	return for_want_of_receive ==
	       (pending->lacks_receive || (pending->may_lack_receive && pending->to &&
					   is_not_polling(activity(pending->to))));
}

/* A member at one end of all such requests is the likely cause; else both ends of the oldest are.
 */
static bool try_unacknowledged(struct trial *trial)
{
	struct member *oldest = NULL;
	size_t count = 0;
	size_t at_sender = 0;
	size_t at_receiver = 0;

	for (size_t i = 0; i < trial->left.count && job_is_parallel(trial->job); i++) {
		struct member *member = trial->left.items[i];

		if (is_unacknowledged(member, false) &&
		    (!oldest || member->state.pending.age > oldest->state.pending.age))
			oldest = member;
	}
	if (!oldest)
		return false;

	struct member *peer = oldest->state.pending.to;

	for (size_t i = 0; i < trial->left.count; i++) {
		const struct member *member = trial->left.items[i];

		if (!is_unacknowledged(member, false))
			continue;
		count++;
		at_sender += member == oldest || member->state.pending.to == oldest;
		at_receiver += member == peer || member->state.pending.to == peer;
	}
	if (!peer || at_sender >= at_receiver)
		members_add(&trial->accused, oldest);
	if (peer && peer != oldest && at_receiver >= at_sender)
		members_add(&trial->accused, peer);

	struct finding *finding = accuse(
		trial,
		"suspect the network between them, or the peer's QP: see the ports' counters, and 'ibvtrace record --wire'");

	finding_set(&finding->message, "a request from %s to %s is never acknowledged, and %s",
		    the_member(oldest), peer ? the_member(peer) : "a peer that is not traced",
		    the_silence(trial));
	ADD_DETAIL(finding, "request", "%s, posted %s earlier", oldest->state.pending.text,
		   the_duration(oldest->state.pending.age));
	if (count > 1)
		ADD_DETAIL(finding, "likewise", "requests of %s more", counted(count - 1, "rank"));
	return true;
}

static bool try_not_polling(struct trial *trial)
{
	struct members *accused = &trial->accused;

	for (size_t i = 0; i < trial->left.count; i++) {
		struct member *member = trial->left.items[i];

		if (is_not_polling(activity(member)) && is_missed(trial, member))
			members_add(accused, member);
	}
	if (2 * accused->count <= trial->left.count || find_laggard(trial->left))
		narrow_suspects(accused);
	if (!accused->count || 2 * accused->count > trial->left.count) {
		accused->count = 0;
		return false;
	}

	struct finding *finding = accuse(
		trial,
		"look at what it does instead of communicating: its stack, its I/O, its locks, its GPU");
	const struct pending_send *unread = &accused->items[0]->state.pending;

	finding_set(&finding->message, "%s no longer poll%s while the others %s, and %s",
		    the_members(*accused), accused->count == 1 ? "s" : "",
		    accused->count + trial->waiting.count == trial->left.count ? "do" : "wait",
		    the_silence(trial));
	if (unread->text)
		ADD_DETAIL(finding, "unread", "it has not polled for the result of its %s",
			   unread->text);
	return true;
}

static bool try_early_exit(struct trial *trial)
{
	for (size_t i = 0; i < trial->all.count && trial->job->ranked; i++) {
		if (trial->all.items[i]->state.activity == ACTIVITY_FINISHED)
			members_add(&trial->accused, trial->all.items[i]);
	}
	if (!trial->accused.count || trial->accused.count > trial->waiting.count ||
	    trial->waiting.count < trial->left.count) {
		trial->accused.count = 0;
		return false;
	}

	struct finding *finding = accuse(
		trial, "make every rank take part in each collective operation before it exits");

	finding_set(&finding->message, "%s exited while the others still wait, and %s",
		    the_members(trial->accused), the_silence(trial));
	return true;
}

/* Whether a peer that left no trace has failed to answer a request. */
static bool misses_peer(const struct trial *trial)
{
	for (size_t i = 0; i < trial->left.count; i++) {
		const struct member_state *state = &trial->left.items[i]->state;

		if ((state->unanswered && !state->failed_peer) ||
		    (state->pending.text && state->pending.polled_for && !state->pending.to))
			return true;
	}
	return false;
}

/* A process that has been killed leaves no snapshot. */
static bool try_missing(struct trial *trial)
{
	struct buf *ranks = phrase_buffer();
	uint64_t count = buf_missing_members(ranks, trial->job);

	if (!count || 2 * count > trial->all.count + 1 || trial->all.count < 2)
		return false;

	struct finding *finding = accuse(
		trial,
		"if it has ended, find out why: its own output, dmesg for the OOM killer, the scheduler's log; if not, give report its trace too");

	finding_set(&finding->message, "rank%s %s %s probably gone, and %s", count > 1 ? "s" : "",
		    buf_text(ranks), count > 1 ? "are" : "is", the_silence(trial));
	ADD_DETAIL(finding, "missing", "%" PRIu64 " of the job's %u ranks %s no trace here", count,
		   trial->job->size, count > 1 ? "have" : "has");
	for (uint32_t rank = 0; rank < trial->job->size; rank++) {
		if (!map_get(&trial->job->by_rank, rank))
			APPEND(finding->culprits, finding->culprit_count)->rank = rank;
	}
	return true;
}

static bool try_no_receive(struct trial *trial)
{
	for (size_t i = 0; i < trial->left.count && job_is_parallel(trial->job); i++) {
		const struct member *sender = trial->left.items[i];
		struct member *receiver = sender->state.pending.to;

		/* A receiver that is itself held up in this way only passes the trouble on. */
		if (!is_unacknowledged(sender, true) || !receiver ||
		    is_unacknowledged(receiver, true))
			continue;
		members_add(&trial->accused, receiver);

		struct finding *finding = accuse(trial, "look at why it posts no more receives");

		finding_set(&finding->message, "%s posts no receive for what %s sends, and %s",
			    the_member(receiver), the_member(sender), the_silence(trial));
		ADD_DETAIL(finding, "request", "%s", sender->state.pending.text);
		return true;
	}
	return false;
}

static bool try_laggard(struct trial *trial)
{
	bool eligible = job_is_parallel(trial->job) && trial->all.count >= trial->job->size &&
			2 * trial->waiting.count >= trial->left.count;
	struct member *laggard = eligible ? find_laggard(trial->left) : NULL;
	struct members senders = { 0 };

	if (!laggard)
		return false;
	members_add(&trial->accused, laggard);

	struct finding *finding = accuse(
		trial,
		"look at what should produce its next message: a GPU kernel that hangs, or a collective operation that differs from the others'");

	finding_set(&finding->message, "%s is the likely cause: it %s went quiet first, and %s",
		    the_member(laggard),
		    is_waiting(activity(laggard)) ? "still polls, but" : "is behind and",
		    the_silence(trial));
	for (size_t i = 0; i < trial->left.count; i++) {
		const struct route *in = map_get(&trial->left.items[i]->route_index, laggard->id);

		if (in && in->last_message > laggard->last_message)
			members_add(&senders, in->from);
	}
	ADD_DETAIL(finding, "guess",
		   "the job stopped in the middle of a step, %s after its last message%s",
		   the_duration(time_between(laggard->last_message, trial->job->last_activity)),
		   senders.count ? phrase("; %s kept sending to it", the_members(senders)) : "");
	free(senders.items);
	return true;
}

static bool find_culprits(struct trial *trial)
{
	bool silent = trial->undated ? trial->overdue :
				       trial->quiet != UINT64_MAX && trial->quiet >= SURE_AFTER;

	/* A job whose requests cannot be seen may be making progress all the time. */
	for (size_t i = 0; i < trial->left.count; i++) {
		if (trial->left.items[i]->unseen)
			return false;
	}
	if (silent && (try_dead(trial) || try_stopped(trial)))
		return true;
	return trial->overdue &&
	       ((misses_peer(trial) && try_missing(trial)) || try_failed(trial) ||
		try_unacknowledged(trial) || try_not_polling(trial) ||
		(2 * trial->waiting.count >= trial->left.count && try_missing(trial)) ||
		try_early_exit(trial) || try_no_receive(trial) || try_laggard(trial));
}

static void acquit(struct trial *trial)
{
	struct job *job = trial->job;
	struct buf *missing = phrase_buffer();
	size_t unseen = 0;
	size_t outstanding = 0;

	for (size_t i = 0; i < trial->left.count; i++) {
		const struct member *member = trial->left.items[i];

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
			"Nothing has moved%s, no send is outstanding and no rank stands out, so RDMA is not at fault. %s",
			trial->undated ? "" : phrase(" for %s", the_duration(trial->quiet)),
			trial->waiting.count == trial->left.count ?
				"All wait for messages that nobody has sent: the job is idle, or deadlocked in its own logic." :
				"The job is idle, or busy with something else.");
	}
}

static void describe_health(struct trial *trial)
{
	struct job *job = trial->job;
	size_t died = 0;
	bool hidden = false;

	for (size_t i = 0; i < trial->all.count; i++) {
		died += trial->all.items[i]->state.activity == ACTIVITY_DIED;
		hidden |= trial->all.items[i]->unseen || trial->all.items[i]->untraced;
	}
	if (!trial->left.count || died == trial->all.count) {
		job->outcome = OUTCOME_ENDED;
		finding_set(&job->verdict, "%s",
			    died ? phrase("The job has ended, and %zu of its %zu processes failed.",
					  died, trial->all.count) :
				   "The job ran to its end.");
	} else if (trial->overdue || (hidden && trial->quiet >= SURE_AFTER)) {
		acquit(trial);
	} else if (trial->undated) {
		job->outcome = OUTCOME_UNKNOWN;
		finding_set(
			&job->verdict,
			"Nothing shows that the job hung. A core file does not say how long it had been quiet.");
	} else {
		job->outcome = OUTCOME_PROGRESSING;
		finding_set(
			&job->verdict, "%s",
			trial->quiet < SURE_AFTER ?
				"The job is making progress." :
				phrase("Nothing has moved for %s, which is too short to call a hang in this job.",
				       the_duration(trial->quiet)));
	}
}

void judge_hang(struct jobs *jobs, struct job *job)
{
	struct trial trial = { jobs, job };

	open_trial(&trial);
	if (trial.left.count && find_culprits(&trial)) {
		job->outcome = OUTCOME_HUNG;
		finding_set(&job->verdict, "The job hangs: %s.", trial.finding.message);
		find_waits(job);
		add_waits(&trial.finding, trial.all);
		if (trial.accused.count)
			add_stack(&trial.finding, trial.accused.items[0]);
		add_counters(&trial.finding, jobs, trial.finding.host);
		report_finding(jobs, &trial.finding);
	} else {
		describe_health(&trial);
	}
	free(trial.all.items);
	free(trial.left.items);
	free(trial.waiting.items);
	free(trial.accused.items);
}
