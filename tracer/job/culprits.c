// SPDX-License-Identifier: MIT
/* Who is to blame for a job that stands still. The surest evidence is tried first. */
#include <stdlib.h>

#include "hang.h"

static const char *is_or_are(struct members members)
{
	return members.count == 1 ? "is" : "are";
}

static const char *the_silence(const struct hang *hang)
{
	return hang->undated ?
		       "the job stood still" :
		       phrase("the job has made no progress for %s", the_duration(hang->quiet));
}

/* Starts the finding, for its message and details. */
static struct finding *blame(struct hang *hang, const char *fix)
{
	for (size_t i = 0; i < hang->culprits.count; i++)
		hang->culprits.items[i]->is_culprit = true;
	hang->finding = finding_against(hang->jobs, RULE_JOB_HUNG, hang->culprits);
	finding_set(&hang->finding.fix, "%s", fix);
	return &hang->finding;
}

/* Whether a member has a peer that has sent to it since it last sent, and that waits. */
static bool has_unanswered_peer(const struct member *member)
{
	list_for_each(struct route, route, &member->routes, link) {
		if (route->back && route->to != member && is_waiting(last_activity(route->to)) &&
		    !has_ended(route->to) && route->back->last_post > member->last_send &&
		    ((member->last_in == route->back && member->lateness.unread_since) ||
		     route->to->state.pending.to == member))
			return true;
	}
	return false;
}

/* Pairs of processes without ranks are no job, however many pairs run at once. */
static bool is_in_group(const struct member *member)
{
	size_t peers = 0;

	list_for_each(struct route, route, &member->routes, link)
		peers += route->to && route->to != member;
	return member->job->ranked || peers > 1;
}

/* Without ranks, a process that waits may be a server with nothing to do. */
static bool is_missed(const struct hang *hang, const struct member *member)
{
	if (hang->job->ranked)
		return hang->waiting.count;
	return has_unanswered_peer(member) ||
	       (is_in_group(member) && 2 * hang->waiting.count > hang->all.count);
}

static bool try_dead(struct hang *hang)
{
	bool failures = false;

	for (size_t i = 0; i < hang->left.count; i++)
		failures |= hang->left.items[i]->state.failure != NULL;
	for (size_t i = 0; i < hang->all.count && job_is_parallel(hang->job); i++) {
		struct member *member = hang->all.items[i];

		/* A job that went on long after a death has got over it. */
		if (member->state.activity == ACTIVITY_DIED && is_in_group(member) &&
		    !ended_with_rest(hang, member) &&
		    (is_missed(hang, member) || (failures && hang->job->ranked)) &&
		    member->state.time + 2 * hang->job->pauses[0] + 10 * SECOND >
			    hang->job->last_progress)
			members_add(&hang->culprits, member);
	}
	if (!hang->culprits.count)
		return false;

	/* The others may have given up because of the first. */
	struct member *first = hang->culprits.items[0];
	size_t kept = 0;

	for (size_t i = 0; i < hang->culprits.count; i++) {
		if (hang->culprits.items[i]->state.time < first->state.time)
			first = hang->culprits.items[i];
	}
	for (size_t i = 0; i < hang->culprits.count; i++) {
		if (hang->culprits.items[i] == first || !hang->culprits.items[i]->state.failure)
			hang->culprits.items[kept++] = hang->culprits.items[i];
	}
	hang->culprits.count = kept;

	struct finding *finding = blame(
		hang,
		"find out why it ended: its own output, dmesg for the OOM killer, the scheduler's log");

	finding_set(&finding->message, "%s %s gone, and %s", the_members(hang->culprits),
		    is_or_are(hang->culprits), the_silence(hang));
	ADD_DETAIL(finding, "ending", "%s: %s", the_member(first),
		   strcmp(first->state.ending, "gone") ?
			   first->state.ending :
			   "it did not call exit(), so it was probably killed");
	return true;
}

static bool try_stopped(struct hang *hang)
{
	for (size_t i = 0; i < hang->left.count; i++) {
		struct member *member = hang->left.items[i];

		if (last_activity(member) == ACTIVITY_STOPPED && is_missed(hang, member))
			members_add(&hang->culprits, member);
	}
	if (!hang->culprits.count)
		return false;

	struct finding *finding = blame(
		hang,
		phrase("let it go on with 'kill -CONT %u' on its host, or detach its debugger",
		       hang->culprits.items[0]->pid));

	finding_set(&finding->message, "%s %s stopped, and %s", the_members(hang->culprits),
		    is_or_are(hang->culprits), the_silence(hang));
	return true;
}

