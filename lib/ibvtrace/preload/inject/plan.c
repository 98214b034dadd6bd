// SPDX-License-Identifier: MIT
/* Which occurrences of which events are changed. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "../patch.h"
#include "../process/environment.h"
#include "host/launcher.h"
#include "inject.h"

static struct {
	size_t count;
	struct injection at[MOST_INJECTIONS];
	uint64_t seen[MOST_INJECTIONS];
	uint32_t epoch; /* of the process that `seen` counts for */
	uint32_t rank;
	size_t qp_count;
	struct {
		uint32_t number;
		char device[IBV_SYSFS_NAME_MAX];
	} qps[MOST_INJECTED_QPS];
} plan;

static uint64_t next_number(char **text)
{
	return strtoull(*text, text, 16);
}

static void read_injection(char *text)
{
	struct injection *injection = &plan.at[plan.count++];

	injection->event = next_number(&text);
	injection->action = next_number(&text);
	injection->value = next_number(&text);
	injection->first = next_number(&text);
	injection->step = next_number(&text);
	injection->chance = next_number(&text);
	injection->seed = next_number(&text);
}

static void read_qp(char *text)
{
	typeof(plan.qps[0]) *qp = &plan.qps[plan.qp_count++];

	qp->number = next_number(&text);
	text += *text == ' ';
	memcpy(qp->device, text, strcspn(text, ";") % sizeof(qp->device));
}

static void read_plan(void)
{
	const struct job job = job_from_environment(environ);
	bool has_ranks = false;
	bool is_chosen = false;
	int error = errno;

	for (char *item = (char *)setting(ENV_INJECT); strchr(item, ';');
	     item = strchr(item, ';') + 1) {
		char *numbers = item + 1;

		if (*item == 'i' && plan.count < MOST_INJECTIONS) {
			read_injection(numbers);
		} else if (*item == 'q' && plan.qp_count < MOST_INJECTED_QPS) {
			read_qp(numbers);
		} else if (*item == 'r') {
			uint64_t first = next_number(&numbers);

			has_ranks = true;
			is_chosen |= job.has_rank && job.rank >= first &&
				     job.rank <= next_number(&numbers);
		}
	}
	if (has_ranks && !is_chosen)
		plan.count = 0;
	plan.rank = job.rank;
	plan.epoch = tracer.epoch;
	errno = error;
}

static void load_plan(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_plan);
	/* As in strace, a child counts anew. */
	if (plan.epoch != tracer.epoch) {
		memset(plan.seen, 0, sizeof(plan.seen));
		plan.epoch = tracer.epoch;
	}
}

bool plan_raises_events(void)
{
	load_plan();
	for (size_t i = 0; i < plan.count; i++) {
		if (plan.at[i].action == INJECT_EVENT)
			return true;
	}
	return false;
}

static bool is_chosen_qp(const struct object *qp)
{
	for (size_t i = 0; qp && qp->context && i < plan.qp_count; i++) {
		if (plan.qps[i].number == qp->number &&
		    (!*plan.qps[i].device || !strcmp(plan.qps[i].device, qp->context->device)))
			return true;
	}
	return !plan.qp_count;
}

/* SplitMix64. It has no state, so an occurrence's fate depends on nothing but its number. */
static uint64_t scramble(uint64_t value)
{
	value += 0x9e3779b97f4a7c15;
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

static bool is_due(const struct injection *injection, uint64_t occurrence)
{
	if (occurrence < injection->first ||
	    (injection->step ? (occurrence - injection->first) % injection->step :
			       occurrence != injection->first))
		return false;
	return scramble(scramble(scramble(injection->seed) + plan.rank) + occurrence) % CERTAIN <
	       injection->chance;
}

struct fault fault_for(enum event_id event, enum event_id alias, struct object *qp)
{
	struct fault fault = { 0 };

	load_plan();
	for (size_t i = 0; i < plan.count && is_chosen_qp(qp); i++) {
		const struct injection *injection = &plan.at[i];

		if ((injection->event != event && injection->event != alias) ||
		    !is_due(injection, __atomic_add_fetch(&plan.seen[i], 1, __ATOMIC_RELAXED)))
			continue;
		if (injection->action == INJECT_ERROR)
			fault.error = injection->value;
		else if (injection->action == INJECT_STATUS)
			fault.status = injection->value;
		else if (injection->action == INJECT_DELAY)
			fault.delay += injection->value;
		else
			raise_event(injection->value, qp);
	}
	return fault;
}

void fault_wait(uint64_t delay)
{
	if (!delay)
		return;

	struct timespec left = { delay / SECOND, delay % SECOND };
	struct saved_state saved_state = save_state();

	thread_leave();
	while (nanosleep(&left, &left))
		continue;
	self.state = THREAD_BUSY;
	restore_state(saved_state);
}
