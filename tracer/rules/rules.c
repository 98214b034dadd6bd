// SPDX-License-Identifier: MIT
/* Which checks each step, the passing of time, and the end of things call for. */
#include "buffers.h"
#include "checks.h"
#include "injected.h"

#define SWEEP (100 * MILLISECOND)
#define PAUSE_PER_QP (20 * MICROSECOND)

const char notes_key;

void rules_init(struct rules *rules, struct model *model, report_function *report, void *context)
{
	*rules = (struct rules){ model, report, context, .next_due = UINT64_MAX };
}

static void examine_qp(struct rules *rules, struct qp *qp, bool last)
{
	struct cq *cq = qp->peer ? process_object(qp->object.process, KIND_CQ, qp->recv_cq) : NULL;

	if (cq)
		check_overrun_by_receives(rules, cq, last);
	if (is_kernel_module(qp->object.process))
		check_failed_connection(rules, qp, last);
	settle_failure(rules, qp, last);
	recheck_unconfirmed(rules, qp, last);
	check_stalled_sends(rules, qp, last);
}

/* Its peer's sends are examined too, as they will fail for another reason once it has gone. */
static void end_qp(struct rules *rules, struct qp *qp)
{
	examine_qp(rules, qp, true);
	if (qp->peer && qp_runs(qp->peer) && starved_send(qp->peer, false))
		check_stalled_sends(rules, qp->peer, true);
}

/* The pause grows with the number of QPs, so that sweeps take a bounded share of the time. */
static void sweep_qps(struct rules *rules, bool last)
{
	rules->next_qp_sweep = rules->model->now;
	map_for_each(struct list, same_number, &rules->model->qp_numbers) {
		list_for_each(struct qp, qp, same_number, numbered) {
			rules->next_qp_sweep += PAUSE_PER_QP;
			if (is_alive(&qp->object) && !qp->object.process->ended)
				examine_qp(rules, qp, last);
		}
	}
}

static void sweep(struct rules *rules, bool last)
{
	rules->next_sweep = rules->model->now + (rules->ticked ? 100 : 1) * SWEEP;
	list_for_each(struct process, process, &rules->model->running, link) {
		check_wakeups(rules, process, last);
		check_stalled_calls(rules, process, last);
		check_rejected_ids(rules, process, false);
	}
	if (last || rules->model->now >= rules->next_qp_sweep)
		sweep_qps(rules, last);
	report_outages(rules, last);
}

static void end_process(struct rules *rules, struct process *process)
{
	check_wakeups(rules, process, true);
	check_stalled_calls(rules, process, true);
	check_death_in_call(rules, process);
	check_rejected_ids(rules, process, process->how == ENDING_EXIT);
	list_for_each(struct object, object, &process->alive, link) {
		if (object->kind == KIND_QP)
			end_qp(rules, (struct qp *)object);
	}
	explain_by_death(rules, process);
	judge_probes(rules, process);
	check_leaks(rules, process);
	show_all_findings(rules, process, false);
	forget_notes(rules, process);
}

static bool ends_qp(const struct step *step)
{
	const ibv_modify_qp_event *modify = (const void *)step->record;

	if (step->record->phase != PHASE_ENTER || !step->qp || !is_alive(&step->qp->object))
		return false;
	if (step->info->like == EVENT_ibv_modify_qp)
		return record_has(step->record, IBV_QP_STATE) &&
		       (modify->qp_state == IBV_QPS_RESET || modify->qp_state == IBV_QPS_ERR);
	return step->info->like == EVENT_ibv_destroy_qp ||
	       step->info->like == EVENT_rdma_disconnect;
}

static void dispatch(struct rules *rules, const struct step *step)
{
	if (step->record->event == EVENT_rxe_drop)
		return check_drop(rules, step);
	if (step->is_already_known)
		return;
	if (step->record->pid >= FIRST_MODULE_PID && follow_outages(rules, step))
		return;
	if (step->info->classes & CLASS_FACT)
		note_coverage(rules, step);
	if (record_has(step->record, IS_INJECTED) && check_injected(rules, step))
		return;
	rules->checks_buffers |= step->record->event == EVENT_buffers_checked;
	if (rules->checks_buffers)
		check_buffer_use(rules, step);
	switch (step->info->like) {
	case EVENT_ibv_post_send:
	case EVENT_ibv_post_recv:
	case EVENT_ibv_post_srq_recv:
	case EVENT_ibv_post_wq_recv:
		return check_post(rules, step);
	case EVENT_completion:
		return check_completion(rules, step);
	case EVENT_post_failed:
		return check_refusal(rules, step);
	case EVENT_process:
		/*
		 * A pid that comes round again ends its last process, which has no record for that.
		 */
		if (rules->model->ended.last)
			judge_probes(rules,
				     LIST_ENTRY(rules->model->ended.last, struct process, link));
		return;
	case EVENT_pages_released:
		return;
	case EVENT_child_crashed:
		return check_child_crash(rules, step);
	case EVENT_process_exit:
		return end_process(rules, step->process);
	case EVENT_lost:
		return doubt_findings(rules, step);
	case EVENT_interrupt:
		sweep(rules, true);
		return show_all_findings(rules, NULL, false);
	default:
		if (ends_qp(step))
			end_qp(rules, step->qp);
		if (step->qp && step->qp->reset.time == step->record->time)
			*qp_notes(step->qp) = (struct qp_notes){ 0 };
		if (step->process && !(step->info->classes & CLASS_FACT))
			check_call(rules, step);
	}
}

void rules_step(struct rules *rules, const struct step *step)
{
	uint64_t now = rules->model->now;

	dispatch(rules, step);
	/* A tick comes after the samples that a sweep needs. Traces without ticks are swept too. */
	rules->ticked |= step->record->event == EVENT_tick;
	if (step->record->event == EVENT_tick || now > rules->next_sweep)
		sweep(rules, false);
	if (now >= rules->next_due)
		show_due_findings(rules);
}

void rules_finish(struct rules *rules)
{
	sweep(rules, true);
	report_coverage(rules);
	show_all_findings(rules, NULL, true);
}

void rules_free(struct rules *rules)
{
	free_outages(rules);
	free_findings(rules);
	attachments_free(&rules->attachments);
	phrases_free();
}
