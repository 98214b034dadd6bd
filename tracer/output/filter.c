// SPDX-License-Identifier: MIT
#include "filter.h"

#include <rdma/rdma_cma.h>

bool filter_accepts_qp(const struct options *options, const char *device, uint32_t number)
{
	for (size_t i = 0; i < options->qp_count; i++) {
		const struct qp_choice *choice = &options->qps[i];

		if (choice->number == number &&
		    (!choice->device || !strcmp(choice->device, device)))
			return true;
	}
	return !options->qp_count;
}

bool filter_accepts_rank(const struct options *options, int64_t rank)
{
	for (size_t i = 0; i < options->rank_range_count; i++) {
		if (rank >= options->ranks[i].first && rank <= options->ranks[i].last)
			return true;
	}
	return !options->rank_range_count;
}

static bool accepts_qp(const struct options *options, const struct qp *qp)
{
	return !options->qp_count ||
	       (qp && filter_accepts_qp(options, object_device(&qp->object), qp->number));
}

/* The QP that it was for need not exist. */
static bool accepts_drop(const struct options *options, const struct record *record)
{
	const rxe_drop_event *drop = (const void *)record;
	char device[sizeof(drop->device) + 1] = "";

	memcpy(device, drop->device, sizeof(drop->device));
	return filter_accepts_qp(options, device, drop->dest_qp);
}

bool step_is_failure(const struct step *step)
{
	const void *event = step->record;
	const rdma_get_cm_event_event *cm = event;
	const ibv_get_async_event_event *async = event;
	const unsigned int fatal = 1 << IBV_EVENT_CQ_ERR | 1 << IBV_EVENT_QP_FATAL |
				   1 << IBV_EVENT_QP_REQ_ERR | 1 << IBV_EVENT_QP_ACCESS_ERR |
				   1 << IBV_EVENT_PATH_MIG_ERR | 1 << IBV_EVENT_DEVICE_FATAL |
				   1 << IBV_EVENT_PORT_ERR | 1 << IBV_EVENT_SRQ_ERR |
				   1 << IBV_EVENT_WQ_FATAL;

	if (step->record->phase == PHASE_ENTER)
		return false;
	if (record_failed(step->record))
		return true;
	switch (step->info->like) {
	case EVENT_post_failed:
	case EVENT_poll_failed:
	case EVENT_ib_send_cm_rej:
	case EVENT_rxe_drop:
		return true;
	case EVENT_completion:
		/* Kernel consumers drain every QP that they close. A finding counts an outage's. */
		if (((const completion_event *)event)->status == IBV_WC_WR_FLUSH_ERR)
			return !step->process || !is_kernel_module(step->process);
		return ((const completion_event *)event)->status;
	case EVENT_rdma_get_cm_event:
		return cm->status && cm->event_type != RDMA_CM_EVENT_DISCONNECTED;
	case EVENT_ibv_get_async_event:
		return (unsigned int)async->event_type < 32 && fatal >> async->event_type & 1;
	default:
		return false;
	}
}

bool filter_accepts(const struct options *options, const struct step *step)
{
	const post_failed_event *refusal = (const void *)step->record;
	bool chosen = options->events[step->record->event];

	/* Whoever asks for a post wants to know that it failed. */
	if (step->info->like == EVENT_post_failed && refusal->call < EVENT_LIMIT)
		chosen = options->events[refusal->call] ||
			 (chosen && !options->events[EVENT_ibv_post_send] &&
			  !options->events[EVENT_ibv_post_recv]);
	if (!chosen || (options->failures_only && !step_is_failure(step)))
		return false;
	return step->record->event == EVENT_rxe_drop ? accepts_drop(options, step->record) :
						       accepts_qp(options, step->qp);
}

bool filter_accepts_call(const struct options *options, const struct process *process,
			 const struct record *entry)
{
	const struct field *first = event_info(entry->event)->fields;
	bool on_qp = first->name && first->type->kind == KIND_QP;

	return options->events[entry->event] && !options->failures_only &&
	       filter_accepts_rank(options, process->rank) &&
	       accepts_qp(options,
			  on_qp ? process_object(process, KIND_QP, field_get(entry, first)) : NULL);
}

uint64_t take_empty_polls(const struct options *options, const struct cq *cq)
{
	static const char key;

	if (!options->events[EVENT_empty_polls] || options->failures_only || options->qp_count)
		return 0;

	uint64_t *taken = ATTACHED(uint64_t, &cq->object, &key);
	uint64_t count = cq->empty_polls - *taken;

	*taken = cq->empty_polls;
	return count;
}
