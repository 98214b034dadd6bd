// SPDX-License-Identifier: MIT
/* died-in-call and fork-hazard: a process, or its child, ends where RDMA can be why. */
#include <signal.h>

#include "checks.h"

#define REGIONS_LISTED 3

/* The program raises these on itself. Any other signal comes from outside. */
static bool is_crash(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL ||
	       signal == SIGFPE;
}

static bool has_failed_qp(const struct process *process)
{
	list_for_each(struct object, object, &process->alive, link) {
		if (object->kind == KIND_QP && ((const struct qp *)object)->failed_at)
			return true;
	}
	return false;
}

static void report_death(struct rules *rules, const struct process *process,
			 const struct thread *thread, const struct open_call *call)
{
	const struct record *entry = &call->entry.record;
	struct finding *finding = about_open_call(rules, RULE_DIED_IN_CALL, process, entry);

	set_message(finding, "the process %s%s inside %s",
		    process->how == ENDING_SIGNAL ? "was " : "", the_ending(process),
		    event_info(entry->event)->name);
	add_detail(finding, "call", "%s", the_call(entry));
	if (thread->calls[0] && thread->calls[0] != call)
		add_detail(finding, "inside", "%s", the_call(&thread->calls[0]->entry.record));
	if (process->how == ENDING_UNKNOWN) {
		set_severity(finding, SEVERITY_NOTE);
		add_detail(finding, "unknown",
			   "whether it crashed or was killed, as its parent took its status");
	} else if (!is_crash(process->code)) {
		set_severity(finding, SEVERITY_NOTE);
		set_fix(finding,
			"see who sent the signal; dmesg tells if the kernel did, for lack of memory");
	} else if (process->threads_seen > 1 && process->code == SIGABRT &&
		   has_failed_qp(process)) {
		/* UCX aborts over a failure while its own thread handles that QP's async event. */
		set_severity(finding, SEVERITY_NOTE);
		add_detail(finding, "likely", "another thread aborted, because a QP had failed");
		set_fix(finding, "start from the QP's failure");
	} else if (process->threads_seen > 1) {
		add_detail(finding, "perhaps",
			   "another thread crashed while this one was in the call");
	}
}

void check_death_in_call(struct rules *rules, const struct process *process)
{
	if ((process->how != ENDING_SIGNAL && process->how != ENDING_UNKNOWN) ||
	    process->calls_lost)
		return;
	list_for_each(struct thread, thread, &process->threads, link) {
		struct open_call *call = thread_innermost(thread);

		if (!call || standing(call_notes(call)->inner) || call_notes(call)->told ||
		    record_has(&call->entry.record, IS_INJECTED))
			continue;

		/* A thread that waits for an event is there whenever anything else goes wrong. */
		bool waits = event_info(call->entry.record.event)->classes & CLASS_WAITS;

		if (!waits || (is_crash(process->code) && process->threads_seen == 1))
			report_death(rules, process, thread, call);
	}
}

static const ibv_reg_mr_event *protected_by(const struct object *object)
{
	const ibv_reg_mr_event *event = (const void *)object->origin;

	return object->kind == KIND_MR && event && record_has(object->origin, HAS_ADDR) &&
			       event_info(object->origin->event)->like == EVENT_ibv_reg_mr &&
			       !(event->access & IBV_ACCESS_ON_DEMAND) ?
		       event :
		       NULL;
}

/* Returns how many regions of that kind there are. */
static uint64_t list_regions(struct finding *finding, const struct process *process,
			     uint64_t page_size, bool sharing)
{
	uint64_t count = 0;

	list_for_each(struct object, object, &process->alive, link) {
		const ibv_reg_mr_event *event = protected_by(object);

		if (!event || ((event->addr | event->length) % page_size != 0) != sharing ||
		    ++count > REGIONS_LISTED || !finding)
			continue;
		add_detail(finding, count > 1 ? "" : "region",
			   "%#" PRIx64 " + %" PRIu64 "%s, registered %s", event->addr,
			   event->length, sharing ? ", which shares a page with other data" : "",
			   the_caller(object, object->created, process));
	}
	return count;
}

/* ibv_fork_init(3): each registration then marks its whole pages with MADV_DONTFORK. */
void check_child_crash(struct rules *rules, const struct step *step)
{
	const child_crashed_event *event = (const void *)step->record;
	const uint64_t page_size = event->page_size ?: 1;
	const bool is_sharing = list_regions(NULL, step->process, page_size, true);

	if (!is_sharing && !list_regions(NULL, step->process, page_size, false))
		return;

	struct finding *finding = about_call(rules, RULE_FORK_HAZARD, step);

	set_message(
		finding,
		"the forked child %u died of SIGSEGV, and fork protection had taken the pages of registered memory from it",
		event->child);
	list_regions(finding, step->process, page_size, is_sharing);
	add_detail(finding, "unknown", "the address of the fault; the child's core file has it");
	if (!is_sharing)
		set_fix(finding,
			"keep the child away from registered memory, or on Linux 5.13 or later leave fork protection off");
	show_now(rules, finding);
}
