// SPDX-License-Identifier: MIT
/* The parts that findings about a job have in common. */
#include <stdlib.h>

#include "parts.h"
#include "symbols.h"

#define LEVELS_SHOWN 3
#define FRAMES_SHOWN 6
#define COUNTERS_SHOWN 2
#define PLACES_SHOWN 3

struct finding finding_against(const struct jobs *jobs, enum rule rule, struct members culprits)
{
	struct finding finding =
		finding_of_rule(rule, jobs->model->now, jobs->model->first_host, 0);

	for (size_t i = 0; i < culprits.count; i++) {
		const struct member *member = culprits.items[i];

		if (!i) {
			finding.host = member->host;
			finding.pid = member->pid;
		}
		*APPEND(finding.culprits, finding.culprit_count) =
			(struct culprit){ member->host, member->pid, member->rank };
		if (i < PLACES_SHOWN)
			finding_set(&finding.where, "%s%spid %u (%s%s) on %s", finding.where ?: "",
				    i ? "; " : "", member->pid, the_text(member->comm, SIZE_MAX),
				    member->rank >= 0 ? phrase(", %s", the_member(member)) : "",
				    the_text(member->host, SIZE_MAX));
	}
	if (culprits.count > PLACES_SHOWN)
		finding_set(&finding.where, "%s; and %zu more", finding.where,
			    culprits.count - PLACES_SHOWN);
	return finding;
}

void report_finding(const struct jobs *jobs, struct finding *finding)
{
	jobs->report(jobs->context, finding, false);
	finding_clear(finding);
}

/* Those that wait for a member at one distance from the culprits, which `reached` has. */
static struct members next_level(struct members members, struct map *reached)
{
	struct members level = { 0 };

	for (size_t i = 0; i < members.count; i++) {
		struct member *member = members.items[i];

		if (member->waits_on && !map_get(reached, member->id) &&
		    (member->waits_on->is_culprit || map_get(reached, member->waits_on->id)))
			members_add(&level, member);
	}
	for (size_t i = 0; i < level.count; i++)
		map_put(reached, level.items[i]->id, level.items[i]);
	return level;
}

void add_waits(struct finding *finding, struct members members)
{
	struct members rest = { 0 };
	struct map reached = { 0 };
	struct buf text = { 0 };

	for (int distance = 0; distance < LEVELS_SHOWN; distance++) {
		struct members level = next_level(members, &reached);

		if (level.count && !distance)
			buf_printf(&text, "%s for %s", the_members(level),
				   finding->culprit_count > 1 ?
					   "them" :
					   the_member(level.items[0]->waits_on));
		else if (level.count)
			buf_printf(&text, ", %s for %s", the_members(level),
				   level.count == 1 ? the_member(level.items[0]->waits_on) :
						      "those");
		free(level.items);
	}
	for (size_t i = 0; i < members.count; i++) {
		struct member *member = members.items[i];

		if (!member->is_culprit && is_waiting(member->state.last_activity) &&
		    !map_get(&reached, member->id))
			members_add(&rest, member);
	}
	if (rest.count)
		buf_printf(&text, "%s%s", text.length ? ", and then " : "", the_members(rest));
	if (text.length)
		ADD_DETAIL(finding, "waiting", "%s", buf_text(&text));
	free(rest.items);
	map_free(&reached);
	buf_free(&text);
}

static const char *the_frame(const struct call_site *site)
{
	struct buf *out = phrase_buffer();

	buf_call_site(out, site);
	return buf_text(out);
}

/*
 * Of neighbouring frames in somebody else's library, the outermost says the most. Of Python
 * packages the innermost is shown too, since it names the operation.
 */
static bool is_inner_detail(struct frames frames, size_t i)
{
	const struct call_site *site = frames.at[i];

	if (i + 1 == frames.count)
		return false;

	const struct call_site *caller = frames.at[i + 1];

	if (is_python_frame(site))
		return i && is_python_frame(frames.at[i - 1]) && is_python_library(site->file) &&
		       is_python_frame(caller) && is_python_library(caller->file);
	return site->module && caller->module && !strcmp(site->module, caller->module) &&
	       (!site->file || !strncmp(site->module, "/usr/lib", 8) ||
		!strncmp(site->module, "/lib", 4));
}

static void add_thread(struct finding *finding, const struct thread_stack *stack, size_t most)
{
	const char *wait = the_text(stack->wait_channel, SIZE_MAX);
	struct frames frames = stack->frames;
	bool in_python = has_python_frames(frames);

	if (!stack->tid || (!frames.count && !*wait))
		return;
	ADD_DETAIL(finding, "stack", "thread %u, in state %s%s%s", stack->tid,
		   the_text(&stack->state, 1), *wait ? " in " : "", wait);
	for (size_t i = 0, shown = 0; i < frames.count && shown < most; i++) {
		/* Half of the lines are kept for the Python code. */
		if (is_inner_detail(frames, i) ||
		    (in_python && !is_python_frame(frames.at[i]) && shown >= most / 2))
			continue;
		ADD_DETAIL(finding, "", "  %s", the_frame(frames.at[i]));
		shown++;
	}
}

void add_stack(struct finding *finding, const struct member *member)
{
	const struct member_state *state = &member->state;

	if (member->last_send && !state->undated)
		ADD_DETAIL(finding, "last send", "%s earlier%s%s",
			   the_duration(time_between(member->last_send, state->time)),
			   state->last_site ? ", by " : "",
			   state->last_site ? the_frame(state->last_site) : "");
	else if (state->last_site)
		ADD_DETAIL(finding, "last send", "by %s", the_frame(state->last_site));
	add_thread(finding, &member->main_thread, FRAMES_SHOWN);
	add_thread(finding, &member->rdma_thread, FRAMES_SHOWN / 2);
}

void add_counters(struct finding *finding, const struct jobs *jobs, const char *host)
{
	size_t shown = 0;

	for (size_t i = 0; i < jobs->counter_count && shown < COUNTERS_SHOWN; i++) {
		if (host && jobs->counters[i].host != host)
			continue;
		ADD_DETAIL(finding, "port", "%s", the_counter(&jobs->counters[i]));
		shown++;
	}
}
