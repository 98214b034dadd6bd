// SPDX-License-Identifier: MIT
/* The failures that --inject made. They are notes, and they explain what follows from them. */
#include "injected.h"

#include "ibvtrace/injection.h"

static bool *failed_by_injection(const struct process *process)
{
	static const char key;

	return ATTACHED(bool, process, &key);
}

bool has_injected_failure(const struct process *process)
{
	return *failed_by_injection(process);
}

struct finding *injected_cause(const struct qp *qp)
{
	struct finding *cause = qp ? qp_notes(qp)->cause : NULL;

	return cause && cause->rule == RULE_INJECTED ? cause : NULL;
}

static void blame_injection(struct qp *qp, struct finding *finding)
{
	if (qp && !qp_type_is(qp->type, QP_SURVIVES_ERRORS)) {
		qp_notes(qp)->cause = finding;
		qp_notes(qp)->failure.since = 0;
	}
}

static void note_completion(struct rules *rules, const struct step *step)
{
	const int status = ((const completion_event *)step->record)->status;
	struct finding *finding = injected_cause(step->qp);

	if (finding) {
		finding->flushed++;
		return;
	}
	finding = step->request && step->qp ?
			  about_request(rules, RULE_INJECTED, &step->qp->object, step->request) :
			  about_call(rules, RULE_INJECTED, step);
	set_message(finding, "--inject made a request complete with %s", the_status(status));
	blame_injection(step->qp, finding);
}

static void note_event(struct rules *rules, const struct step *step)
{
	const int type = ((const ibv_get_async_event_event *)step->record)->event_type;
	struct finding *finding = about_call(rules, RULE_INJECTED, step);

	set_message(finding, "--inject raised %s", the_enum(async_event_constants, type));
	if (event_ends_qp(type))
		blame_injection(step->qp, finding);
}

static void note_failure(struct rules *rules, const struct step *step, const char *call, int error)
{
	struct finding *finding = about_call(rules, RULE_INJECTED, step);

	/* The entry is marked only if the call itself was chosen. */
	if (step->call && !record_has(&step->call->entry.record, IS_INJECTED))
		set_message(finding,
			    "%s failed with %s, after --inject had failed a call beneath it", call,
			    the_errno(error));
	else
		set_message(finding, "--inject made %s fail with %s", call, the_errno(error));
}

bool check_injected(struct rules *rules, const struct step *step)
{
	const struct record *record = step->record;
	const post_failed_event *refusal = (const void *)record;

	if (!step->process)
		return false;
	if (step->info->like == EVENT_completion && ((const completion_event *)record)->status)
		note_completion(rules, step);
	else if (step->info->like == EVENT_post_failed && event_info(refusal->call))
		note_failure(rules, step, event_info(refusal->call)->name, refusal->error);
	else if (record->phase == PHASE_RETURN && record_failed(record))
		note_failure(rules, step, step->info->name, call_error(step));
	else if (record->phase == PHASE_RETURN && step->info->like == EVENT_ibv_get_async_event)
		note_event(rules, step);
	else
		return false;
	*failed_by_injection(step->process) = true;
	return true;
}
