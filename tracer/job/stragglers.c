// SPDX-License-Identifier: MIT
/*
 * job-straggler. Ranks that all compute for a while look much like ranks that wait for one, so
 * there are two signs, each of which a merely early or central rank does not show:
 *
 * - Messages lie unread at one rank, and its peers take its own messages the moment they come. This
 *   is how MPI looks, where a rank polls only while it waits.
 * - The job falls silent with one rank behind, until that rank sends and the others follow. This is
 *   how NCCL looks, whose proxy thread reads everything at once.
 */
#include <stdlib.h>

#include "parts.h"

/* Shorter delays are the scheduler's and the network's. */
#define SHORTEST_DELAY (2 * MILLISECOND)
#define LEAST_LOST (300 * MILLISECOND)
#define LEAST_PERCENT 15
#define LEAST_TIMES 4
/* A starved host can hold up one rank a few times by chance, so a small loss needs more of them. */
#define SMALL_LOSS (1500 * MILLISECOND)
#define LEAST_TIMES_IF_SMALL 8
/* A loaded host delays its processes by a few time slices, and for seconds the same one. */
#define TIME_SLICES (30 * MILLISECOND)
#define LEAST_LOST_IF_SHORT (10 * SECOND)
#define TIMES_THE_OTHERS 3
#define TIMES_THE_OTHERS_IF_SHORT 16

void restart_window(struct job *job, uint64_t now)
{
	job->window_start = job->window_end = now;
	job->silence = 0;
	if (!job->has_lateness)
		return;
	job->has_lateness = false;
	list_for_each(struct member, member, &job->members, link) {
		member->lateness = (struct lateness){ 0 };
		list_for_each(struct route, route, &member->routes, link)
			route->waited = 0;
	}
}

/* By the counts since the start, it has sent what it should, and is owed a message or a few. */
static bool is_ahead(const struct member *member)
{
	return member->leads || (member->surplus < 0 && member->surplus >= -LARGEST_LEAD);
}