/* The first failure is the cause. One that says only that the peer did not answer blames both. */
static bool try_failed(struct hang *hang)
{
	struct member *first = NULL;

	for (size_t i = 0; i < hang->left.count; i++) {
		struct member *member = hang->left.items[i];

		if (member->state.failure && is_in_group(member) && is_missed(hang, member) &&
		    (!first || member->state.failed_at < first->state.failed_at))
			first = member;
	}
	if (!first)
		return false;
	members_add(&hang->culprits, first);
	if (first->state.failed_peer && first->state.failed_peer != first)
		members_add(&hang->culprits, first->state.failed_peer);

	struct finding *finding = blame(
		hang,
		"fix the failure, which has its own finding; and make the program give up on an error");

	finding_set(&finding->message, "%s has %s, and %s", the_member(first),
		    first->state.failure_unread ? "an error that it has not read" :
						  "had an error completion",
		    the_silence(hang));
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
					   is_not_polling(last_activity(pending->to))));
}

/*
 * A member at one end of all such requests is the likely cause; else both ends of the oldest are.
 */
static bool try_unacknowledged(struct hang *hang)
{
	struct member *oldest = NULL;
	size_t count = 0;
	size_t at_sender = 0;
	size_t at_receiver = 0;

	for (size_t i = 0; i < hang->left.count && job_is_parallel(hang->job); i++) {
		struct member *member = hang->left.items[i];

		if (is_unacknowledged(member, false) && is_in_group(member) &&
		    (!oldest || member->state.pending.age > oldest->state.pending.age))
			oldest = member;
	}
	if (!oldest)
		return false;

	struct member *peer = oldest->state.pending.to;

	for (size_t i = 0; i < hang->left.count; i++) {
		const struct member *member = hang->left.items[i];

		if (!is_unacknowledged(member, false))
			continue;
		count++;
		at_sender += member == oldest || member->state.pending.to == oldest;
		at_receiver += member == peer || member->state.pending.to == peer;
	}
	if (!peer || at_sender >= at_receiver)
		members_add(&hang->culprits, oldest);
	if (peer && peer != oldest && at_receiver >= at_sender)
		members_add(&hang->culprits, peer);

	struct finding *finding = blame(
		hang,
		"suspect the network between them, or the peer's QP: see the ports' counters, and 'ibvtrace record --wire'");

	finding_set(&finding->message, "a request from %s to %s is never acknowledged, and %s",
		    the_member(oldest), peer ? the_member(peer) : "a peer that is not traced",
		    the_silence(hang));
	ADD_DETAIL(finding, "request", "%s, posted %s earlier", oldest->state.pending.text,
		   the_duration(oldest->state.pending.age));
	if (count > 1)
		ADD_DETAIL(finding, "likewise", "requests of %s more", counted(count - 1, "rank"));
	return true;
}

static bool try_not_polling(struct hang *hang)
{
	struct members *culprits = &hang->culprits;

	for (size_t i = 0; i < hang->left.count; i++) {
		struct member *member = hang->left.items[i];

		if (is_not_polling(last_activity(member)) && is_in_group(member) &&
		    is_missed(hang, member))
			members_add(culprits, member);
	}
	if (2 * culprits->count <= hang->left.count || hang->laggard)
		narrow_suspects(culprits);
	if (!culprits->count || 2 * culprits->count > hang->left.count) {
		culprits->count = 0;
		return false;
	}

	struct finding *finding = blame(
		hang,
		"look at what it does instead of communicating: its stack, its I/O, its locks, its GPU");
	const struct pending_send *unread = &culprits->items[0]->state.pending;

	finding_set(&finding->message, "%s no longer poll%s while the others %s, and %s",
		    the_members(*culprits), culprits->count == 1 ? "s" : "",
		    culprits->count + hang->waiting.count == hang->left.count ? "do" : "wait",
		    the_silence(hang));
	if (unread->text)
		ADD_DETAIL(finding, "unread", "it has not polled for the result of its %s",
			   unread->text);
	return true;
}

static bool try_early_exit(struct hang *hang)
{
	for (size_t i = 0; i < hang->all.count && hang->job->ranked; i++) {
		if (hang->all.items[i]->state.activity == ACTIVITY_FINISHED)
			members_add(&hang->culprits, hang->all.items[i]);
	}
	if (!hang->culprits.count || hang->culprits.count > hang->waiting.count ||
	    hang->waiting.count < hang->left.count) {
		hang->culprits.count = 0;
		return false;
	}

	struct finding *finding = blame(
		hang, "make every rank take part in each collective operation before it exits");

	finding_set(&finding->message, "%s exited while the others still wait, and %s",
		    the_members(hang->culprits), the_silence(hang));
	return true;
}

