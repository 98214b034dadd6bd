/*
 * Who waits for whom. A poller does not say what it waits for, so this is read from the traffic: a
 * member that has sent more than it usually has, by the count of what came back, waits for the
 * rest.
 */
#include <stdlib.h>

#include "parts.h"

/* A score that more than one pair of routes, or a ring, must bear out. */
#define SURELY_BEHIND 3

static bool is_peer(const struct route *route)
{
	return route->back && route->to != route->from && route->to->job == route->from->job;
}

/*
 * How sure it is that a balance stands high, from 0 to 2. If each side has been first at times, the
 * middle of its range is where steps end. If one side is always first, only time tells.
 */
static int height_of(const struct balance *balance)
{
	struct standing standing = balance_standing(balance);

	if (standing.above_usual <= 0 && standing.rests)
		return 0;
	if (standing.above_lowest - standing.below_highest >= 2)
		return 2;
	return standing.above_usual > 0 && standing.rests;
}

static int debt_of(const struct route *route)
{
	return is_peer(route) ? height_of(&route->balance) : 0;
}

static int lead_of(const struct route *route)
{
	return is_peer(route) ? height_of(&route->back->balance) : 0;
}

bool owes_answer(const struct route *route)
{
	return debt_of(route);
}

/* Its messages go one way, as in a ring. */
static bool is_stream(const struct route *route)
{
	return is_peer(route) && route->back && route->messages > 4 * route->back->messages + 2;
}

/* For a member of a ring: above 0 if input has piled up, and below if it has run out. */
static int pile_of(const struct member *member)
{
	struct standing standing = balance_standing(&member->backlog);
	int sources = 0;
	int streams = 0;

	list_for_each(struct route, route, &member->routes, link) {
		if (!is_peer(route) ||
		    route->back->last_message + member->longest_pause < member->last_message ||
		    route->back->messages < 4)
			continue;
		sources++;
		streams += is_stream(route->back);
	}
	if (!streams || (!standing.above_lowest && !standing.below_highest))
		return 0;
	if (!standing.above_lowest)
		return -1;
	/* At the end of a step it can stand one above the lowest for each source. */
	return standing.above_lowest > sources && !(standing.rests && standing.above_usual <= 0) ?
		       3 :
		       0;
}

/* What a member has yet to answer, less what it has yet to be answered. */
static int score_behind(const struct member *member)
{
	int score = pile_of(member);

	list_for_each(struct route, route, &member->routes, link)
		score += debt_of(route) - lead_of(route);
	return score;
}

static struct member *awaited_peer(const struct member *member)
{
	const struct pending_send *pending = &member->state.pending;
	const struct route *best = NULL;
	const struct route *in = NULL;
	const struct route *out = NULL;

	if (pending->text && pending->polled_for)
		return pending->to;
	list_for_each(struct route, route, &member->routes, link) {
		if (lead_of(route) &&
		    (!best || lead_of(route) > lead_of(best) ||
		     (lead_of(route) == lead_of(best) && route->last_message > best->last_message)))
			best = route;
		if (route->back && is_stream(route->back) &&
		    (!in || route->back->last_message > in->last_message))
			in = route->back;
		if (is_stream(route) && (!out || route->last_message > out->last_message))
			out = route;
	}
	if (best)
		return best->to;
	/* With input left over, it waits for room to send. */
	if (in && out && !in->awaited && pile_of(member) > 0)
		return out->to;
	return in ? in->from : NULL;
}

void find_waits(struct job *job)
{
	list_for_each(struct member, member, &job->members, link) {
		bool waits = !member->is_culprit && is_waiting(member->state.last_activity);

		member->waits_on = waits ? awaited_peer(member) : NULL;
	}
}

static uint64_t count_requests(const struct member *member)
{
	uint64_t count = 0;

	list_for_each(struct route, route, &member->routes, link)
		count += route->requests;
	return count;
}

static bool is_awaited(const struct member *member)
{
	list_for_each(struct route, route, &member->routes, link) {
		if (is_peer(route) && route->awaited)
			return true;
	}
	return false;
}

static int score_awaited(const struct member *member)
{
	return is_awaited(member);
}

static int score_owing(const struct member *member)
{
	return score_behind(member) > 0;
}

static int score_asleep(const struct member *member)
{
	return member->state.last_activity == ACTIVITY_ASLEEP;
}

static void keep_best(struct members *suspects, int (*score)(const struct member *))
{
	size_t kept = 0;
	int best = INT32_MIN;

	for (size_t i = 0; i < suspects->count; i++) {
		int own = score(suspects->items[i]);

		if (own > best) {
			best = own;
			kept = 0;
		}
		if (own == best)
			suspects->items[kept++] = suspects->items[i];
	}
	suspects->count = kept;
}

/* NCCL's proxy spins without polling while it waits for room to send, and then nobody awaits it. */
void narrow_suspects(struct members *suspects)
{
	keep_best(suspects, score_asleep);
	if (suspects->count && score_asleep(suspects->items[0]))
		return;
	keep_best(suspects, score_owing);
	keep_best(suspects, score_awaited);
}

/* Most of the others began another step after a pause, which it did not. */
static bool missed_step(struct members members, const struct member *member)
{
	size_t later = 0;

	for (size_t i = 0; i < members.count; i++)
		later += members.items[i]->last_message > member->last_message + MILLISECOND;
	return 2 * later >= members.count;
}

struct member *find_laggard(struct members members)
{
	uint64_t first_count = count_requests(members.items[0]);
	struct members suspects = { 0 };
	struct member *first = NULL;
	size_t ahead = 0;
	bool level = true;

	for (size_t i = 0; i < members.count; i++) {
		struct member *member = members.items[i];
		int score = score_behind(member);

		level &= count_requests(member) == first_count;
		ahead += score < 0;
		if (score >= SURELY_BEHIND || (score > 0 && !member->job->stragglers &&
					       missed_step(members, member) && members.count == 2))
			members_add(&suspects, member);
	}
	keep_best(&suspects, score_awaited);
	keep_best(&suspects, score_behind);
	for (size_t i = 0; i < suspects.count; i++) {
		if (!first || suspects.items[i]->last_message < first->last_message)
			first = suspects.items[i];
	}
	free(suspects.items);
	/* Ranks that have all made the same number of requests are at the same point. */
	return level || 4 * ahead < members.count ? NULL : first;
}
