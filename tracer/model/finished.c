// SPDX-License-Identifier: MIT
#include "finished.h"

#include "apply.h"

/* IBA volume 1, 9.7.3.1: a request takes a PSN for each packet, and a read for each response. */
static uint32_t count_psns(const struct qp *qp, const struct request *request)
{
	unsigned int mtu = qp->attributes.path_mtu;

	if (request_is(request, WR_LOCAL))
		return 0;
	if (qp_type_is(qp->type, QP_DATAGRAM) || mtu < IBV_MTU_256 || mtu > IBV_MTU_4096 ||
	    !request->length || request_is(request, WR_ONE_PACKET))
		return 1;
	return (((request->length - 1) >> (7 + mtu)) + 1) & PSN_BITS;
}

void assign_psns(struct qp *qp, struct request *request)
{
	request->first_psn = (qp->attributes.sq_psn + qp->psns_used) & PSN_BITS;
	qp->psns_used += count_psns(qp, request);
	/* PSNs are counted, so one request that is missed or out of order spoils the rest. */
	request->has_psns = qp->mask & IBV_QP_SQ_PSN && !qp->object.process->history_lost &&
			    queue_is_exact(&qp->send) && !qp->send.overlapped &&
			    request->present & HAS_LENGTH;
}

static void finish_queue(const struct qp *qp, const struct queue *queue, enum send_end end,
			 uint64_t time, finished_function *finished, void *context)
{
	queue_for_each(request, queue)
		finished(context, qp,
			 &(struct finished_send){ request, count_psns(qp, request),
						  request->signaled ? SEND_UNFINISHED : end, 0,
						  time });
}

static void finish_process(const struct process *process, finished_function *finished,
			   void *context)
{
	list_for_each(struct object, object, &process->alive, link) {
		const struct qp *qp = (const struct qp *)object;

		if (object->kind == KIND_QP)
			finish_queue(qp, &qp->send, SEND_UNFINISHED, process->model->now, finished,
				     context);
	}
}

void finish_sends(const struct step *step, finished_function *finished, void *context)
{
	const struct request *request = step->request;
	bool completes = step->info->like == EVENT_completion;
	uint64_t time = step->record->time;

	step->model->follows_sends = true;
	if (step->record->event == EVENT_process_exit)
		finish_process(step->process, finished, context);
	if (!step->qp || step->info->like == EVENT_post_failed)
		return;
	finish_queue(step->qp, &step->model->removed, completes ? SEND_IMPLIED : SEND_UNFINISHED,
		     time, finished, context);
	if (completes && request && request->is_send)
		finished(context, step->qp,
			 &(struct finished_send){
				 request, count_psns(step->qp, request), SEND_COMPLETED,
				 ((const completion_event *)step->record)->status, time });
}

void finish_all_sends(const struct model *model, finished_function *finished, void *context)
{
	list_for_each(struct process, process, &model->running, link)
		finish_process(process, finished, context);
}