static int by_value(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left;
	uint64_t b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* The value at the index `position` among the sorted ones of a list of members. */
#define NTH_VALUE(list, link_name, field, position)                                  \
	({                                                                           \
		uint64_t *values_ = allocate_array((list)->count, sizeof(uint64_t)); \
		size_t count_ = 0;                                                   \
		list_for_each(struct member, each_, list, link_name)                 \
			values_[count_++] = each_->field;                            \
		qsort(values_, count_, sizeof(uint64_t), by_value);                  \
		uint64_t nth_ = values_[position];                                   \
		free(values_);                                                       \
		nth_;                                                                \
	})

/* The two longest do not count, as some rank is always the last to start and to finish. */
static void add_delay(struct delays *delays, uint64_t time)
{
	delays->time += time;
	delays->count++;
	if (time < TIME_SLICES)
		return;
	delays->long_count++;
	for (int i = 0; i < 2; i++) {
		uint64_t other = delays->longest[i];

		if (time > other) {
			delays->longest[i] = time;
			time = other;
		}
	}
	delays->steady += time;
}

static void open_silence(struct job *job, uint64_t length, uint64_t now)
{
	size_t count = job->running.count;
	uint64_t most_sent = NTH_VALUE(&job->running, running, last_send, count / 2);
	size_t ahead = 0;
	bool level = true;

	list_for_each(struct member, member, &job->running, running) {
		ahead += is_ahead(member);
		level &= !member->surplus && !member->leads && !member->wrapped;
	}
	list_for_each(struct member, member, &job->running, running) {
		struct lateness *lateness = &member->lateness;

		/*
		 * While all are level, the one that sent last longest ago has only finished first.
		 */
		lateness->is_behind = member->last_send && !level &&
				      (member->last_send + length / 8 < most_sent ||
				       (2 * ahead >= count && !is_ahead(member)));
		lateness->resumed = lateness->led = false;
	}
	job->silence = length;
	job->silence_end = now;
}

/* When computing ends, most ranks send of their own accord. After a wait, they only follow. */
static void close_silence(struct job *job)
{
	size_t leaders = 0;
	size_t followers = 0;

	list_for_each(struct member, member, &job->running, running) {
		leaders += member->lateness.led;
		followers += member->lateness.resumed && !member->lateness.led;
	}
	list_for_each(struct member, member, &job->running, running) {
		struct lateness *lateness = &member->lateness;

		if (lateness->led && lateness->is_behind && followers &&
		    2 * leaders <= job->running.count) {
			add_delay(&lateness->held, job->silence);
			job->has_lateness = true;
		}
	}
	job->silence = 0;
}

static void note_activity(struct job *job, uint64_t now)
{
	uint64_t pause = job->last_activity ? now - job->last_activity : 0;

	job->last_activity = now;
	if (!job->has_ends)
		job->window_end = now;
	if (job->silence && now > job->silence_end + SHORTEST_DELAY + job->silence / 8)
		close_silence(job);
	if (pause < SHORTEST_DELAY)
		return;
	if (pause > job->pauses[1]) {
		job->pauses[1] = pause < job->pauses[0] ? pause : job->pauses[0];
		job->pauses[0] = pause > job->pauses[0] ? pause : job->pauses[0];
	}
	if (!job->silence && !job->has_ends && job_is_parallel(job) &&
	    now - pause >= job->window_start)
		open_silence(job, pause, now);
}

void watch_send(struct member *member, struct route *route, bool takes_receive, uint64_t now)
{
	struct job *job = member->job;
	struct lateness *lateness = &member->lateness;
	struct member *to = route->to;

	note_activity(job, now);
	/*
	 * A direct queue shows it only now, but it arrived before the silence, and so held up
	 * nobody.
	 */
	if (takes_receive && route->unread < 0 && route->last_received < job->silence_end)
		lateness->is_behind = false;
	if (job->silence && !lateness->resumed) {
		lateness->resumed = true;
		lateness->led = lateness->last_input < job->silence_end;
	}
	if (!takes_receive) {
		to->lateness.last_input = now;
		return;
	}
	to->last_in = route;
	if (route->unread >= 0)
		to->lateness.unread_since = to->lateness.unread_since ?: now;
}

void watch_receive(struct member *member, uint64_t now)
{
	struct job *job = member->job;
	struct lateness *lateness = &member->lateness;
	struct route *in = member->last_in;
	uint64_t busy =
		member->last_send > member->last_receive ? member->last_send : member->last_receive;
	uint64_t unread = lateness->unread_since ? now - lateness->unread_since : 0;

	note_activity(job, now);
	if (in->last_message >= job->silence_end)
		lateness->last_input = now;
	lateness->unread_since = 0;
	if (job->has_ends || busy < job->window_start)
		return;
	if (unread >= SHORTEST_DELAY) {
		add_delay(&lateness->unread, unread);
		job->has_lateness = true;
	}
	if (now - busy >= SHORTEST_DELAY && unread < (now - busy) / 4) {
		in->waited += now - busy;
		job->has_lateness = true;
	}
}

struct delay {
	uint64_t time;
	uint32_t count;
	bool by_unread;
};

/* What the median member causes. */
struct typical {
	uint64_t steady;
	uint64_t time;
};

/* The scheduler's long delays are the tail of its many short ones, and seldom very long. */
static bool stand_alone(const struct delays *delays)
{
	return 3 * delays->long_count >= delays->count ||
	       delays->steady / (delays->long_count - 2) >= 5 * TIME_SLICES;
}

/* `most` is how long anybody is known to have waited. */
static struct delay weigh(const struct job *job, const struct delays *delays, uint64_t most,
			  struct typical typical)
{
	uint64_t window = job->window_end - job->window_start;
	uint64_t time = delays->time < most ? delays->time : most;

	if (time < LEAST_LOST || time < window / 100 * LEAST_PERCENT)
		return (struct delay){ 0 };
	if (delays->long_count >= (time < SMALL_LOSS ? LEAST_TIMES_IF_SMALL : LEAST_TIMES) &&
	    stand_alone(delays) && delays->steady >= window / 10 &&
	    delays->steady > TIMES_THE_OTHERS * typical.steady && delays->time > 2 * typical.time)
		return (struct delay){ time, delays->long_count };
	if (time >= LEAST_LOST_IF_SHORT && time >= window / 3 &&
	    time > TIMES_THE_OTHERS_IF_SHORT * typical.time)
		return (struct delay){ time, delays->count };
	return (struct delay){ 0 };
}

/* How long the peer that waited most for a member did so. */
static uint64_t time_awaited(const struct member *member)
{
	uint64_t most = 0;

	list_for_each(struct route, route, &member->routes, link)
		most = route->waited > most ? route->waited : most;
	return most;
}

static struct delay delay_of(const struct member *member, struct typical typical_unread,
			     struct typical typical_held)
{
	const struct lateness *lateness = &member->lateness;
	struct delay unread =
		weigh(member->job, &lateness->unread, time_awaited(member), typical_unread);

	unread.by_unread = true;
	return unread.time ? unread : weigh(member->job, &lateness->held, UINT64_MAX, typical_held);
}

static void report_stragglers(struct jobs *jobs, struct job *job, struct members late,
			      const struct member *worst, struct delay delay)
{
	struct finding finding = finding_against(jobs, RULE_JOB_STRAGGLER, late);
	uint64_t window = job->window_end - job->window_start;
	uint64_t percent = delay.time < window ? delay.time / (window / 100) : 100;

	finding_set(&finding.message,
		    "the others keep waiting for %s, and lose %" PRIu64 "%% of their time",
		    the_members(late), percent);
	ADD_DETAIL(&finding, "lost", "%s of %s, in %s of %s on average", the_duration(delay.time),
		   the_duration(window), counted(delay.count, "wait"),
		   the_duration(delay.time / delay.count));
	ADD_DETAIL(&finding, "evidence",
		   delay.by_unread ?
			   "messages lay unread at %s, while its peers took its own at once" :
			   "each time, %s was behind, and nothing moved until it sent",
		   the_member(worst));
	add_counters(&finding, jobs, worst->host);
	finding_set(&job->stragglers, "The others keep waiting for %s.", the_members(late));
	for (size_t i = 0; i < late.count; i++)
		late.items[i]->is_straggler = true;
	report_finding(jobs, &finding);
}

void judge_stragglers(struct jobs *jobs, struct job *job)
{
	if (job->stragglers || !job_is_parallel(job) ||
	    job->window_end - job->window_start < LEAST_LOST)
		return;

	size_t middle = (job->members.count - 1) / 2;
	struct typical typical_unread = {
		NTH_VALUE(&job->members, link, lateness.unread.steady, middle),
		NTH_VALUE(&job->members, link, lateness.unread.time, middle)
	};
	struct typical typical_held = {
		NTH_VALUE(&job->members, link, lateness.held.steady, middle),
		NTH_VALUE(&job->members, link, lateness.held.time, middle)
	};
	struct members all = job_members(job);
	struct members late = { 0 };
	const struct member *worst = NULL;
	struct delay longest = { 0 };

	for (size_t i = 0; i < all.count; i++) {
		struct delay delay = delay_of(all.items[i], typical_unread, typical_held);

		if (delay.time > longest.time) {
			longest = delay;
			worst = all.items[i];
		}
	}
	/* A rank that waits for a straggler is late for others in turn, but by less. */
	for (size_t i = 0; i < all.count && worst; i++) {
		if (delay_of(all.items[i], typical_unread, typical_held).time >=
		    longest.time / 3 * 2)
			members_add(&late, all.items[i]);
	}
	if (worst)
		report_stragglers(jobs, job, late, worst, longest);
	free(all.items);
	free(late.items);
}