/* Whether a peer that left no trace has failed to answer a request. */
static bool misses_peer(const struct hang *hang)
{
	for (size_t i = 0; i < hang->left.count; i++) {
		const struct member_state *state = &hang->left.items[i]->state;

		if ((state->unanswered && !state->failed_peer) ||
		    (state->pending.text && state->pending.polled_for && !state->pending.to))
			return true;
	}
	return false;
}

/* A process that has been killed leaves no snapshot. */
static bool try_missing(struct hang *hang)
{
	struct buf *ranks = phrase_buffer();
	uint64_t count = buf_missing_members(ranks, hang->job);

	if (!count || 2 * count > hang->all.count + 1 || hang->all.count < 2)
		return false;

	struct finding *finding = blame(
		hang,
		"if it has ended, find out why: its own output, dmesg for the OOM killer, the scheduler's log; if not, give report its trace too");

	finding_set(&finding->message, "rank%s %s %s probably gone, and %s", count > 1 ? "s" : "",
		    buf_text(ranks), count > 1 ? "are" : "is", the_silence(hang));
	ADD_DETAIL(finding, "missing", "%" PRIu64 " of the job's %u ranks %s no trace here", count,
		   hang->job->size, count > 1 ? "have" : "has");
	for (uint32_t rank = 0; rank < hang->job->size; rank++) {
		if (!map_get(&hang->job->by_rank, rank))
			APPEND(finding->culprits, finding->culprit_count)->rank = rank;
	}
	return true;
}

static bool try_no_receive(struct hang *hang)
{
	for (size_t i = 0; i < hang->left.count && job_is_parallel(hang->job); i++) {
		const struct member *sender = hang->left.items[i];
		struct member *receiver = sender->state.pending.to;

		/* A receiver that is itself held up in this way only passes the trouble on. */
		if (!is_in_group(sender) || !is_unacknowledged(sender, true) || !receiver ||
		    is_unacknowledged(receiver, true))
			continue;
		members_add(&hang->culprits, receiver);

		struct finding *finding = blame(hang, "look at why it posts no more receives");

		finding_set(&finding->message, "%s posts no receive for what %s sends, and %s",
			    the_member(receiver), the_member(sender), the_silence(hang));
		ADD_DETAIL(finding, "request", "%s", sender->state.pending.text);
		return true;
	}
	return false;
}

static bool try_laggard(struct hang *hang)
{
	bool eligible = job_is_parallel(hang->job) && hang->all.count >= hang->job->size &&
			2 * hang->waiting.count >= hang->left.count;
	struct member *laggard = eligible ? hang->laggard : NULL;
	struct members senders = { 0 };

	if (!laggard || !is_in_group(laggard))
		return false;
	members_add(&hang->culprits, laggard);

	struct finding *finding = blame(
		hang,
		"look at what should produce its next message: a GPU kernel that hangs, or a collective operation that differs from the others'");

	finding_set(&finding->message, "%s is the likely cause: it %s went quiet first, and %s",
		    the_member(laggard),
		    is_waiting(last_activity(laggard)) ? "still polls, but" : "is behind and",
		    the_silence(hang));
	for (size_t i = 0; i < hang->left.count; i++) {
		const struct route *in = map_get(&hang->left.items[i]->route_index, laggard->id);

		if (in && in->last_message > laggard->last_message)
			members_add(&senders, in->from);
	}
	ADD_DETAIL(finding, "guess",
		   "the job stopped in the middle of a step, %s after its last message%s",
		   the_duration(time_between(laggard->last_message, hang->job->last_activity)),
		   senders.count ? phrase("; %s kept sending to it", the_members(senders)) : "");
	free(senders.items);
	return true;
}

bool find_culprits(struct hang *hang)
{
	bool silent = hang->undated ? hang->overdue :
				      hang->quiet != UINT64_MAX && hang->quiet >= SURE_AFTER;

	/* A job whose requests cannot be seen may be making progress all the time. */
	for (size_t i = 0; i < hang->left.count; i++) {
		if (hang->left.items[i]->unseen)
			return false;
	}
	if (silent)
		hang->laggard = find_laggard(hang->left);
	if (silent && (try_dead(hang) || try_stopped(hang)))
		return true;
	return hang->overdue &&
	       ((misses_peer(hang) && try_missing(hang)) || try_failed(hang) ||
		try_unacknowledged(hang) || try_not_polling(hang) ||
		(2 * hang->waiting.count >= hang->left.count && try_missing(hang)) ||
		try_early_exit(hang) || try_no_receive(hang) || try_laggard(hang));
}
