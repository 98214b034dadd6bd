// SPDX-License-Identifier: MIT
/* Who waits for whom, and who is at the end of those chains. */
#include <stdlib.h>

#include "parts.h"

static struct member *peer_with_id(const struct member *member, uint32_t id)
{
	const struct route *route = id ? map_get(&member->route_index, id) : NULL;

	return route ? route->to : NULL;
}

static void learn_dependencies(struct members members, bool by_length)
{
	for (size_t i = 0; i < members.count; i++) {
		struct member *member = members.items[i];

		member->dependency = find_dependency(&member->log, by_length);
		member->is_awaited = false;
	}
	for (size_t i = 0; i < members.count; i++) {
		struct member *member = members.items[i];
		struct member *awaited = peer_with_id(member, member->dependency.awaited);

		if (awaited)
			awaited->is_awaited = true;
	}
}

static bool has_receives_waiting(const struct member *member)
{
	list_for_each(struct route, route, &member->routes, link) {
		if (route->awaited && route->to != member)
			return true;
	}
	return false;
}

static int score_receives_waiting(const struct member *member)
{
	return has_receives_waiting(member);
}

static int score_awaited(const struct member *member)
{
	return member->is_awaited + has_receives_waiting(member);
}

static int score_unblocked(const struct member *member)
{
	return member->dependency.readiness != READINESS_BLOCKED;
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

static uint64_t count_requests(const struct member *member)
{
	uint64_t count = 0;

	list_for_each(struct route, route, &member->routes, link)
		count += route->requests;
	return count;
}

/* Ranks that have all made the same number of requests are at the same point. */
static bool are_level(struct members members)
{
	for (size_t i = 1; i < members.count; i++) {
		if (count_requests(members.items[i]) != count_requests(members.items[0]))
			return false;
	}
	return true;
}

/* Whether others have begun a step without it, which they do not if it is the one to begin each. */
static bool is_overtaken(struct members members, const struct member *member)
{
	for (size_t i = 0; i < members.count; i++) {
		if (members.items[i]->dependency.starts_steps &&
		    members.items[i]->last_pause > member->last_message &&
		    members.items[i]->last_pause > member->last_receive)
			return true;
	}
	return member->dependency.has_surplus;
}

/*
 * Between two steps many members are ready, or else the one that always begins a step is. Those
 * before a laggard in a ring can look ready too, if they have never had to wait for room to send.
 */
static struct member *only_ready_member(struct members members)
{
	struct members ready = { 0 };
	struct member *found = NULL;
	size_t blocked = 0;

	for (size_t i = 0; i < members.count; i++) {
		blocked += members.items[i]->dependency.readiness == READINESS_BLOCKED;
		if (members.items[i]->dependency.readiness == READINESS_READY)
			members_add(&ready, members.items[i]);
	}
	keep_best(&ready, score_receives_waiting);
	if (ready.count == 1 && 2 * blocked >= members.count)
		found = ready.items[0];
	free(ready.items);
	return found;
}

struct member *find_laggard(struct members members)
{
	struct member *laggard = NULL;

	for (int by_length = 1; by_length >= 0 && !laggard; by_length--) {
		learn_dependencies(members, by_length);
		laggard = only_ready_member(members);
	}
	return laggard && is_overtaken(members, laggard) && !are_level(members) ? laggard : NULL;
}

/* NCCL's proxy spins without polling while it waits for room to send, and then nobody awaits it. */
void narrow_suspects(struct members *suspects)
{
	keep_best(suspects, score_asleep);
	keep_best(suspects, score_unblocked);
	keep_best(suspects, score_awaited);
}

/* Failing all else, it waits for the peer that it last sent to, if that has been silent since. */
static struct member *awaited_peer(const struct member *member)
{
	const struct pending_send *pending = &member->state.pending;
	struct member *awaited = peer_with_id(member, member->dependency.awaited);

	if (pending->text && pending->polled_for)
		return pending->to;
	list_for_each(struct route, route, &member->routes, link) {
		if (!awaited && route->to && route->last_message == member->last_message &&
		    route->to->last_message < route->last_message)
			awaited = route->to;
	}
	return awaited;
}

void find_waits(struct job *job)
{
	list_for_each(struct member, member, &job->members, link) {
		bool waits = !member->is_culprit && is_waiting(member->state.last_activity);

		member->waits_on = waits ? awaited_peer(member) : NULL;
	}
}
